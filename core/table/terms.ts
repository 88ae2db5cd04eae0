import { formatType, isPrimitive, type Field } from '../columns/types.ts';
import { chooseFrom } from '../config/suggest.ts';
import { formatTerm, type PartitionTerm, type SortTerm } from '../config/table-terms.ts';
import { MissingColumnError, VarveError } from '../errors.ts';
import type { PartitionField, PartitionSpec, SortKey, SortOrder, Transform } from './layout.ts';
import { allFields } from './schema.ts';
import type { TableState } from './state.ts';
import { appliesTo, formatTransform } from './transforms.ts';

/** Partition fields are numbered from 1000. */
export const NO_PARTITION_ID = 999;
const UNSORTED: SortOrder = { id: 0, keys: [] };

/** The spec for these terms over `fields`, with the ids that `table` already has for it or for its parts. */
export function buildSpec(
  fields: readonly Field[],
  terms: readonly PartitionTerm[],
  table?: TableState,
): { spec: PartitionSpec; isCurrent: boolean } {
  const specs = table?.specs ?? [];
  const known = specs.flatMap((spec) => spec.fields);
  const columnNames = new Set(allFields(fields).map(({ path }) => path));
  let lastId = table?.metadata['last-partition-id'] ?? NO_PARTITION_ID;
  const chosen: PartitionField[] = [];
  for (const term of terms) {
    const part = { sourceId: sourceIdOf(fields, term, 'partition'), transform: term.transform };
    const repeated = chosen.findIndex((field) => kindOfPart(field) === kindOfPart(part));
    if (repeated >= 0) {
      throw new VarveError(
        'config',
        `cannot partition by both ${formatTerm(terms[repeated])} and ${formatTerm(term)}`,
        {
          fix: 'keep one of them',
        },
      );
    }
    const isTaken = (name: string): boolean =>
      [...known, ...chosen].some((field) => field.name === name) || (name !== term.column && columnNames.has(name));
    const reused = known.findLast((field) => partText(field) === partText(part));
    chosen.push(reused ?? { ...part, id: ++lastId, name: partitionName(term, isTaken) });
  }
  // A table upgraded from version 1 keeps a void field in place of each one that was dropped.
  const textOf = (parts: readonly PartitionField[]): string =>
    String(parts.filter(({ transform }) => transform.kind !== 'void').map(partText));
  const current = table?.layout().spec;
  const same = [...(current ? [current] : []), ...specs].find((spec) => textOf(spec.fields) === textOf(chosen));
  return { spec: same ?? { id: nextId(specs, 0), fields: chosen }, isCurrent: !!same && same.id === current?.id };
}

/** The sort order for these terms over `fields`, with its id if `table` already has it. */
export function buildSortOrder(
  fields: readonly Field[],
  terms: readonly SortTerm[],
  table?: TableState,
): { order: SortOrder; isCurrent: boolean } {
  const keys = terms.map((term): SortKey => {
    const { transform, descending, nullsFirst } = term;
    return { sourceId: sourceIdOf(fields, term, 'sort'), transform, descending, nullsFirst };
  });
  const textOf = (parts: readonly SortKey[]): string =>
    String(parts.map((key) => [partText(key), key.descending, key.nullsFirst]));
  const orders = [UNSORTED, ...(table?.sortOrders ?? [])];
  const order = orders.find((known) => textOf(known.keys) === textOf(keys)) ?? { id: nextId(orders, 1), keys };
  return { order, isCurrent: order.id === table?.metadata['default-sort-order-id'] };
}

/** A table's partitioning and sort order, as a pipeline file would give them. */
export function termsOf(layout: { fields: readonly Field[]; spec: PartitionSpec; order: SortOrder }): {
  partitionBy: PartitionTerm[];
  sortBy: SortTerm[];
} {
  const paths = new Map(allFields(layout.fields).map(({ field, path }) => [field.id, path]));
  const columnOf = (sourceId: number): string => paths.get(sourceId) ?? `dropped column ${sourceId}`;
  return {
    partitionBy: layout.spec.fields.map(({ sourceId, transform }) => ({ column: columnOf(sourceId), transform })),
    sortBy: layout.order.keys.map(({ sourceId, ...key }) => ({ column: columnOf(sourceId), ...key })),
  };
}

interface Part {
  sourceId: number;
  transform: Transform;
}

function sourceIdOf(fields: readonly Field[], term: PartitionTerm, verb: 'partition' | 'sort'): number {
  const places = allFields(fields);
  const place = places.find(({ path }) => path === term.column);
  const cannot = `cannot ${verb} by ${formatTerm(term)}`;
  const refuse = (cause: string, fix: string): VarveError => new VarveError('config', `${cannot}: ${cause}`, { fix });
  if (!place) {
    const paths = places.filter(({ repeated }) => !repeated).map(({ path }) => path);
    const { column } = term;
    throw new MissingColumnError(column, `${cannot}: there is no column ${column}`, chooseFrom(column, paths));
  }
  const { type, id } = place.field;
  if (place.repeated) throw refuse('it lies inside a list or a map', 'choose a column with one value for each row');
  if (!isPrimitive(type) || !appliesTo(term.transform, type)) {
    throw refuse(`${term.column} is ${formatType(type)}`, 'choose another column or transform');
  }
  return id!;
}

function partitionName({ column, transform }: PartitionTerm, isTaken: (name: string) => boolean): string {
  const suffix = { truncate: 'trunc', void: 'null' }[transform.kind as string] ?? transform.kind;
  const plain = transform.kind === 'identity' ? column : `${column}_${suffix}`;
  let name = plain;
  for (let number = 2; isTaken(name); number++) name = `${plain}_${number}`;
  return name;
}

function partText({ sourceId, transform }: Part): string {
  return `${formatTransform(transform)}(${sourceId})`;
}

/** Java refuses a spec with two time transforms of one column. */
function kindOfPart(part: Part): string {
  return partText(part).replace(/^(year|month|day|hour)/, 'time');
}

function nextId(known: readonly { id: number }[], first: number): number {
  return Math.max(first, ...known.map(({ id }) => id + 1));
}
