import { layoutOf, TWO_TO_32, viewOf, wordsOf, type BytesColumn, type Column } from '../columns/batch.ts';
import { WIDE_DECIMAL_BYTES, type DataType } from '../columns/types.ts';

// Whole numbers below 2^53, which is nearly all of them, are exact as doubles. Working on those spares a bigint a row.

const SAFE_HIGH_WORD = 2 ** 21;
const INT_LIMIT = 2 ** 31;

/** Undefined if a value is too large to be exact. Decimals come unscaled. */
export function toNumbers(column: Column, length: number): Float64Array | undefined {
  switch (column.layout) {
    case 'float64':
      return column.values;
    case 'int64':
      return fromWords(wordsOf(column.values), column.validity, length);
    case 'bytes':
      return fromWideDecimals(column, length);
    case 'struct':
    case 'list':
      return undefined;
    default:
      return new Float64Array(column.values);
  }
}

/** Undefined if the type is exact and a value is not a whole number that both it and a double hold. */
export function fromNumbers(
  type: DataType,
  numbers: Float64Array,
  validity: Uint8Array | undefined,
): Column | undefined {
  const layout = layoutOf(type);
  if (layout === 'float64') return { layout, validity, values: numbers };
  if (layout === 'float32') return { layout, validity, values: new Float32Array(numbers) };
  if (layout === 'boolean') return { layout, validity, values: new Uint8Array(numbers) };
  const typeLimit = type.kind === 'decimal' ? 10 ** type.precision : layout === 'int32' ? INT_LIMIT : Infinity;
  if (!allBelow(Math.min(typeLimit, Number.MAX_SAFE_INTEGER), numbers, validity)) return undefined;
  if (layout === 'int32') return { layout, validity, values: new Int32Array(numbers) };
  return layout === 'int64' ? { layout, validity, values: toInt64s(numbers) } : toWideDecimals(numbers, validity);
}

function allBelow(limit: number, numbers: Float64Array, validity: Uint8Array | undefined): boolean {
  for (let row = 0; row < numbers.length; row++) {
    if (!(Math.abs(numbers[row]) < limit) && validity?.[row] !== 0) return false;
  }
  return true;
}

function fromWords(words: Int32Array, validity: Uint8Array | undefined, length: number): Float64Array | undefined {
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) {
    const high = words[row * 2 + 1];
    if (Math.abs(high) >= SAFE_HIGH_WORD && validity?.[row] !== 0) return undefined;
    numbers[row] = high * TWO_TO_32 + (words[row * 2] >>> 0);
  }
  return numbers;
}

function toInt64s(numbers: Float64Array): BigInt64Array {
  const values = new BigInt64Array(numbers.length);
  const words = wordsOf(values);
  for (let row = 0; row < numbers.length; row++) {
    const high = Math.floor(numbers[row] / TWO_TO_32);
    words[row * 2] = numbers[row] - high * TWO_TO_32;
    words[row * 2 + 1] = high;
  }
  return values;
}

function fromWideDecimals({ codes, entries, validity }: BytesColumn, length: number): Float64Array | undefined {
  const view = viewOf(entries.bytes);
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) {
    if (validity?.[row] === 0) continue;
    const at = entries.offsets[codes[row]];
    const high = view.getInt32(at + 8);
    const sign = high >> 31;
    if (view.getInt32(at) !== sign || view.getInt32(at + 4) !== sign || Math.abs(high) >= SAFE_HIGH_WORD)
      return undefined;
    numbers[row] = high * TWO_TO_32 + view.getUint32(at + 12);
  }
  return numbers;
}

function toWideDecimals(numbers: Float64Array, validity: Uint8Array | undefined): BytesColumn {
  const bytes = new Uint8Array(numbers.length * WIDE_DECIMAL_BYTES);
  const view = viewOf(bytes);
  const codes = new Int32Array(numbers.length);
  const offsets = new Int32Array(numbers.length + 1);
  for (let row = 0; row < numbers.length; row++) {
    const at = row * WIDE_DECIMAL_BYTES;
    const high = Math.floor(numbers[row] / TWO_TO_32);
    view.setInt32(at, high >> 31);
    view.setInt32(at + 4, high >> 31);
    view.setInt32(at + 8, high);
    view.setUint32(at + 12, numbers[row] - high * TWO_TO_32);
    codes[row] = row;
    offsets[row + 1] = at + WIDE_DECIMAL_BYTES;
  }
  return { layout: 'bytes', validity, codes, entries: { offsets, bytes } };
}
