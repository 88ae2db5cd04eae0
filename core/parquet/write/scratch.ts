import { viewOf } from '../../columns/batch.ts';
import { grown } from '../../columns/grow.ts';

/** Working memory for encoding. Nothing in it outlives a step, so all of a thread's writers can share one. */
export class Scratch {
  readonly page = new ByteSink();
  private readonly arrays = new Map<string, Int32Array>();

  get heldBytes(): number {
    return this.arrays.values().reduce((sum, array) => sum + array.byteLength, this.page.bytes.length);
  }

  /** Holds whatever was last left under that name. */
  ints(name: string, length: number): Int32Array {
    let array = this.arrays.get(name);
    if (!array || array.length < length) {
      array = new Int32Array(Math.max(length, (array?.length ?? 0) * 2));
      this.arrays.set(name, array);
    }
    return array.subarray(0, length);
  }
}

const MAX_VARINT_BYTES = 10;

export class ByteSink {
  bytes: Uint8Array = new Uint8Array(0);
  view = viewOf(this.bytes);
  length = 0;

  /** Makes room for `count` more bytes. `bytes` and `view` may be new afterwards. */
  reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    this.bytes = grown(this.bytes, this.length + count);
    this.view = viewOf(this.bytes);
  }

  written(start = 0): Uint8Array {
    return this.bytes.subarray(start, this.length);
  }

  write(values: ArrayBufferView): void {
    this.reserve(values.byteLength);
    this.bytes.set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength), this.length);
    this.length += values.byteLength;
  }

  /** Little-endian, in up to four bytes. */
  writeInteger(value: number, byteCount: number): void {
    this.reserve(Int32Array.BYTES_PER_ELEMENT);
    this.view.setInt32(this.length, value, true);
    this.length += byteCount;
  }

  /** An unsigned number of one or two words. */
  writeVarint(low: number, high = 0): void {
    this.reserve(MAX_VARINT_BYTES);
    while (high !== 0 || low >>> 7 !== 0) {
      this.bytes[this.length++] = low | 0x80;
      low = (low >>> 7) | (high << 25);
      high >>>= 7;
    }
    this.bytes[this.length++] = low;
  }
}
