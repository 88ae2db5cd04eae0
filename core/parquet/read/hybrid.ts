import { ByteCursor } from './byte-cursor.ts';
import { unreadable } from './damage.ts';

const GROUP_VALUES = 8;
/** Below this, calling the native `fill` costs more than the writes. */
const NATIVE_FILL_VALUES = 64;

/** Parquet's mix of repeated and bit-packed runs, which holds levels, dictionary codes and booleans. */
export class HybridDecoder {
  private readonly cursor: ByteCursor;
  private readonly width: number;
  private leftInRun = 0;
  private isRepeat = false;
  private repeated = 0;
  private bit = 0;

  constructor(bytes: Uint8Array, width: number) {
    if (width > 32) throw unreadable(`a page packs its values in ${width} bits`);
    this.cursor = new ByteCursor(bytes);
    this.width = width;
  }

  read(out: Int32Array, at: number, end: number): void {
    while (at < end) {
      if (this.leftInRun === 0) this.startRun();
      const count = Math.min(this.leftInRun, end - at);
      if (this.isRepeat) {
        repeat(this.repeated, out, at, at + count);
      } else {
        this.cursor.unpack(this.bit, this.width, out, at, at + count);
        this.bit += count * this.width;
      }
      this.leftInRun -= count;
      at += count;
    }
  }

  /** Passes the next values if one run says that all equal `value`, as it does for a page without nulls. */
  passRepeats(value: number, count: number): boolean {
    if (this.leftInRun === 0) this.startRun();
    if (!this.isRepeat || this.repeated !== value || this.leftInRun < count) return false;
    this.leftInRun -= count;
    return true;
  }

  private startRun(): void {
    const { cursor, width } = this;
    const header = cursor.varint();
    const length = Math.floor(header / 2);
    this.isRepeat = header % 2 === 0;
    if (this.isRepeat) {
      this.leftInRun = length;
      this.repeated = cursor.bitsAt(cursor.pass(Math.ceil(width / 8)) * 8, width);
    } else {
      this.leftInRun = length * GROUP_VALUES;
      // Some writers leave out the padding of the last run.
      this.bit = cursor.pass(Math.min(length * width, cursor.remaining)) * 8;
    }
  }
}

function repeat(value: number, out: Int32Array, at: number, end: number): void {
  if (end - at >= NATIVE_FILL_VALUES) out.fill(value, at, end);
  else for (; at < end; at++) out[at] = value;
}

/** The deprecated BIT_PACKED levels, which alone in Parquet put the high bit first. */
export class BitPackedDecoder {
  private readonly bytes: Uint8Array;
  private readonly width: number;
  private bit = 0;

  constructor(bytes: Uint8Array, width: number) {
    this.bytes = bytes;
    this.width = width;
  }

  read(out: Int32Array, at: number, end: number): void {
    for (; at < end; at++) {
      let value = 0;
      for (const last = this.bit + this.width; this.bit < last; this.bit++) {
        value = (value << 1) | ((this.bytes[this.bit >>> 3] >>> (7 - (this.bit & 7))) & 1);
      }
      out[at] = value;
    }
  }

  passRepeats(): boolean {
    return false;
  }
}

/** Whether the values are all from 0 up to `limit`. */
export function allBelow(values: Int32Array, limit: number): boolean {
  for (let at = 0, { length } = values; at < length; at++) if (values[at] >>> 0 >= limit) return false;
  return true;
}
