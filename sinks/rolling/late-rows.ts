import { isNullAt, type ColumnBatch, type NumberColumn } from '../../core/columns/batch.ts';
import { partitionPoint } from '../../core/columns/sort.ts';
import type { SortOrder } from '../../core/table/layout.ts';
import { sourceColumnOf } from '../../core/table/sort-keys.ts';
import { DAY_MS } from '../../core/units.ts';

/** Rows from a clock that is ahead are kept from the late ones too, or they would stretch that file instead. */
export type Lateness = 'on time' | 'late' | 'ahead';

/** A first sort key that is a point in time. */
export interface TimeKey {
  column: NumberColumn<'int32' | 'int64'>;
  msPerUnit: number;
  descending: boolean;
  nullsFirst: boolean;
}

/** Fewer rows have no bulk to speak of. */
const MIN_ROWS = 20;
const DECILES = 10;
/** In widths of the bulk. Evenly spread rows reach up to one width past it, and none of those is late. */
const MIN_DISTANCE = 2;

export function timeKeyOf({ keys: [key] }: SortOrder, batch: ColumnBatch): TimeKey | undefined {
  if (key?.transform.kind !== 'identity') return undefined;
  const { column, type } = sourceColumnOf(batch, key.sourceId);
  if (type.kind !== 'date' && type.kind !== 'timestamp' && type.kind !== 'timestamp_ntz') return undefined;
  return { ...key, column: column as TimeKey['column'], msPerUnit: type.kind === 'date' ? DAY_MS : 1 / 1000 };
}

/**
 * Cuts sorted rows into stretches, in the same order. The bulk is the narrowest span of time that holds half of the
 * rows, so outliers cannot move it, however many or far. Rows with no time count as on time.
 */
export function splitByLateness(
  key: TimeKey,
  rows: Int32Array,
  lateAfterMs: number,
): { lateness: Lateness; rows: Int32Array }[] {
  const { column, msPerUnit, descending, nullsFirst } = key;
  const nullEdge = partitionPoint(0, rows.length, (at) => isNullAt(column, rows[at]) === nullsFirst);
  const [start, end] = nullsFirst ? [nullEdge, rows.length] : [0, nullEdge];
  if (end - start < MIN_ROWS) return [{ lateness: 'on time', rows }];

  const risingMs = (at: number): number => Number(column.values[rows[at]]) * msPerUnit * (descending ? -1 : 1);
  const deciles = Array.from({ length: DECILES + 1 }, (_, decile) =>
    risingMs(start + Math.round(((end - start - 1) * decile) / DECILES)),
  );
  const halves = deciles.slice(DECILES / 2).map((to, decile) => ({ from: deciles[decile], to }));
  const bulk = halves.reduce((a, b) => (b.to - b.from < a.to - a.from ? b : a));
  const distance = Math.max(lateAfterMs, (bulk.to - bulk.from) * MIN_DISTANCE);
  const nearStart = partitionPoint(start, end, (at) => risingMs(at) < bulk.from - distance);
  const nearEnd = partitionPoint(start, end, (at) => risingMs(at) <= bulk.to + distance);
  if (nearStart === start && nearEnd === end) return [{ lateness: 'on time', rows }];

  const stretches: [Lateness, number, number][] = [
    ['on time', 0, start],
    [descending ? 'ahead' : 'late', start, nearStart],
    ['on time', nearStart, nearEnd],
    [descending ? 'late' : 'ahead', nearEnd, end],
    ['on time', end, rows.length],
  ];
  return stretches
    .filter(([, from, to]) => from < to)
    .map(([lateness, from, to]) => ({ lateness, rows: rows.subarray(from, to) }));
}
