import type { ColumnBatch } from '../../core/columns/batch.ts';
import type { PartitionValues, TableLayout } from '../../core/table/layout.ts';
import type { PartitionRows } from '../../core/table/partitioning.ts';
import { splitByLateness, timeKeyOf, type Lateness } from './late-rows.ts';

/** Rows in the table's order, for one file. */
export interface Run {
  partition: PartitionValues;
  lateness: Lateness;
  rows: Int32Array;
}

export interface FlushPlan {
  runs: Run[];
  /** These wait for the next flush. In the buffer's order. */
  keptRows: Int32Array;
}

/** Of all rows: the smallest partitions wait, in the hope of making larger files. */
const SMALL_PARTITIONS_SHARE = 1 / 4;
/**
 * Of each run in rising time: the newest rows wait, so that stragglers can still sort in before them. The next run
 * then follows on, row groups fill up, and the file stays sorted from end to end.
 */
const NEWEST_SHARE = 1 / 8;
/** A shorter run is not worth cutting in two. */
const MIN_SPLIT_ROWS = 10_000;

/** Decides which of a buffer's sorted rows go to which file now. Runs come largest partition first. */
export function planFlush(
  layout: TableLayout,
  batch: ColumnBatch,
  partitions: readonly PartitionRows[],
  { mayKeep, lateAfterMs }: { mayKeep: boolean; lateAfterMs: number },
): FlushPlan {
  const timeKey = timeKeyOf(layout.order, batch);
  const runs: Run[] = [];
  const kept: Int32Array[] = [];
  let rowsLeft = batch.length;
  for (const { partition, rows } of partitions.toSorted((a, b) => b.rows.length - a.rows.length)) {
    if (mayKeep && rowsLeft <= batch.length * SMALL_PARTITIONS_SHARE) {
      kept.push(rows);
      continue;
    }
    rowsLeft -= rows.length;
    const parts = timeKey ? splitByLateness(timeKey, rows, lateAfterMs) : [{ lateness: 'on time' as const, rows }];
    const newest = parts.findLast((part) => part.lateness === 'on time')!;
    if (mayKeep && timeKey && !timeKey.descending && newest.rows.length >= MIN_SPLIT_ROWS) {
      const cut = Math.ceil(newest.rows.length * (1 - NEWEST_SHARE));
      kept.push(newest.rows.subarray(cut));
      newest.rows = newest.rows.subarray(0, cut);
    }
    runs.push(...parts.map((part) => ({ partition, ...part })));
  }
  return { runs, keptRows: joinRows(kept).sort() };
}

function joinRows(parts: readonly Int32Array[]): Int32Array {
  const joined = new Int32Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return joined;
}
