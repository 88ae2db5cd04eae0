import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { BatchBuffer } from '../../../core/columns/buffer.ts';
import { RowSorter, SORT_BYTES_PER_ROW } from '../../../core/columns/sort.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import { sortColumnsOf, sortKeyAt } from '../../../core/table/sort-keys.ts';
import { readSizesFor } from './budget.ts';
import type { Job } from './job.ts';
import { readInTurn, type ReadSizes, type Rows, type Run } from './runs.ts';
import type { Spiller } from './spill.ts';

export interface SortedRows {
  runs: Run[];
  /** What the runs keep in memory until the task ends. */
  heldBytes: number;
}

const MAX_BATCH_ROWS = 20_000;

/** Sorts as many rows at a time as fit. Every run spills, unless there is only one and it leaves room for the merge. */
export async function sortIntoRuns(job: Job, unsorted: readonly Rows[], spiller: Spiller): Promise<SortedRows> {
  const { layout, order, budget } = job;
  const buffer = new BatchBuffer(layout.fields);
  const sorter = new RowSorter();
  const spilled: Run[][] = [];
  const heldBytes = (): number => buffer.usedBytes + buffer.length * SORT_BYTES_PER_ROW;
  const sort = (): { batch: ColumnBatch; rows: Int32Array } => {
    const batch = buffer.view();
    return { batch, rows: sorter.sort(sortColumnsOf(order, batch), batch.length) };
  };
  const spill = async (): Promise<void> => {
    spilled.push(await spiller.write([sort()]));
    buffer.clear();
  };

  for await (const batch of readInTurn(unsorted, readSizesFor([unsorted], budget.readBytes / 3))) {
    if (heldBytes() >= budget.sortBytes) await spill();
    buffer.append(batch);
    await job.pause();
  }
  if (spilled.length > 0 || heldBytes() > budget.readBytes / 2) await spill();
  if (buffer.length === 0) return { runs: spilled.flat(), heldBytes: 0 };
  const { batch, rows } = sort();
  return { runs: [runInMemory(job, batch, rows, buffer.usedBytes)], heldBytes: heldBytes() };
}

function runInMemory({ order }: Job, batch: ColumnBatch, rows: Int32Array, usedBytes: number): Run {
  return {
    rowCount: rows.length,
    sizeBytes: usedBytes,
    heldBytes: 0,
    first: sortKeyAt(order, batch, rows[0]),
    last: sortKeyAt(order, batch, rows.at(-1)!),
    async *read({ batchBytes }: ReadSizes): AsyncGenerator<ColumnBatch> {
      const step = Math.min(Math.ceil((batchBytes / usedBytes) * rows.length), MAX_BATCH_ROWS);
      for (let start = 0; start < rows.length; start += step)
        yield takeBatch(batch, rows.subarray(start, start + step));
    },
  };
}
