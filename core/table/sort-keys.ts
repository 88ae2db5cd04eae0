import type { Column, ColumnBatch, StructColumn } from '../columns/batch.ts';
import { rowComparator, type SortColumn } from '../columns/sort.ts';
import type { DataType, Field } from '../columns/types.ts';
import { valueAt, type Scalar } from '../columns/values.ts';
import { VarveError } from '../errors.ts';
import { compareScalars } from './bounds.ts';
import type { SortKey, SortOrder } from './layout.ts';
import { resultTypeOf, transformColumn, transformScalar } from './transforms.ts';

/** A batch's keys under a table's order, with transforms applied. The batch's fields must have their ids. */
export function sortColumnsOf(order: Pick<SortOrder, 'keys'>, batch: ColumnBatch): SortColumn[] {
  return order.keys.map((key) => sortColumnOf(key, batch));
}

/** One row's keys, which share no memory with the batch. */
export function sortKeyAt(order: SortOrder, batch: ColumnBatch, row: number): (Scalar | null)[] {
  return order.keys.map(({ sourceId, transform }) => {
    const { column, type } = sourceColumnOf(batch, sourceId);
    const value = valueAt(column, type, row) as Scalar | null;
    return transform.kind === 'identity' ? value : transformScalar(transform, value, type);
  });
}

/** Negative when `a` comes first in the order. */
export function compareSortKeys(
  order: SortOrder,
  a: readonly (Scalar | null)[],
  b: readonly (Scalar | null)[],
): number {
  for (const [index, { descending, nullsFirst }] of order.keys.entries()) {
    const [left, right] = [a[index], b[index]];
    if (left === null && right === null) continue;
    if (left === null || right === null) return (left === null) === nullsFirst ? -1 : 1;
    const comparison = compareScalars(left, right);
    if (comparison !== 0) return descending ? -comparison : comparison;
  }
  return 0;
}

export function isInOrder(order: SortOrder, batch: ColumnBatch): boolean {
  if (order.keys.length === 0) return true;
  const keys = sortColumnsOf(order, batch);
  const compare = rowComparator(keys, keys);
  for (let row = 1; row < batch.length; row++) if (compare(row - 1, row) > 0) return false;
  return true;
}

export function sourceColumnOf(batch: ColumnBatch, id: number): { column: Column; type: DataType } {
  const { field, indexes } = findSource(batch.fields, id);
  const root: Column = { layout: 'struct', validity: undefined, children: batch.columns };
  const column = indexes.reduce<Column>((parent, index) => (parent as StructColumn).children[index], root);
  return { column, type: field.type };
}

function sortColumnOf({ sourceId, transform, descending, nullsFirst }: SortKey, batch: ColumnBatch): SortColumn {
  const source = sourceColumnOf(batch, sourceId);
  const column = transformColumn(transform, source.column, source.type, batch.length);
  return { column, type: resultTypeOf(transform, source.type), descending, nullsFirst };
}

export interface Source {
  field: Field;
  /** The way to it, through structs. */
  indexes: number[];
}

/** The field that a partition field or sort key is made from. */
export function findSource(fields: readonly Field[], id: number): Source {
  const source = search(fields, id);
  if (source) return source;
  throw new VarveError('config', `the table is partitioned or sorted by field ${id}, which is not among its columns`, {
    fix: 'change the partitioning or the sort order with `varve alter`',
  });
}

function search(fields: readonly Field[], id: number): Source | undefined {
  for (const [index, field] of fields.entries()) {
    if (field.id === id) return { field, indexes: [index] };
    const inner = field.type.kind === 'struct' ? search(field.type.fields, id) : undefined;
    if (inner) return { field: inner.field, indexes: [index, ...inner.indexes] };
  }
  return undefined;
}
