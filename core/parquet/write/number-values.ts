import { wordsOf, type NumberColumn } from '../../columns/batch.ts';
import type { ByteSink } from '../../columns/byte-sink.ts';
import { takeNumbers } from '../../columns/take.ts';
import { Encoding, PhysicalType } from '../format.ts';
import type { Leaf } from '../schema.ts';
import type { BloomBuilder } from './bloom-builder.ts';
import { writeDeltas } from './delta.ts';
import type { Scratch } from './scratch.ts';
import type { ValueEncoder, ValueRange } from './values.ts';
import { WordDictionary } from './word-dictionary.ts';

const WORD_BYTES = 4;

/** INT32, INT64, FLOAT and DOUBLE, all handled as 32-bit words. */
export class NumberEncoder implements ValueEncoder {
  readonly dictionary: WordDictionary;
  readonly valueBytes: number;
  /** Words to a value. */
  readonly stride: number;
  words: Int32Array = new Int32Array(0);
  private readonly leaf: Leaf;
  private readonly scratch: Scratch;

  constructor(leaf: Leaf, scratch: Scratch) {
    this.leaf = leaf;
    this.scratch = scratch;
    this.stride = leaf.physicalType === PhysicalType.INT64 || leaf.physicalType === PhysicalType.DOUBLE ? 2 : 1;
    this.valueBytes = this.stride * WORD_BYTES;
    this.dictionary = new WordDictionary(this);
  }

  load({ values }: NumberColumn<'int32' | 'int64' | 'float32' | 'float64'>, slots: Int32Array): void {
    const { buffer } = (this.words = this.scratch.ints('values', slots.length * this.stride));
    if (values.BYTES_PER_ELEMENT > this.valueBytes) takeLowWords(wordsOf(values), slots, this.words);
    else
      takeNumbers(
        values,
        slots,
        new (values.constructor as typeof Int32Array)(buffer, 0, slots.length) as typeof values,
      );
  }

  write(isModern: boolean): number {
    const { words, scratch } = this;
    const { physicalType } = this.leaf;
    if (!isModern) {
      scratch.page.write(words);
      return Encoding.PLAIN;
    }
    if (physicalType === PhysicalType.FLOAT || physicalType === PhysicalType.DOUBLE) {
      splitByteStreams(scratch.page, words, this.stride);
      return Encoding.BYTE_STREAM_SPLIT;
    }
    writeDeltas(scratch, words, this.stride);
    return Encoding.DELTA_BINARY_PACKED;
  }

  hashInto(bloom: BloomBuilder): void {
    bloom.addPacked(this.words, this.valueBytes);
  }

  range(): ValueRange {
    const { buffer, length } = this.words;
    switch (this.leaf.physicalType) {
      case PhysicalType.DOUBLE:
        return floatRange(new Float64Array(buffer, 0, length / 2));
      case PhysicalType.FLOAT:
        return floatRange(new Float32Array(buffer, 0, length));
      case PhysicalType.INT64:
        return longRange(this.words);
      default: {
        const { min, max } = intRange(this.words);
        return this.leaf.type.kind === 'decimal' ? { min: BigInt(min), max: BigInt(max) } : { min, max };
      }
    }
  }
}

/** Short decimals are held in two words, and stored in one. */
function takeLowWords(pairs: Int32Array, slots: Int32Array, words: Int32Array): void {
  for (let index = 0; index < slots.length; index++) words[index] = pairs[slots[index] * 2];
}

function splitByteStreams(sink: ByteSink, words: Int32Array, stride: number): void {
  sink.reserve(words.byteLength);
  const { bytes } = sink;
  let at = sink.length;
  for (let stream = 0; stream < stride * WORD_BYTES; stream++) {
    const shift = (stream % WORD_BYTES) * 8;
    for (let word = Math.floor(stream / WORD_BYTES); word < words.length; word += stride)
      bytes[at++] = words[word] >>> shift;
  }
  sink.length = at;
}

function intRange(values: Int32Array): { min: number; max: number } {
  let min = values[0];
  let max = min;
  for (let index = 1; index < values.length; index++) {
    if (values[index] < min) min = values[index];
    if (values[index] > max) max = values[index];
  }
  return { min, max };
}

function longRange(words: Int32Array): ValueRange {
  let minAt = 0;
  let maxAt = 0;
  for (let at = 2; at < words.length; at += 2) {
    if (isBelow(words, at, minAt)) minAt = at;
    else if (isBelow(words, maxAt, at)) maxAt = at;
  }
  const longs = new BigInt64Array(words.buffer, 0, words.length / 2);
  return { min: longs[minAt / 2], max: longs[maxAt / 2] };
}

function isBelow(words: Int32Array, a: number, b: number): boolean {
  return words[a + 1] === words[b + 1] ? words[a] >>> 0 < words[b] >>> 0 : words[a + 1] < words[b + 1];
}

/** Parquet wants NaN left out, and a bound of zero to cover both zeros. */
function floatRange(values: Float32Array | Float64Array): ValueRange {
  let min = Infinity;
  let max = -Infinity;
  let nanCount = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value >= min && value <= max) continue;
    if (value < min) min = value;
    if (value > max) max = value;
    if (Number.isNaN(value)) nanCount++;
  }
  return nanCount === values.length ? { nanCount } : { min: min === 0 ? -0 : min, max: max === 0 ? 0 : max, nanCount };
}
