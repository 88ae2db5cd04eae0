import type { KafkaSplit } from '../partition.ts';
import { VarintCursor } from './varint.ts';

/** The records that one batch gave, and what their offsets and times count from. */
export interface Run {
  split: KafkaSplit;
  firstRecord: number;
  endRecord: number;
  baseOffset: number;
  timestampMs: number;
  hasLogAppendTime: boolean;
}

/** The last millisecond of the year 9999. A later time was written in another unit, and no reader could show it. */
const LATEST_TIME_MS = 253_402_300_799_999;

/** The parts of one record other than its value. Lengths are negative for null. */
export class RecordView {
  offset = 0;
  timestampMs = 0;
  keyStart = 0;
  keyLength = 0;
  readonly #heads: Int32Array;
  readonly #cursor: VarintCursor;

  /** `heads` says where each record's timestamp lies in `bytes`. */
  constructor(bytes: Uint8Array, heads: Int32Array) {
    this.#heads = heads;
    this.#cursor = new VarintCursor(bytes);
  }

  get hasTimestamp(): boolean {
    return this.timestampMs >= 0 && this.timestampMs <= LATEST_TIME_MS;
  }

  moveTo(run: Run, record: number): this {
    const cursor = this.#cursor;
    cursor.at = this.#heads[record];
    const timestampDelta = cursor.long();
    this.timestampMs = run.hasLogAppendTime ? run.timestampMs : run.timestampMs + timestampDelta;
    this.offset = run.baseOffset + cursor.int();
    this.keyLength = cursor.skipSized();
    this.keyStart = cursor.at - Math.max(this.keyLength, 0);
    return this;
  }

  /** Once for each `moveTo`. */
  forEachHeader(visit: (keyStart: number, keyLength: number, valueStart: number, valueLength: number) => void): void {
    const cursor = this.#cursor;
    cursor.skipSized();
    for (let left = cursor.int(); left > 0; left--) {
      const keyLength = Math.max(cursor.skipSized(), 0);
      const keyStart = cursor.at - keyLength;
      const valueLength = cursor.skipSized();
      visit(keyStart, keyLength, cursor.at - Math.max(valueLength, 0), valueLength);
    }
  }
}
