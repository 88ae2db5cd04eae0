import { viewOf, wordsOf, type Column, type NumberColumn } from '../columns/batch.ts';
import type { DataType } from '../columns/types.ts';

const WORD_BYTES = 4;
const LONG_BYTES = 8;
const NON_NEGATIVE = 0x7fffffff;

/** Iceberg's bucket transform: 32-bit Murmur3 of each value, as the specification lays it out in bytes. */
export function bucketColumn(column: Column, type: DataType, length: number, count: number): NumberColumn<'int32'> {
  const { validity } = column;
  const hashAt = hasherOf(column, type.kind === 'decimal');
  const values = new Int32Array(length);
  for (let row = 0; row < length; row++) {
    if (!validity || validity[row]) values[row] = (hashAt(row) & NON_NEGATIVE) % count;
  }
  return { layout: 'int32', validity, values };
}

function hasherOf(column: Column, isDecimal: boolean): (row: number) => number {
  if (column.layout === 'bytes') {
    const { codes, entries } = column;
    const view = viewOf(entries.bytes);
    const hash = isDecimal ? hashDecimal : hashBytes;
    return (row) => hash(view, entries.offsets[codes[row]], entries.offsets[codes[row] + 1]);
  }
  const words = wordsOf((column as NumberColumn<'int32' | 'int64'>).values);
  // An int hashes as a long, so that widening a column moves no row.
  if (column.layout === 'int32') return (row) => hashLong(words[row], words[row] >> 31);
  if (!isDecimal) return (row) => hashLong(words[row * 2], words[row * 2 + 1]);
  const bigEndian = new DataView(new ArrayBuffer(LONG_BYTES));
  return (row) => {
    bigEndian.setInt32(0, words[row * 2 + 1]);
    bigEndian.setInt32(WORD_BYTES, words[row * 2]);
    return hashDecimal(bigEndian, 0, LONG_BYTES);
  };
}

/** Leading bytes that only repeat the sign do not count. */
function hashDecimal(view: DataView, start: number, end: number): number {
  while (start + 1 < end && view.getInt8(start) === view.getInt8(start + 1) >> 7) start++;
  return hashBytes(view, start, end);
}

function hashLong(low: number, high: number): number {
  return finish(absorb(absorb(0, low), high), LONG_BYTES);
}

function hashBytes(view: DataView, start: number, end: number): number {
  let hash = 0;
  let at = start;
  for (; at + WORD_BYTES <= end; at += WORD_BYTES) hash = absorb(hash, view.getInt32(at, true));
  let tail = 0;
  for (let last = end - 1; last >= at; last--) tail = (tail << 8) | view.getUint8(last);
  return finish(hash ^ scramble(tail), end - start);
}

// The constants below are Murmur3's own.

function scramble(word: number): number {
  return Math.imul(rotateLeft(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
}

function absorb(hash: number, word: number): number {
  return (Math.imul(rotateLeft(hash ^ scramble(word), 13), 5) + 0xe6546b64) | 0;
}

function finish(hash: number, length: number): number {
  hash ^= length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

function rotateLeft(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}
