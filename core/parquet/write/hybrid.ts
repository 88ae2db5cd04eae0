import type { ByteSink } from '../../columns/byte-sink.ts';

const GROUP_LENGTH = 8;
const WORD_BYTES = 4;
const WORD_BITS = 32;
/** A shorter run saves less than the two headers that it costs. */
const MIN_RUN_BITS = 48;

export function bitWidthOf(greatest: number): number {
  return WORD_BITS - Math.clz32(greatest);
}

/** Parquet's mix of runs and bit-packed groups, for levels and dictionary indexes. */
export function writeHybrid(sink: ByteSink, values: Int32Array, bitWidth: number): void {
  const minRun = Math.max(GROUP_LENGTH, Math.ceil(MIN_RUN_BITS / Math.max(bitWidth, 1)));
  for (let at = 0; at < values.length;) {
    const runStart = findRun(values, at, minRun);
    writeGroups(sink, values, at, runStart, bitWidth);
    at = runEnd(values, runStart);
    if (at > runStart) writeRun(sink, values[runStart], at - runStart, bitWidth);
  }
}

/** Only whole groups can be packed, so a run may start only where a group ends. */
function findRun(values: Int32Array, start: number, minRun: number): number {
  const { length } = values;
  for (let at = start; at < length; at += GROUP_LENGTH) {
    const last = Math.min(at + minRun, length) - 1;
    const mayBeRun = ((values[at] ^ values[last]) | (values[at] ^ values[(at + last) >> 1])) === 0;
    if (mayBeRun && runEnd(values, at, last + 1) > last) return at;
  }
  return length;
}

function runEnd(values: Int32Array, start: number, limit = values.length): number {
  let end = start;
  while (end < limit && values[end] === values[start]) end++;
  return end;
}

export function writeRun(sink: ByteSink, value: number, count: number, bitWidth: number): void {
  sink.writeVarint(count << 1);
  sink.writeInteger(value, Math.ceil(bitWidth / 8));
}

function writeGroups(sink: ByteSink, values: Int32Array, start: number, end: number, bitWidth: number): void {
  if (start === end) return;
  const groupCount = Math.ceil((end - start) / GROUP_LENGTH);
  sink.writeVarint((groupCount << 1) | 1);
  packBits(sink, values, start, end, bitWidth, groupCount * bitWidth);
}

/** Lowest bit first, padded with zeros to `byteCount`. */
export function packBits(
  sink: ByteSink,
  values: Int32Array,
  start: number,
  end: number,
  bitWidth: number,
  byteCount: number,
): void {
  sink.reserve(byteCount + WORD_BYTES);
  const { view, length } = sink;
  let word = packWholeWords(view, length, values, start, end, bitWidth);
  sink.length += byteCount;
  const packedBytes = Math.floor(((end - start) * bitWidth) / WORD_BITS) * WORD_BYTES;
  for (let at = length + packedBytes; at < sink.length; at += WORD_BYTES, word = 0) view.setInt32(at, word, true);
}

/** Returns the bits that are left over. It ends with its loop, or V8 would keep throwing its compiled code away. */
function packWholeWords(
  view: DataView,
  at: number,
  values: Int32Array,
  start: number,
  end: number,
  bitWidth: number,
): number {
  let word = 0;
  let usedBits = 0;
  for (let index = start; index < end; index++) {
    const value = values[index];
    word |= value << usedBits;
    usedBits += bitWidth;
    if (usedBits >= WORD_BITS) {
      view.setInt32(at, word, true);
      at += WORD_BYTES;
      usedBits -= WORD_BITS;
      // In two steps, because a shift by 32 would shift by nothing.
      word = (value >>> 1) >> (bitWidth - usedBits - 1);
    }
  }
  return word;
}
