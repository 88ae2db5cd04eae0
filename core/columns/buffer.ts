import type { ColumnBatch } from './batch.ts';
import type { ColumnBuffer } from './buffer-base.ts';
import { bufferFor } from './column-buffer.ts';
import type { Field } from './types.ts';

/**
 * Gathers rows of many batches into one, by copying. Its memory is used again after `clear`, and the batches that
 * passed through die young, so that a buffer leaves almost no garbage behind.
 */
export class BatchBuffer {
  readonly fields: readonly Field[];
  private readonly columns: ColumnBuffer[];
  length = 0;

  constructor(fields: readonly Field[]) {
    this.fields = fields;
    this.columns = fields.map((field) => bufferFor(field.type));
  }

  get usedBytes(): number {
    return this.columns.reduce((sum, column) => sum + column.usedBytes(), 0);
  }

  /** Also counts memory that was used before the last `clear`. Room that was never written costs none. */
  get heldBytes(): number {
    return this.columns.reduce((sum, column) => sum + Math.max(column.peakBytes, column.usedBytes()), 0);
  }

  append(batch: ColumnBatch, start = 0, end = batch.length): void {
    this.columns.forEach((column, index) => column.append(batch.columns[index], start, end));
    this.length += end - start;
  }

  /** The rows so far, in this buffer's own memory. They hold until `clear` or `keep`. */
  view(): ColumnBatch {
    return { fields: this.fields, columns: this.columns.map((column) => column.view()), length: this.length };
  }

  clear(): void {
    this.keep(new Int32Array(0));
  }

  /** Drops all other rows, in place. `rows` must rise. */
  keep(rows: Int32Array): void {
    for (const column of this.columns) column.keep(rows);
    this.length = rows.length;
  }

  /** Makes room for `factor` times what it holds, in one step, which spares the copies and garbage of growing. */
  reserveTimes(factor: number): void {
    for (const column of this.columns) column.reserveTimes(factor);
  }
}
