import { viewOf, wordsOf, type BytesColumn } from './batch.ts';
import type { SortColumn } from './compare.ts';

/**
 * Fills `digits` from `start` to `end` with signed words that order those rows, given that they tie on every earlier
 * digit. 'more' asks for ties to come back at the next depth.
 */
export type Digits = (
  rows: Int32Array,
  start: number,
  end: number,
  depth: number,
  digits: Int32Array,
) => 'more' | 'last';

const WORD_BYTES = 4;
const SIGN_BIT = 1 << 31;
const GREATEST = ~SIGN_BIT;

/** A key as a series of digits, most significant first. */
export function digitsOf({ column, type, descending, nullsFirst }: SortColumn): Digits[] {
  const flip = descending ? -1 : 0;
  let sources: Digits[];
  switch (column.layout) {
    case 'boolean':
      sources = [byteDigits(column.values, flip)];
      break;
    case 'int32':
      sources = [wordDigits(column.values, 1, 0, flip)];
      break;
    case 'int64':
      sources = [
        wordDigits(wordsOf(column.values), 2, 1, flip),
        wordDigits(wordsOf(column.values), 2, 0, flip ^ SIGN_BIT),
      ];
      break;
    case 'float32':
      sources = [floatDigits(column.values, 0, flip)];
      break;
    case 'float64':
      sources = [floatDigits(column.values, 1, flip), floatDigits(column.values, 0, flip)];
      break;
    default:
      sources = [entryDigits(column as BytesColumn, type.kind === 'decimal', flip)];
  }
  const { validity } = column;
  if (!validity) return sources;
  return [byteDigits(validity, nullsFirst ? 0 : -1), ...sources.map((source) => unlessNull(validity, source))];
}

/** Nulls have been set apart by now, so a stretch is all nulls or has none. */
function unlessNull(validity: Uint8Array, source: Digits): Digits {
  return (rows, start, end, depth, digits) => {
    if (validity[rows[start]]) return source(rows, start, end, depth, digits);
    digits.fill(0, start, end);
    return 'last';
  };
}

function byteDigits(bytes: Uint8Array, flip: number): Digits {
  return (rows, start, end, _depth, digits) => {
    for (let at = start; at < end; at++) digits[at] = bytes[rows[at]] ^ flip;
    return 'last';
  };
}

function wordDigits(words: Int32Array, stride: number, word: number, flip: number): Digits {
  return (rows, start, end, _depth, digits) => {
    for (let at = start; at < end; at++) digits[at] = words[rows[at] * stride + word] ^ flip;
    return 'last';
  };
}

function floatDigits(values: Float32Array | Float64Array, word: number, flip: number): Digits {
  const words = wordsOf(values);
  const stride = values.BYTES_PER_ELEMENT / WORD_BYTES;
  const isTopWord = word === stride - 1;
  // A negative float grows as its bits shrink. Only the top word has a sign of its own.
  const negativeFlip = isTopWord ? GREATEST : -1;
  const wordFlip = isTopWord ? flip : flip ^ SIGN_BIT;
  return (rows, start, end, _depth, digits) => {
    for (let at = start; at < end; at++) {
      const row = rows[at];
      const sign = words[row * stride + stride - 1] >> 31;
      const digit = Number.isNaN(values[row]) ? GREATEST : words[row * stride + word] ^ (sign & negativeFlip);
      digits[at] = digit ^ wordFlip;
    }
    return 'last';
  };
}

/** Four bytes at a time, padded with zeros. Once every entry has ended, their lengths decide. */
function entryDigits({ codes, entries }: BytesColumn, isSigned: boolean, flip: number): Digits {
  const { offsets } = entries;
  const view = viewOf(entries.bytes);
  return (rows, start, end, depth, digits) => {
    const skipped = depth * WORD_BYTES;
    const wordFlip = isSigned && depth === 0 ? flip : flip ^ SIGN_BIT;
    const firstCode = codes[rows[start]];
    let longest = 0;
    let differing = 0;
    for (let at = start; at < end; at++) {
      const code = codes[rows[at]];
      const from = offsets[code] + skipped;
      const left = offsets[code + 1] - from;
      digits[at] = (left >= WORD_BYTES ? view.getInt32(from) : paddedWord(view, from, left)) ^ wordFlip;
      if (left > longest) longest = left;
      differing |= code ^ firstCode;
    }
    if (longest > 0 && differing !== 0) return 'more';
    for (let at = start; at < end; at++) digits[at] = (offsets[codes[rows[at]] + 1] - offsets[codes[rows[at]]]) ^ flip;
    return 'last';
  };
}

function paddedWord(view: DataView, start: number, length: number): number {
  let word = 0;
  for (let at = 0; at < length; at++) word |= view.getUint8(start + at) << (24 - at * 8);
  return word;
}
