import { viewOf } from './batch.ts';
import { copyBytes } from './copy.ts';
import { grown } from './grow.ts';

const MAX_VARINT_BYTES = 10;
const FIRST_NON_ASCII = 0x80;

/** Bytes that grow at their end. Lowering `length` drops them, and keeps their memory. */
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

  writeRange(source: DataView, start: number, end: number): void {
    this.reserve(end - start);
    this.length = copyBytes(source, start, end, this.view, this.length);
  }

  writeByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  /** As UTF-8. Texts are mostly too short to repay a call to the encoder. */
  writeText(text: string): void {
    for (let at = 0; at < text.length; at++) {
      const unit = text.charCodeAt(at);
      if (unit >= FIRST_NON_ASCII) return this.write(Buffer.from(text.slice(at)));
      this.writeByte(unit);
    }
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
