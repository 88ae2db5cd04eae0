import { VarveError } from '../../../core/errors.ts';
import { formatBytes, MiB } from '../../../core/units.ts';

/** The most that one record batch may hold once it is decompressed. */
export const MAX_BATCH_BYTES: number = 256 * MiB;

export function batchTooLarge(): VarveError {
  return new VarveError('unreadable', `holds more than ${formatBytes(MAX_BATCH_BYTES)} once decompressed`, {
    fix: 'have its producer send smaller batches',
  });
}

/** Reused memory that the records of many batches are gathered in. */
export class Arena {
  bytes: Buffer = Buffer.alloc(0);
  length = 0;
  readonly #usualBytes: number;
  #batchStart = 0;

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
    const end = this.length + part.length;
    if (end > this.bytes.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(end, this.#usualBytes, Math.floor(this.bytes.length * 1.5)));
      this.bytes.copy(larger, 0, 0, this.length);
      this.bytes = larger;
    }
    this.bytes.set(part, this.length);
    this.length = end;
  }

  /** Memory that outsized batches needed is given back once they stop coming. */
  clear(): void {
    if (this.bytes.length > this.#usualBytes && this.length <= this.#usualBytes) this.bytes = Buffer.alloc(0);
    this.length = 0;
  }
}
