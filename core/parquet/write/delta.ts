import type { ByteSink } from '../../columns/byte-sink.ts';
import { bitWidthOf, packBits } from './hybrid.ts';
import type { Scratch } from './scratch.ts';

const BLOCK_LENGTH = 128;
const MINIBLOCK_COUNT = 4;
const MINIBLOCK_LENGTH = BLOCK_LENGTH / MINIBLOCK_COUNT;
const WORD_BITS = 32;

/** DELTA_BINARY_PACKED, of one or more integers of `stride` words each. Differences wrap around, as the format asks. */
export function writeDeltas(scratch: Scratch, words: Int32Array, stride: number): void {
  const { page } = scratch;
  const count = words.length / stride;
  page.writeVarint(BLOCK_LENGTH);
  page.writeVarint(MINIBLOCK_COUNT);
  page.writeVarint(count);
  writeZigzag(page, words[0], stride === 2 ? words[1] : words[0] >> 31);
  const lows = scratch.ints('delta lows', BLOCK_LENGTH);
  const highs = scratch.ints('delta highs', BLOCK_LENGTH);
  for (let first = 1; first < count; first += BLOCK_LENGTH) {
    const length = Math.min(BLOCK_LENGTH, count - first);
    for (let index = 0, at = first * stride; index < length; index++, at += stride) {
      lows[index] = words[at] - words[at - stride];
      highs[index] =
        stride === 2 ? words[at + 1] - words[at - 1] - borrow(words[at], words[at - 2]) : lows[index] >> 31;
    }
    writeBlock(page, lows, highs, length);
  }
}

function writeBlock(sink: ByteSink, lows: Int32Array, highs: Int32Array, length: number): void {
  let leastLow = lows[0];
  let leastHigh = highs[0];
  for (let index = 1; index < length; index++) {
    if (highs[index] < leastHigh || (highs[index] === leastHigh && borrow(lows[index], leastLow))) {
      leastLow = lows[index];
      leastHigh = highs[index];
    }
  }
  writeZigzag(sink, leastLow, leastHigh);
  const widthsAt = sink.length;
  sink.writeInteger(0, MINIBLOCK_COUNT);
  for (let start = 0; start < length; start += MINIBLOCK_LENGTH) {
    const end = Math.min(start + MINIBLOCK_LENGTH, length);
    let lowBits = 0;
    let highBits = 0;
    for (let index = start; index < end; index++) {
      highs[index] -= leastHigh + borrow(lows[index], leastLow);
      lows[index] -= leastLow;
      highBits |= highs[index];
      lowBits |= lows[index];
    }
    const bitWidth = highBits === 0 ? bitWidthOf(lowBits) : WORD_BITS + bitWidthOf(highBits);
    sink.bytes[widthsAt + start / MINIBLOCK_LENGTH] = bitWidth;
    if (bitWidth <= WORD_BITS) packBits(sink, lows, start, end, bitWidth, (bitWidth * MINIBLOCK_LENGTH) / 8);
    else packWide(sink, lows, highs, start, end, bitWidth);
  }
}

/** For widths past one word, where a value touches up to nine bytes. */
function packWide(
  sink: ByteSink,
  lows: Int32Array,
  highs: Int32Array,
  start: number,
  end: number,
  bitWidth: number,
): void {
  const byteCount = (bitWidth * MINIBLOCK_LENGTH) / 8;
  const reach = byteCount + 8;
  sink.reserve(reach);
  const { view, length } = sink;
  sink.bytes.fill(0, length, length + reach);
  for (let index = start; index < end; index++) {
    const bit = (index - start) * bitWidth;
    const at = length + (bit >>> 3);
    const shift = bit & 7;
    view.setInt32(at, view.getUint8(at) | (lows[index] << shift), true);
    view.setInt32(at + 4, overflowOf(lows[index], shift) | (highs[index] << shift), true);
    view.setUint8(at + 8, overflowOf(highs[index], shift));
  }
  sink.length += byteCount;
}

/** The bits that a left shift pushes out. */
function overflowOf(word: number, shift: number): number {
  return (word >>> 1) >>> (WORD_BITS - 1 - shift);
}

/** 1 if subtracting these low words takes one from the high word. */
function borrow(low: number, subtracted: number): number {
  return low >>> 0 < subtracted >>> 0 ? 1 : 0;
}

function writeZigzag(sink: ByteSink, low: number, high: number): void {
  const sign = high >> 31;
  sink.writeVarint((low << 1) ^ sign, ((high << 1) | (low >>> 31)) ^ sign);
}
