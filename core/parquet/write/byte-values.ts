import { viewOf, type ByteEntries, type BytesColumn } from '../../columns/batch.ts';
import type { ByteSink } from '../../columns/byte-sink.ts';
import { compareBytes } from '../../columns/compare.ts';
import { copyBytes } from '../../columns/copy.ts';
import { EntryBuilder } from '../../columns/entries.ts';
import { rowsUpTo } from '../../columns/sort.ts';
import { takeNumbers } from '../../columns/take.ts';
import type { PrimitiveType } from '../../columns/types.ts';
import { decodeBound } from '../../table/bounds.ts';
import { MiB } from '../../units.ts';
import { Encoding } from '../format.ts';
import type { Leaf } from '../schema.ts';
import type { BloomBuilder } from './bloom-builder.ts';
import { writeDeltas } from './delta.ts';
import type { Scratch } from './scratch.ts';
import type { Dictionary, ValueEncoder, ValueRange } from './values.ts';

export const LENGTH_BYTES = 4;
const MAX_KNOWN_BITS = 15;
const CACHED_BYTES = MiB;
const HEAD_BYTES = 4;
const NO_HEAD = -1;
const NO_ENTRIES: ByteEntries = { offsets: new Int32Array(1), bytes: new Uint8Array(0) };

/** BYTE_ARRAY and FIXED_LEN_BYTE_ARRAY. Like parquet-java's, the fixed kind gets no dictionary, as few readers meet one. */
export class BytesEncoder implements ValueEncoder {
  readonly dictionary: BytesDictionary | undefined;
  readonly valueBytes: number | undefined;
  entries = NO_ENTRIES;
  codes: Int32Array = new Int32Array(0);
  private readonly type: PrimitiveType;
  private readonly scratch: Scratch;

  constructor({ type, fixedBytes }: Leaf, scratch: Scratch) {
    this.type = type;
    this.scratch = scratch;
    this.valueBytes = fixedBytes;
    this.dictionary = fixedBytes === undefined ? new BytesDictionary(this) : undefined;
  }

  load(column: BytesColumn, slots: Int32Array): void {
    this.codes = this.scratch.ints('values', slots.length);
    takeNumbers(column.codes, slots, this.codes);
    this.entries = column.entries;
    if (column.entries.bytes.length > CACHED_BYTES)
      this.scratch.ints('touched', 1)[0] = touch(this.entries, this.codes);
  }

  write(isModern: boolean): number {
    const { scratch, entries, codes, valueBytes } = this;
    if (valueBytes !== undefined) {
      writeTails(scratch.page, entries, codes, valueBytes);
      return Encoding.PLAIN;
    }
    if (isModern) {
      const lengths = scratch.ints('lengths', codes.length);
      for (let index = 0; index < codes.length; index++) {
        lengths[index] = entries.offsets[codes[index] + 1] - entries.offsets[codes[index]];
      }
      writeDeltas(scratch, lengths, 1);
    }
    writeEntries(scratch.page, entries, codes, !isModern);
    return isModern ? Encoding.DELTA_LENGTH_BYTE_ARRAY : Encoding.PLAIN;
  }

  range(indexes: Int32Array | undefined): ValueRange {
    const dictionary = indexes && this.dictionary;
    const { offsets, bytes } = dictionary ? dictionary.entries : this.entries;
    const codes = dictionary ? distinctOf(indexes, dictionary.count, this.scratch) : this.codes;
    return entryRange(offsets, bytes, codes, this.type);
  }

  hashInto(bloom: BloomBuilder): void {
    bloom.addEntries(this.entries, this.codes, this.valueBytes);
  }

  unload(): void {
    this.entries = NO_ENTRIES;
  }
}

class BytesDictionary implements Dictionary {
  entries = new EntryBuilder();
  private readonly loaded: BytesEncoder;
  /** Pairs of a code in `knownSource` and its index here, by the code's low bits. It spares hashing a repeat. */
  private known = new Int32Array(0);
  private knownSource: WeakRef<object> | undefined;

  constructor(loaded: BytesEncoder) {
    this.loaded = loaded;
  }

  get count(): number {
    return this.entries.count;
  }

  get sizeBytes(): number {
    return this.entries.byteLength + this.count * LENGTH_BYTES;
  }

  get heldBytes(): number {
    // The hash table is about twice the size of the offsets for each of its two words.
    return this.entries.bytes.length + this.entries.offsets.byteLength * 5 + this.known.byteLength;
  }

  index(indexes: Int32Array, maxBytes: number): number | undefined {
    const { codes, entries: source } = this.loaded;
    const { offsets } = source;
    const view = viewOf(source.bytes);
    const known = this.knownFor(source, codes.length);
    const mask = known.length - 1;
    let plainBytes = codes.length * LENGTH_BYTES;
    for (let value = 0; value < codes.length; value++) {
      const code = codes[value];
      const pair = (code << 1) & mask;
      if (known[pair] !== code) {
        known[pair] = code;
        known[pair + 1] = this.entries.intern(view, offsets[code], offsets[code + 1]);
        if (this.sizeBytes > maxBytes) return undefined;
      }
      indexes[value] = known[pair + 1];
      plainBytes += offsets[code + 1] - offsets[code];
    }
    return plainBytes;
  }

