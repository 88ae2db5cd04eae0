import { isUtf8 } from 'node:buffer';
import { viewOf } from '../../../core/columns/batch.ts';
import type { BytesBuilder, Int64Builder, NumberBuilder } from '../../../core/columns/builders.ts';
import type { BadRecord } from '../../../core/pipeline/format.ts';

export type Fault = Omit<BadRecord, 'record'>;

export const CUT_OFF: Fault = { cause: 'the record ends too early, or was not written with this schema' };
const LONG_VARINT: Fault = { cause: 'a number is longer than 64 bits' };
export const NOT_UTF8: Fault = {
  cause: 'the text is not valid UTF-8',
  fix: 'have the producer send such values as bytes',
};

const MORE = 0x80;
const PAYLOAD = 0x7f;
/** Some values take no bytes, so their number needs a limit of its own. */
const FREE_VALUES = 4096;
const VALUES_PER_BYTE = 4;
const TOO_MANY_VALUES: Fault = { cause: 'the record claims far more values than it has bytes' };

/**
 * A position in one record. Damage throws nothing, which would make bad records costly: the first fault is kept, the
 * position jumps to the end, and every later read gives 0.
 */
export class Cursor {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  at = 0;
  end = 0;
  /** The upper 32 bits of the latest varint. */
  high = 0;
  fault: Fault | undefined = undefined;
  /** The path of the innermost field that was being read at the fault. */
  faultyField: string | undefined = undefined;
  /** Off while whole columns are checked afterwards, which is far faster. */
  checksText = true;
  private valuesLeft = 0;

  constructor(bytes: Uint8Array) {
    // A plain array, so that the hot code never sees a Buffer as well.
    this.bytes = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
    this.view = viewOf(bytes);
  }

  open(start: number, length: number): void {
    this.at = start;
    this.end = start + length;
    this.fault = undefined;
    this.faultyField = undefined;
    this.valuesLeft = FREE_VALUES + length * VALUES_PER_BYTE;
  }

  fail(fault: Fault): 0 {
    this.fault ??= fault;
    this.at = this.end;
    return 0;
  }

  /** Passes over `length` bytes, and says whether they were there. */
  skip(length: number): boolean {
    if (length < 0 || length > this.end - this.at) {
      this.fail(CUT_OFF);
      return false;
    }
    this.at += length;
    return true;
  }

  /** Counts values that may take no bytes, and says whether the record may hold them. */
  allow(count: number): boolean {
    this.valuesLeft -= count;
    if (this.valuesLeft < 0) this.fail(TOO_MANY_VALUES);
    return this.fault === undefined;
  }

  /** Returns the lower 32 bits, and leaves the rest in `high`. */
  varint(): number {
    if (this.at >= this.end) return this.fail(CUT_OFF);
    const first = this.bytes[this.at++];
    this.high = 0;
    return first < MORE ? first : this.longVarint(first & PAYLOAD);
  }

  /** Four bytes, little-endian. */
  word(): number {
    return this.skip(4) ? this.view.getInt32(this.at - 4, true) : 0;
  }

  storeZigzag(builder: Int64Builder, slot: number): void {
    const low = this.varint();
    const { high } = this;
    const sign = -(low & 1);
    builder.setWords(slot, ((low >>> 1) | (high << 31)) ^ sign, (high >>> 1) ^ sign);
  }

  storeFloat(builder: NumberBuilder<'float32'>, slot: number): void {
    if (!this.skip(4)) return;
    builder.values[slot] = this.view.getFloat32(this.at - 4, true);
    builder.validity[slot] = 1;
  }

  storeDouble(builder: NumberBuilder<'float64'>, slot: number): void {
    if (!this.skip(8)) return;
    builder.values[slot] = this.view.getFloat64(this.at - 8, true);
    builder.validity[slot] = 1;
  }

  storeBytes(builder: BytesBuilder, slot: number, length: number): void {
    const start = this.at;
    if (this.skip(length)) builder.set(slot, this.view, start, this.at);
  }

  storeText(builder: BytesBuilder, slot: number, length: number): void {
    const start = this.at;
    if (!this.skip(length)) return;
    if (this.checksText && !this.isText(start)) this.fail(NOT_UTF8);
    else builder.set(slot, this.view, start, this.at);
  }

  private isText(start: number): boolean {
    const { bytes, at: end } = this;
    // Text is mostly ASCII, and the library's check has a high cost for each call.
    while (start < end && bytes[start] < MORE) start++;
    return start === end || isUtf8(bytes.subarray(start, end));
  }

  private longVarint(low: number): number {
    const { bytes, end } = this;
    let { at } = this;
    let high = 0;
    for (let shift = 7; shift < 64; shift += 7) {
      if (at >= end) return this.fail(CUT_OFF);
      const byte = bytes[at++];
      const bits = byte & PAYLOAD;
      if (shift < 32) low |= bits << shift;
      if (shift >= 28) high |= shift === 28 ? bits >>> 4 : bits << (shift - 32);
      if (byte >= MORE) continue;
      if (shift === 63 && bits > 1) break;
      this.at = at;
      this.high = high;
      return low;
    }
    return this.fail(LONG_VARINT);
  }
}

export function unzigzag(zigzag: number): number {
  return (zigzag >>> 1) ^ -(zigzag & 1);
}
