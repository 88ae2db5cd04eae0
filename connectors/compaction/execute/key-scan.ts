import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import { formatType } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';
import { chunkMetaOf } from '../../../core/parquet/read/footer.ts';
import type { RowRange } from '../../../core/parquet/read/row-group.ts';
import { chunkBounds } from '../../../core/parquet/read/statistics.ts';
import type { DataFileReader } from '../../../core/table/data-file-reader.ts';
import type { DeletedRows } from '../../../core/table/deleted-rows.ts';
import { findSource, isInOrder, sortKeyAt } from '../../../core/table/sort-keys.ts';
import { transformScalar } from '../../../core/table/transforms.ts';
import { MiB } from '../../../core/units.ts';
import type { Job } from './job.ts';
import type { Key } from './keys.ts';

/** What a row group holds of the task's range. */
export interface KeyScan {
  /** Deleted rows included. */
  rowCount: number;
  deletedCount: number;
  /** From the first such row to the last. Others may lie between them. */
  rows: RowRange;
  /** Undefined unless the rows are in order. */
  ends: { first: Key; last: Key } | undefined;
}

const SCAN_SIZES = { batchBytes: MiB, fetchBytes: 4 * MiB };

/**
 * Reads a row group's key columns alone, which is a small part of the work. So no claim of order is trusted, and rows
 * that are in order without saying so are merged like any others.
 */
export async function scanKeys(
  job: Job,
  reader: DataFileReader,
  index: number,
  deleted: DeletedRows | undefined,
): Promise<KeyScan> {
  const { order } = job;
  const scan: KeyScan = { rowCount: 0, deletedCount: 0, rows: { start: 0, end: 0 }, ends: undefined };
  if (order.range && liesOutsideRange(job, reader, index)) return scan;
  const firstPosition = reader.firstPositionOf(index);
  let start = 0;
  for await (const stored of reader.readRowGroup(index, order.fields, SCAN_SIZES)) {
    const isSorted = isInOrder(order, stored);
    const chosen = order.range && order.rowsInRange(stored, isSorted);
    const batch = chosen && chosen.length < stored.length ? takeBatch(stored, chosen) : stored;
    const rowAt = (at: number): number => start + (chosen ? chosen[at] : at);
    if (batch.length > 0) {
      followOrder(job, scan, batch, isSorted || isInOrder(order, batch));
      if (scan.rowCount === 0) scan.rows.start = rowAt(0);
      scan.rows.end = rowAt(batch.length - 1) + 1;
      scan.rowCount += batch.length;
      for (let at = 0; deleted && at < batch.length; at++)
        scan.deletedCount += Number(deleted.has(firstPosition + rowAt(at)));
    }
    start += stored.length;
    await job.pause();
  }
  return scan;
}

function followOrder({ order }: Job, scan: KeyScan, batch: ColumnBatch, isSorted: boolean): void {
  const { ends, rowCount } = scan;
  const [first, last] = [0, batch.length - 1].map((row) => sortKeyAt(order, batch, row));
  const followsOn = ends ? order.compare(ends.last, first) <= 0 : rowCount === 0;
  scan.ends = followsOn && isSorted ? { first: ends?.first ?? first, last } : undefined;
}

/** Bounds only ever rule a row group out. If they lie, rows go missing from all ranges, and the row count shows it. */
function liesOutsideRange({ order, layout }: Job, { parquet }: DataFileReader, index: number): boolean {
  const { sourceId, transform } = order.rangeKey!;
  const { type } = findSource(layout.fields, sourceId).field;
  const leaf = parquet.leaves.find(({ field }) => field.id === sourceId);
  if (!leaf || formatType(leaf.type) !== formatType(type) || transform.kind === 'bucket') return false;
  const meta = chunkMetaOf(parquet.footer.row_groups[index], leaf);
  const { lower, upper } = chunkBounds(parquet.footer, leaf, meta);
  if (lower === undefined || upper === undefined) return false;
  const extremes: (Scalar | null)[] = [lower, upper];
  if (meta.statistics?.null_count !== 0) extremes.push(null);
  if (type.kind === 'float' || type.kind === 'double') {
    if (meta.statistics?.nan_count !== 0) extremes.push(NaN);
    // A bound of zero stands for either sign.
    if (lower === 0 || upper === 0) extremes.push(-0, 0);
  }
  const sides = new Set(extremes.map((value) => order.sideOfRange(transformScalar(transform, value, type))));
  return sides.size === 1 && !sides.has(0);
}