  truncate(count: number): void {
    if (count === this.count) return;
    const { offsets, bytes } = this.entries;
    const view = viewOf(bytes);
    this.entries = new EntryBuilder();
    for (let index = 0; index < count; index++) this.entries.intern(view, offsets[index], offsets[index + 1]);
    this.known = new Int32Array(0);
    this.knownSource = undefined;
  }

  write(sink: ByteSink, first: number): void {
    const indexes = new Int32Array(this.count - first).map((_, at) => first + at);
    const { offsets, bytes } = this.entries;
    writeEntries(sink, { offsets, bytes }, indexes, true);
  }

  hashInto(bloom: BloomBuilder): void {
    bloom.addEntries(this.entries, rowsUpTo(this.count));
  }

  private knownFor(source: ByteEntries, valueCount: number): Int32Array {
    const owner = source.shared ?? source;
    const likelyCodes = source.shared ? source.offsets.length : Math.min(source.offsets.length, valueCount * 4);
    const bits = Math.min(32 - Math.clz32(likelyCodes), MAX_KNOWN_BITS);
    if (owner === this.knownSource?.deref() && this.known.length >= 2 << bits) return this.known;
    if (this.known.length < 2 << bits) this.known = new Int32Array(2 << bits);
    this.knownSource = new WeakRef(owner);
    return this.known.fill(-1);
  }
}

/**
 * Sorted rows lie all over memory. The processor waits for many of them at once in a loop this short, but for each in
 * turn in the loops that follow. The result must be kept, or the compiler would drop the reads.
 */
function touch({ offsets, bytes }: ByteEntries, codes: Int32Array): number {
  const last = bytes.length - 1;
  let bits = 0;
  for (let index = 0; index < codes.length; index++) bits |= bytes[Math.min(offsets[codes[index]], last)];
  return bits;
}

function writeEntries(sink: ByteSink, { offsets, bytes }: ByteEntries, codes: Int32Array, withLengths: boolean): void {
  const prefixBytes = withLengths ? LENGTH_BYTES : 0;
  const source = viewOf(bytes);
  for (let index = 0; index < codes.length; index++) {
    const start = offsets[codes[index]];
    const end = offsets[codes[index] + 1];
    sink.reserve(LENGTH_BYTES + end - start);
    sink.view.setInt32(sink.length, end - start, true);
    sink.length = copyBytes(source, start, end, sink.view, sink.length + prefixBytes);
  }
}

/** A wide decimal is held in more bytes than its precision needs. Other fixed values are copied whole. */
function writeTails(sink: ByteSink, { offsets, bytes }: ByteEntries, codes: Int32Array, width: number): void {
  const source = viewOf(bytes);
  sink.reserve(codes.length * width);
  for (let index = 0; index < codes.length; index++) {
    const end = offsets[codes[index] + 1];
    sink.length = copyBytes(source, end - width, end, sink.view, sink.length);
  }
}

function distinctOf(indexes: Int32Array, count: number, scratch: Scratch): Int32Array {
  const used = scratch.ints('used', count).fill(0);
  markAll(used, indexes);
  return used.subarray(0, listMarked(used));
}

function markAll(marks: Int32Array, indexes: Int32Array): void {
  for (let value = 0; value < indexes.length; value++) marks[indexes[value]] = 1;
}

/** Overwrites the marks with the indexes that were marked, and returns their count. */
function listMarked(marks: Int32Array): number {
  let count = 0;
  for (let index = 0; index < marks.length; index++) {
    const mark = marks[index];
    marks[count] = index;
    count += mark;
  }
  return count;
}

function entryRange(offsets: Int32Array, bytes: Uint8Array, codes: Int32Array, type: PrimitiveType): ValueRange {
  const extremes = Int32Array.of(codes[0], codes[0]);
  findExtremes(viewOf(bytes), offsets, codes, type.kind === 'decimal', extremes);
  const [min, max] = Array.from(extremes, (code) =>
    decodeBound(bytes.subarray(offsets[code], offsets[code + 1]), type),
  );
  return { min, max };
}

/** Updates the codes of the least and the greatest entry. */
function findExtremes(
  view: DataView,
  offsets: Int32Array,
  codes: Int32Array,
  isSigned: boolean,
  extremes: Int32Array,
): void {
  let leastHead = headOf(view, offsets, extremes[0]);
  let greatestHead = leastHead;
  for (let index = 1; index < codes.length; index++) {
    const code = codes[index];
    const head = headOf(view, offsets, code);
    if (head > leastHead && head < greatestHead && leastHead !== NO_HEAD && !isSigned) continue;
    if (compareEntries(view, offsets, code, extremes[0], isSigned) < 0) {
      extremes[0] = code;
      leastHead = head;
    } else if (compareEntries(view, offsets, code, extremes[1], isSigned) > 0) {
      extremes[1] = code;
      greatestHead = head;
    }
  }
}

/** Most of the first four bytes, which mostly settle a comparison. */
function headOf(view: DataView, offsets: Int32Array, code: number): number {
  return offsets[code + 1] - offsets[code] < HEAD_BYTES ? NO_HEAD : view.getUint32(offsets[code]) >>> 1;
}

function compareEntries(view: DataView, offsets: Int32Array, a: number, b: number, isSigned: boolean): number {
  const signOrder = isSigned ? view.getInt8(offsets[a]) - view.getInt8(offsets[b]) : 0;
  return signOrder || compareBytes(view, offsets[a], offsets[a + 1], view, offsets[b], offsets[b + 1]);
}
