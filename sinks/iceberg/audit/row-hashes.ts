import {
  wordsOf,
  type ByteEntries,
  type BytesColumn,
  type Column,
  type ColumnBatch,
} from '../../../core/columns/batch.ts';
import { childrenOf, elementTypeOf, type DataType, type Field } from '../../../core/columns/types.ts';

/** A hash is two 32-bit words, made with different multipliers. Arrays hold them side by side. */
export const HASH_WORDS = 2;

const FIRST_MULTIPLIER = 0x85ebca6b;
const SECOND_MULTIPLIER = 0xc2b2ae35;
const SEED = 0x9e3779b9;
const NO_ROW = -1;

/** A 64-bit hash of each row. Batches must have the same fields for their hashes to be comparable. */
export function hashRows({ fields, columns, length }: ColumnBatch): Int32Array {
  return hashChildren(fields, columns, length);
}

/** Folds a word into the hash at `at`. Each half takes in the other, and no step loses any of the 64 bits. */
export function mix(hashes: Int32Array, at: number, word: number): void {
  let first = Math.imul(hashes[at] ^ word, FIRST_MULTIPLIER);
  first ^= first >>> 15;
  let second = Math.imul(hashes[at + 1] + first + SEED, SECOND_MULTIPLIER);
  second ^= second >>> 13;
  hashes[at] = Math.imul(first + second, FIRST_MULTIPLIER);
  hashes[at + 1] = second;
}

function mixHash(hashes: Int32Array, at: number, from: Int32Array, index: number): void {
  mix(hashes, at, from[index * HASH_WORDS]);
  mix(hashes, at, from[index * HASH_WORDS + 1]);
}

function hashChildren(fields: readonly Field[], columns: readonly Column[], length: number): Int32Array {
  const hashes = new Int32Array(length * HASH_WORDS);
  columns.forEach((column, index) => {
    const values = hashColumn(column, fields[index].type, length);
    for (let row = 0; row < length; row++) mixHash(hashes, row * HASH_WORDS, values, row);
  });
  return hashes;
}

/** A null's hash is zero, whatever lies under it. */
function hashColumn(column: Column, type: DataType, length: number): Int32Array {
  const hashes = hashValues(column, type, length);
  const { validity } = column;
  for (let row = 0; validity && row < length; row++) {
    if (validity[row] === 0) hashes.fill(0, row * HASH_WORDS, (row + 1) * HASH_WORDS);
  }
  return hashes;
}

function hashValues(column: Column, type: DataType, length: number): Int32Array {
  if (column.layout === 'struct') return hashChildren(childrenOf(type), column.children, length);
  if (column.layout === 'bytes') return hashBytes(column, length);
  const hashes = new Int32Array(length * HASH_WORDS);
  if (column.layout === 'list') {
    const { offsets } = column;
    const elementType = elementTypeOf(type as DataType & { kind: 'list' | 'map' });
    const elements = hashColumn(column.elements, elementType, offsets[length]);
    for (let row = 0; row < length; row++) {
      mix(hashes, row * HASH_WORDS, offsets[row + 1] - offsets[row]);
      for (let at = offsets[row]; at < offsets[row + 1]; at++) mixHash(hashes, row * HASH_WORDS, elements, at);
    }
  } else {
    const words = column.layout === 'boolean' ? column.values : wordsOf(column.values);
    const isWide = column.layout === 'int64' || column.layout === 'float64';
    for (let row = 0; row < length; row++) {
      if (isWide) mixHash(hashes, row * HASH_WORDS, words as Int32Array, row);
      else mix(hashes, row * HASH_WORDS, words[row]);
    }
  }
  return hashes;
}

/** An entry is hashed for the first row that has it, and later rows copy that row's hash. */
function hashBytes({ codes, entries, validity }: BytesColumn, length: number): Int32Array {
  const hashes = new Int32Array(length * HASH_WORDS);
  const firstRows = new Int32Array(entries.offsets.length - 1).fill(NO_ROW);
  for (let row = 0; row < length; row++) {
    if (validity?.[row] === 0) continue;
    const first = firstRows[codes[row]];
    if (first === NO_ROW) {
      firstRows[codes[row]] = row;
      mixEntry(hashes, row * HASH_WORDS, entries, codes[row]);
    } else {
      hashes[row * HASH_WORDS] = hashes[first * HASH_WORDS];
      hashes[row * HASH_WORDS + 1] = hashes[first * HASH_WORDS + 1];
    }
  }
  return hashes;
}

function mixEntry(hashes: Int32Array, at: number, { offsets, bytes }: ByteEntries, code: number): void {
  const end = offsets[code + 1];
  let next = offsets[code];
  mix(hashes, at, end - next);
  for (; next + 4 <= end; next += 4) {
    mix(hashes, at, bytes[next] | (bytes[next + 1] << 8) | (bytes[next + 2] << 16) | (bytes[next + 3] << 24));
  }
  for (; next < end; next++) mix(hashes, at, bytes[next]);
}
