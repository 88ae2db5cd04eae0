import { viewOf } from '../../../core/columns/batch.ts';
import { VarveError } from '../../../core/errors.ts';
import { formatBytes, MiB } from '../../../core/units.ts';

/** The most that one record batch may hold once it is decompressed. */
export const MAX_BATCH_BYTES: number = 256 * MiB;
const GROWTH = 1.5;

export function batchTooLarge(): VarveError {
  return new VarveError('unreadable', `holds more than ${formatBytes(MAX_BATCH_BYTES)} once decompressed`, {
    fix: 'have its producer send smaller batches',
  });
}

/** Reused memory that the records of many batches are gathered in. */
export class Arena {
  bytes: Buffer = Buffer.alloc(0);
  view: DataView = viewOf(this.bytes);
  length = 0;
  readonly #usualBytes: number;
  #batchStart = 0;
  #isStretched = false;

  constructor(usualBytes: number) {
    this.#usualBytes = usualBytes;
  }

  /** What the current record batch may still add. */
  get allowance(): number {
    return MAX_BATCH_BYTES - (this.length - this.#batchStart);
  }

  startBatch(): void {
    this.#batchStart = this.length;
  }

  append(part: Uint8Array): void {
    if (part.length > this.allowance) throw batchTooLarge();
    this.reserve(part.length);
    this.bytes.set(part, this.length);
    this.length += part.length;
  }

  /** Makes room to write past `length`. It may replace `bytes` and `view`. */
  reserve(extraBytes: number): void {
    const end = this.length + extraBytes;
    if (end > this.#usualBytes) this.#isStretched = true;
    if (end <= this.bytes.length) return;
    const larger = Buffer.allocUnsafeSlow(Math.max(end, this.#usualBytes, Math.floor(this.bytes.length * GROWTH)));
    this.bytes.copy(larger, 0, 0, this.length);
    this.#use(larger);
  }

  /** Takes in what was written after `reserve`. */
  advanceTo(length: number): void {
    this.length = length;
    if (this.allowance < 0) throw batchTooLarge();
  }

  /** Memory that outsized batches needed is given back once they stop coming. */
  clear(): void {
    if (this.bytes.length > this.#usualBytes && !this.#isStretched) this.#use(Buffer.alloc(0));
    this.#isStretched = false;
    this.length = 0;
  }

  #use(bytes: Buffer): void {
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }
}
