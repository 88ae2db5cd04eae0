import type { Column, ColumnBatch, StructColumn } from '../columns/batch.ts';
import type { SortColumn } from '../columns/sort.ts';
import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { SortKey, SortOrder } from './layout.ts';
import { resultTypeOf, transformColumn } from './transforms.ts';

/** A batch's keys under a table's order, with transforms applied. The batch's fields must have their ids. */
export function sortColumnsOf(order: Pick<SortOrder, 'keys'>, batch: ColumnBatch): SortColumn[] {
  return order.keys.map((key) => sortColumnOf(key, batch));
}

function sortColumnOf({ sourceId, transform, descending, nullsFirst }: SortKey, batch: ColumnBatch): SortColumn {
  const { field, indexes } = findSource(batch.fields, sourceId);
  const root: Column = { layout: 'struct', validity: undefined, children: batch.columns };
  const source = indexes.reduce<Column>((parent, index) => (parent as StructColumn).children[index], root);
  const column = transformColumn(transform, source, field.type, batch.length);
  return { column, type: resultTypeOf(transform, field.type), descending, nullsFirst };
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
