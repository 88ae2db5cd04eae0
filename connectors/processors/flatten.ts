import { z } from 'zod';
import type { StructColumn } from '../../core/columns/batch.ts';
import { formatType, type DataType, type Field } from '../../core/columns/types.ts';
import { stringList } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import { assertDistinct, findPath, sameName } from './paths.ts';
import { editRest, isObject, UNKNOWN_KEY, type Entries } from './rest.ts';
import { chain, reshape, unchanged, type Replacement } from './steps.ts';

export const flattenProcessor = defineProcessor({
  type: 'flatten',
  description: 'Turns the fields of structs, at any depth, into top-level columns. Lists and maps stay as they are.',
  options: z.strictObject({
    columns: stringList.optional().describe('The structs to flatten. By default, all of them.'),
    separator: z.string().min(1).default('_').describe('Joins the names: `geo.lat` becomes `geo_lat`.'),
  }),
  open: async ({ columns, separator }) => ({ bind: (fields) => flatten(fields, columns, separator) }),
});

function flatten(input: readonly Field[], names: readonly string[] | undefined, separator: string): Step {
  const chosen =
    names?.map((name) => topLevelStruct(input, name)) ?? input.filter(({ type }) => type.kind === 'struct');

  function leavesOf(field: Field): Replacement[] {
    if (field.type.kind !== 'struct') return [unchanged(field)];
    return field.type.fields.flatMap((child, index) =>
      leavesOf({ ...child, name: field.name + separator + child.name, required: field.required && child.required }).map(
        (leaf): Replacement => ({
          ...leaf,
          column: (old, length) => leaf.column((old as StructColumn).children[index], length),
        }),
      ),
    );
  }

  function entriesOf(key: string, value: unknown, type: DataType | undefined): Entries {
    if (type?.kind !== 'struct') return [[key, value]];
    if (Array.isArray(value)) return value.flatMap((element) => entriesOf(key, element, type));
    if (!isObject(value)) return [[key + separator + UNKNOWN_KEY, value]];
    return Object.entries(value).flatMap(([name, inner]) =>
      entriesOf(key + separator + name, inner, type.fields.find((field) => sameName(field.name, name))?.type),
    );
  }

  const flattenRest = (fields: readonly Field[]): Step =>
    editRest(fields, ([key], value) => entriesOf(key, value, chosen.find((field) => sameName(field.name, key))?.type));
  const flattenColumns = (fields: readonly Field[]): Step =>
    reshape(fields, (field) => (chosen.includes(field) ? leavesOf(field) : [unchanged(field)]));
  const step = chain(input, [flattenRest, flattenColumns], (fields, bind) => bind(fields));
  assertDistinct(step.fields, 'flatten', 'choose another separator, such as "__"');
  return step;
}

function topLevelStruct(input: readonly Field[], name: string): Field {
  const { path, field } = findPath(input, name, 'flatten');
  if (path.length === 1 && field.type.kind === 'struct') return field;
  throw new VarveError('config', `flatten: "${name}" is ${path.length > 1 ? 'nested' : formatType(field.type)}`, {
    fix: 'name a top-level struct; explode a list first',
  });
}
