import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { partitionPoint, rowComparator, rowsUpTo } from '../../../core/columns/sort.ts';
import type { Field } from '../../../core/columns/types.ts';
import { columnOf, type Scalar } from '../../../core/columns/values.ts';
import type { SortKey, SortOrder, TableLayout } from '../../../core/table/layout.ts';
import { compareSortKeys, sortColumnsOf } from '../../../core/table/sort-keys.ts';
import type { KeyRange } from './types.ts';

/** One row's value for each key. */
export type Key = readonly (Scalar | null)[];

/**
 * The order of a rewrite. Where rows may belong to several partitions, the partition values lead, so that partitions
 * come out one after another and need one open file between them.
 */
export class MergeOrder implements SortOrder {
  readonly id: number;
  readonly keys: readonly SortKey[];
  /** The table's fields, cut down to those that the keys come from. */
  readonly fields: readonly Field[];
  readonly range: KeyRange | undefined;
  /** The table's own first key, which the range is about. */
  readonly rangeKey: SortKey | undefined;

  constructor({ fields, spec, order }: TableLayout, isOnePartition: boolean, range: KeyRange | undefined) {
    const partitionFields = isOnePartition ? [] : spec.fields.filter(({ transform }) => transform.kind !== 'void');
    this.keys = [...partitionFields.map((field) => ({ ...field, descending: false, nullsFirst: true })), ...order.keys];
    this.id = order.id;
    this.fields = onlySources(fields, new Set(this.keys.map((key) => key.sourceId)));
    this.rangeKey = order.keys[0];
    this.range = range?.from === undefined && range?.to === undefined ? undefined : range;
  }

  compare(left: Key, right: Key): number {
    return compareSortKeys(this, left, right);
  }

  /** The rows that lie in the range, in their order. There must be a range. */
  rowsInRange(batch: ColumnBatch, isSorted = false): Int32Array {
    const [key] = sortColumnsOf({ keys: [this.rangeKey!] }, batch);
    const [fromOrder, toOrder] = [this.range!.from, this.range!.to].map((bound) => {
      return bound === undefined ? undefined : rowComparator([key], [{ ...key, column: columnOf(key.type, [bound]) }]);
    });
    if (isSorted && this.keys[0] === this.rangeKey) {
      const start = fromOrder ? partitionPoint(0, batch.length, (row) => fromOrder(row, 0) < 0) : 0;
      const end = toOrder ? partitionPoint(start, batch.length, (row) => toOrder(row, 0) < 0) : batch.length;
      return rowsUpTo(end).subarray(start);
    }
    const rows = new Int32Array(batch.length);
    let count = 0;
    for (let row = 0; row < batch.length; row++) {
      if ((!fromOrder || fromOrder(row, 0) >= 0) && (!toOrder || toOrder(row, 0) < 0)) rows[count++] = row;
    }
    return rows.subarray(0, count);
  }

  /** Negative for a value of the first key that sorts before the range, positive after it, and 0 inside. */
  sideOfRange(value: Scalar | null): number {
    const { from, to } = this.range ?? {};
    const order = { id: this.id, keys: [this.rangeKey!] };
    if (from !== undefined && compareSortKeys(order, [value], [from]) < 0) return -1;
    return to !== undefined && compareSortKeys(order, [value], [to]) >= 0 ? 1 : 0;
  }
}

function onlySources(fields: readonly Field[], ids: ReadonlySet<number>): Field[] {
  return fields.flatMap((field): Field[] => {
    if (field.type.kind !== 'struct') return ids.has(field.id!) ? [field] : [];
    const members = onlySources(field.type.fields, ids);
    return members.length > 0 ? [{ ...field, type: { kind: 'struct', fields: members } }] : [];
  });
}
