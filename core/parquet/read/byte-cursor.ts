import { viewOf } from '../../columns/batch.ts';
import { unreadable } from './damage.ts';

const MAX_VARINT_BYTES = 10;
const VARINT_MORE = 0x80;
const VARINT_DIGIT = 0x7f;
/** A 32-bit load holds this many bits, wherever in its first byte they start. */
const ONE_LOAD_BITS = 25;

/** A place in a page, which refuses to move past its end. */
export class ByteCursor {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  at: number;

  constructor(bytes: Uint8Array, at = 0) {
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.at = at;
  }

  get remaining(): number {
    return this.bytes.length - this.at;
  }

  /** Moves on, and returns where the bytes that were passed start. */
  pass(length: number): number {
    if (!(length >= 0 && length <= this.remaining)) throw unreadable('a page is shorter than its values need');
    this.at += length;
    return this.at - length;
  }

  take(length: number): Uint8Array {
    return this.bytes.subarray(this.pass(length), this.at);
  }

  /** The bytes that follow a 32-bit length. */
  takePrefixed(): Uint8Array {
    return this.take(this.view.getUint32(this.pass(Uint32Array.BYTES_PER_ELEMENT), true));
  }

  byte(): number {
    return this.bytes[this.pass(1)];
  }

  varint(): number {
    let value = 0;
    for (let index = 0, scale = 1; index < MAX_VARINT_BYTES; index++, scale *= VARINT_MORE) {
      const byte = this.byte();
      value += (byte & VARINT_DIGIT) * scale;
      if (byte < VARINT_MORE) return value;
    }
    throw unreadable('a page holds a number that never ends');
  }

  zigzag(): bigint {
    const start = this.at;
    this.varint();
    let value = 0n;
    for (let at = this.at - 1; at >= start; at--) value = (value << 7n) | BigInt(this.bytes[at] & VARINT_DIGIT);
    return (value >> 1n) ^ -(value & 1n);
  }

  /** Fills `out` from `at` up to `end` with values of up to 32 bits, packed low bit first from the given bit on. */
  unpack(bit: number, width: number, out: Int32Array, at: number, end: number): void {
    const { view } = this;
    const bitsLeft = view.byteLength * 8 - bit;
    if ((end - at) * width > bitsLeft) throw unreadable('a page is shorter than its values need');
    if (width > 0 && width <= ONE_LOAD_BITS) {
      const mask = (1 << width) - 1;
      const loadsEnd = Math.min(end, at + Math.floor((bitsLeft - 32) / width));
      for (; width * 8 <= ONE_LOAD_BITS && at + 7 < loadsEnd; at += 8, bit += width * 8) {
        unpackEight(view.getInt32(bit >>> 3, true) >> (bit & 7), width, mask, out, at);
      }
      for (; width * 2 <= ONE_LOAD_BITS && at + 1 < loadsEnd; at += 2, bit += width * 2) {
        const pair = view.getInt32(bit >>> 3, true) >> (bit & 7);
        out[at] = pair & mask;
        out[at + 1] = (pair >> width) & mask;
      }
      for (; at < loadsEnd; at++, bit += width) out[at] = (view.getInt32(bit >>> 3, true) >> (bit & 7)) & mask;
    }
    for (; at < end; at++, bit += width) out[at] = this.bitsAt(bit, width);
  }

  /** One value of up to 32 bits, touching no byte beyond it. */
  bitsAt(bit: number, width: number): number {
    if (width === 0) return 0;
    let at = bit >>> 3;
    let value = this.view.getUint8(at) >>> (bit & 7);
    for (let held = 8 - (bit & 7); held < width; held += 8) value |= this.view.getUint8(++at) << held;
    return value & (-1 >>> (32 - width));
  }
}

/** Levels are this narrow, and there are several for each value. */
function unpackEight(bits: number, width: number, mask: number, out: Int32Array, at: number): void {
  out[at] = bits & mask;
  out[at + 1] = (bits >>= width) & mask;
  out[at + 2] = (bits >>= width) & mask;
  out[at + 3] = (bits >>= width) & mask;
  out[at + 4] = (bits >>= width) & mask;
  out[at + 5] = (bits >>= width) & mask;
  out[at + 6] = (bits >>= width) & mask;
  out[at + 7] = (bits >> width) & mask;
}
