import type { Column } from './batch.ts';
import { grown } from './grow.ts';
import { takeNumbers } from './take.ts';

/** One column of a `BatchBuffer`. */
export abstract class ColumnBuffer {
  peakBytes = 0;
  protected length = 0;
  private validity: Uint8Array = new Uint8Array(0);
  /** Validity is kept only from the first null on. */
  private hasNulls = false;

  append(column: Column, start: number, end: number): void {
    if (start === end) return;
    const length = this.length + end - start;
    this.reserve(length);
    if (column.validity || this.hasNulls) {
      if (length > this.validity.length) this.validity = grown(this.validity, length);
      if (!this.hasNulls) this.validity.fill(1, 0, this.length);
      if (column.validity) this.validity.set(column.validity.subarray(start, end), this.length);
      else this.validity.fill(1, this.length, length);
      this.hasNulls = true;
    }
    this.appendValues(column, start, end);
    this.length = length;
  }

  view(): Column {
    return this.viewValues(this.hasNulls ? this.validity.subarray(0, this.length) : undefined);
  }

  usedBytes(): number {
    return (this.hasNulls ? this.length : 0) + this.valueBytes();
  }

  /** `rows` must rise. */
  keep(rows: Int32Array): void {
    this.peakBytes = Math.max(this.peakBytes, this.usedBytes());
    this.keepValues(rows, this.hasNulls ? this.validity : undefined);
    if (this.hasNulls) takeNumbers(this.validity, rows, this.validity);
    this.length = rows.length;
    this.hasNulls &&= rows.length > 0;
  }

  reserveTimes(factor: number): void {
    this.reserve(Math.ceil(this.length * factor));
  }

  /** Makes room for this many rows in all. */
  abstract reserve(length: number): void;
  protected abstract appendValues(column: Column, start: number, end: number): void;
  protected abstract keepValues(rows: Int32Array, validity: Uint8Array | undefined): void;
  protected abstract viewValues(validity: Uint8Array | undefined): Column;
  protected abstract valueBytes(): number;
}

export function copyShifted(
  from: Int32Array,
  start: number,
  end: number,
  to: Int32Array,
  at: number,
  shift: number,
): void {
  for (let index = start; index < end; index++) to[at++] = from[index] + shift;
}
