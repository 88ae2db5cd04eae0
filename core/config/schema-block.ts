import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { ConfigProblem } from './problems.ts';
import { formatPath, scalarsOf, textOf, type ConfigNode, type MapEntry, type Path } from './tree.ts';
import { listOf, MAX_TYPE_DEPTH, parseFieldType, structOf, tooDeep, type FieldType } from './type-text.ts';
import { problemAt } from './variables.ts';

/** The fields of a `schema:` block, in the order written. Those with faults are reported and left out. */
export function readSchemaBlock(node: ConfigNode | undefined, problems: ConfigProblem[]): Field[] {
  if (!node) return [];
  if (node.kind !== 'map') {
    problems.push(problemAt(node, 'schema must map names to types', 'write a line such as "user_id: long" for each'));
    return [];
  }
  const fields = readFields(node.entries, ['schema'], problems);
  if (fields.length > 0) reporting(node, ['schema'], problems, () => structOf(fields));
  return fields;
}

function readFields(entries: readonly MapEntry[], path: Path, problems: ConfigProblem[]): Field[] {
  return entries.flatMap(({ key, place, node }) => {
    if (key === '') problems.push({ place, cause: `${formatPath(path)} has a field with no name`, fix: 'name it' });
    const type = readType(node, [...path, key], problems);
    return type ? [{ name: key, ...type }] : [];
  });
}

function readType(node: ConfigNode, path: Path, problems: ConfigProblem[]): FieldType | undefined {
  return reporting(node, path, problems, () => {
    const depth = path.length - 2;
    if (depth > MAX_TYPE_DEPTH) throw tooDeep();
    if (node.kind === 'map') {
      const fields = readFields(node.entries, path, problems);
      return fields.length < node.entries.length ? undefined : { type: structOf(fields), required: false };
    }
    if (node.kind === 'list') {
      if (node.items.length !== 1) {
        throw new VarveError('config', 'a list has one type for all its elements', {
          fix: 'write, for example, [string]',
        });
      }
      const element = readType(node.items[0], [...path, 0], problems);
      return element && { type: listOf(element), required: false };
    }
    const unset = scalarsOf(node).flatMap((scalar) => scalar.problems ?? []);
    problems.push(...unset);
    const text = textOf(node);
    if (text === undefined) throw new VarveError('config', 'the type is missing', { fix: 'add one, such as string' });
    return unset.length > 0 ? undefined : parseFieldType(text, depth);
  });
}

function reporting<T>(node: ConfigNode, path: Path, problems: ConfigProblem[], read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof VarveError)) throw error;
    problems.push(problemAt(node, `${formatPath(path)}: ${error.message}`, error.fix ?? 'correct it'));
    return undefined;
  }
}
