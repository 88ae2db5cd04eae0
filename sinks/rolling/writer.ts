import type { ColumnBatch } from '../../core/columns/batch.ts';
import { conformBatch } from '../../core/columns/conform.ts';
import { RowSorter } from '../../core/columns/sort.ts';
import { VarveError } from '../../core/errors.ts';
import type { MemoryLease } from '../../core/pipeline/component.ts';
import { sumOf } from '../../core/sum.ts';
import type { DataFile, TableLayout } from '../../core/table/layout.ts';
import { splitByPartition } from '../../core/table/partitioning.ts';
import { topBy } from '../../core/top.ts';
import { GiB, HOUR_MS, MiB } from '../../core/units.ts';
import { planFlush } from './flush-plan.ts';
import { layoutKey, OpenFiles, type OpenFilesOptions } from './open-files.ts';
import { WaitingRows } from './waiting-rows.ts';

export interface RollingWriterOptions extends OpenFilesOptions {
  memory: MemoryLease;
  /** Rows this far in time from the bulk of their partition's rows go to files of their own. An hour by default. */
  lateAfterMs?: number;
}

export interface SealedFiles {
  layout: TableLayout;
  files: DataFile[];
}

/** Of the lease, for row groups, footers and upload parts. The rest is for rows that wait to be sorted. */
const FILES_SHARE = 1 / 3;
/** What one file needs besides its row group: dictionaries, and parts on their way. */
const FILE_OVERHEAD_BYTES = 32 * MiB;
/** For the encoder's scratch, and for uploaded pages, which V8 collects only after some tens of MiB. */
const GARBAGE_SHARE = 1 / 4;
const MAX_GARBAGE_BYTES = 64 * MiB;
/** Keeps the offsets of a column of strings within 32 bits. */
const MAX_ROW_BYTES = GiB / 2;
/** How far past the budget a buffer may stay before its memory is given back, and not used again. */
const MAX_SLACK = 1.25;

/**
 * Turns batches for any number of tables into sorted data files, within one memory lease.
 *
 * Rows wait in one buffer for each layout, whatever the number of partitions. At a seal, or when memory runs short,
 * a buffer is sorted by partition and key, and each partition's run is added to its open file. One call at a time,
 * except for `close`.
 */
export class RollingWriter {
  private readonly options: RollingWriterOptions;
  private readonly buffers = new Map<string, WaitingRows>();
  private readonly files: OpenFiles;
  private sorter = new RowSorter();
  /** A failure loses rows that were accepted, so no later seal may succeed. */
  private failure: { error: unknown } | undefined;

  constructor(options: RollingWriterOptions) {
    this.options = options;
    this.files = new OpenFiles(options, () => this.fileBudget());
  }

  get heldBytes(): number {
    return this.buffers.values().reduce((sum, buffer) => sum + buffer.heldBytes, this.files.heldBytes);
  }

  /** Copies the batch, matching its columns to the layout's by name. Waiting here is the back-pressure. */
  write(layout: TableLayout, batch: ColumnBatch): Promise<void> {
    return this.guard(async () => {
      const buffer = this.bufferFor(layout);
      buffer.append(conformBatch(batch, layout.fields), this.shareOf(buffer));
      await this.makeRoom();
    });
  }

  /** Makes every row durable, and returns the files written since the last seal. */
  seal(): Promise<SealedFiles[]> {
    return this.guard(async () => {
      for (const [key, buffer] of this.buffers) {
        if (buffer.isIdle) this.buffers.delete(key);
        else await this.flush(buffer, 'commit');
        buffer.isIdle = true;
      }
      if (this.buffers.size === 0) this.sorter = new RowSorter();
      const byLayout = await this.files.finishAll();
      return Array.from(byLayout, ([layout, files]) => ({ layout, files }));
    });
  }

  /** Drops everything since the last seal. */
  async close(): Promise<void> {
    this.failure ??= { error: new VarveError('internal', 'the writer is closed') };
    this.buffers.clear();
    await this.files.abort();
  }

  private async guard<Result>(action: () => Promise<Result>): Promise<Result> {
    if (this.failure) throw this.failure.error;
    try {
      return await action();
    } catch (error) {
      this.failure ??= { error };
      throw error;
    }
  }

  private bufferFor(layout: TableLayout): WaitingRows {
    const key = layoutKey(layout);
    const buffer = this.buffers.get(key) ?? new WaitingRows(layout);
    this.buffers.set(key, buffer);
    return buffer;
  }

  private fileBudget(): number {
    const { memory, settings } = this.options;
    return Math.min(
      memory.bytes * FILES_SHARE,
      Math.max(memory.bytes / 8, settings.rowGroupBytes + FILE_OVERHEAD_BYTES),
    );
  }

  private rowBudget(): number {
    const { bytes } = this.options.memory;
    return Math.min(bytes - this.fileBudget() - Math.min(bytes * GARBAGE_SHARE, MAX_GARBAGE_BYTES), MAX_ROW_BYTES);
  }

  /** The part of the budget that a buffer will fill if rows go on coming as they have. */
  private shareOf(buffer: WaitingRows): number {
    const usedBytes = sumOf([...this.buffers.values()], (each) => each.usedBytes);
    return this.rowBudget() * (buffer.usedBytes > 0 ? buffer.usedBytes / usedBytes : 1);
  }

  /** Rows decide when to flush. Spare memory is mostly about to be filled again, so it goes only when there is too much. */
  private async makeRoom(): Promise<void> {
    const budget = this.rowBudget();
    const buffers = [...this.buffers.values()];
    const holdsTooMuch = (): boolean =>
      sumOf(buffers, (buffer) => buffer.heldBytes) > budget * MAX_SLACK || this.heldBytes > this.options.memory.bytes;
    while (sumOf(buffers, (buffer) => buffer.usedBytes) > budget) {
      const largest = topBy(buffers, (buffer) => buffer.usedBytes);
      await this.flush(largest, 'memory');
    }
    for (let left = buffers.length; left > 0 && holdsTooMuch(); left--) {
      topBy(buffers, (buffer) => buffer.heldBytes - buffer.usedBytes).shrink();
      this.sorter = new RowSorter();
    }
  }

  private async flush(buffer: WaitingRows, reason: 'commit' | 'memory'): Promise<void> {
    const { layout } = buffer;
    const batch = buffer.view();
    const partitions = splitByPartition(layout, batch, this.sorter);
    const lateAfterMs = this.options.lateAfterMs ?? HOUR_MS;
    const { runs, keptRows } = planFlush(layout, batch, partitions, { mayKeep: reason === 'memory', lateAfterMs });
    for (const run of runs) await this.files.write(layout, batch, run, reason);
    buffer.keep(keptRows);
  }
}
