import type { NumberArrays, NumberLayout } from './batch.ts';

type AnyArray = NumberArrays[NumberLayout];

interface ArrayKind<Values> {
  readonly BYTES_PER_ELEMENT: number;
  new (length: number): Values;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): Values;
}

/** Where arrays come from. They may hold anything at first. */
export interface Room {
  take<Values extends AnyArray>(kind: ArrayKind<Values>, length: number): Values;
  /** The arrays that were taken are no longer needed. */
  clear(): void;
}

export const FRESH_ROOM: Room = { take: (kind, length) => new kind(length), clear() {} };

const ALIGNMENT = 8;
const GROWTH = 1.125;

/**
 * Hands out the same memory again after each `clear`. In a merge, pages and batches wait for those of other files, and
 * grow old meanwhile. As garbage, they would keep full collections running.
 */
export class ReusedRoom implements Room {
  private buffer = new ArrayBuffer(0);
  private wantedBytes = 0;

  take<Values extends AnyArray>(kind: ArrayKind<Values>, length: number): Values {
    const start = this.wantedBytes;
    this.wantedBytes += Math.ceil((length * kind.BYTES_PER_ELEMENT) / ALIGNMENT) * ALIGNMENT;
    return this.wantedBytes <= this.buffer.byteLength ? new kind(this.buffer, start, length) : new kind(length);
  }

  clear(): void {
    if (this.wantedBytes > this.buffer.byteLength) this.buffer = new ArrayBuffer(Math.ceil(this.wantedBytes * GROWTH));
    this.wantedBytes = 0;
  }
}
