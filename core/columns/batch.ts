import { MAX_INT64_DIGITS, type DataType, type Field } from './types.ts';

/** Rows held as columns. Never changed once made, so batches share arrays freely. */
export interface ColumnBatch {
  fields: readonly Field[];
  columns: readonly Column[];
  length: number;
  /** For each row, the index of the record in its `RawBatch`. Present from the format up to the sink. */
  origins?: Int32Array;
}

export type Column = NumberColumn | BytesColumn | StructColumn | ListColumn;

interface Nullable {
  /** One byte a row: 1 for a value, 0 for null. Undefined when no row is null. What lies under a null means nothing. */
  validity: Uint8Array | undefined;
}

export interface NumberArrays {
  boolean: Uint8Array;
  /** int, and date as days since 1970. */
  int32: Int32Array;
  /** long; time and timestamps as microseconds; narrow decimals unscaled. Hot loops go through `wordsOf`. */
  int64: BigInt64Array;
  float32: Float32Array;
  float64: Float64Array;
}

export type NumberLayout = keyof NumberArrays;

export type NumberColumn<Layout extends NumberLayout = NumberLayout> = {
  [L in Layout]: Nullable & { layout: L; values: NumberArrays[L] };
}[Layout];

/** Entry `i` is `bytes[offsets[i] .. offsets[i + 1])`. Entries may repeat, and may be used by no row. */
export interface ByteEntries {
  offsets: Int32Array;
  bytes: Uint8Array;
  /** A hint that the batches to come will share these entries, as those of a Parquet chunk do. */
  isDictionary?: boolean;
  shared?: SharedEntries;
}

/** Entries that only grow, and that their owner keeps in memory. A code into any version holds for the latest. */
export interface SharedEntries {
  readonly latest: ByteEntries;
}

/**
 * string and json (valid UTF-8), binary, uuid, fixed and wide decimals. Rows point at entries, so a repeated value is
 * held once, and sorting or filtering moves only codes.
 */
export interface BytesColumn extends Nullable {
  layout: 'bytes';
  codes: Int32Array;
  entries: ByteEntries;
}

/** Children are as long as their parent, and are null wherever it is null, even the required ones. */
export interface StructColumn extends Nullable {
  layout: 'struct';
  children: readonly Column[];
}

/** Row `i` is `elements[offsets[i] .. offsets[i + 1])`. Offsets start at 0, and a null row spans nothing. */
export interface ListColumn extends Nullable {
  layout: 'list';
  offsets: Int32Array;
  elements: Column;
}

export const NUMBER_ARRAYS = {
  boolean: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
} as const;

export function layoutOf(type: DataType): Column['layout'] {
  switch (type.kind) {
    case 'boolean':
      return 'boolean';
    case 'int':
    case 'date':
      return 'int32';
    case 'long':
    case 'time':
    case 'timestamp':
    case 'timestamp_ntz':
      return 'int64';
    case 'float':
      return 'float32';
    case 'double':
      return 'float64';
    case 'decimal':
      return type.precision <= MAX_INT64_DIGITS ? 'int64' : 'bytes';
    case 'struct':
      return 'struct';
    case 'list':
    case 'map':
      return 'list';
    default:
      return 'bytes';
  }
}

export const TWO_TO_32 = 2 ** 32;

/** The same memory as 32-bit words, low word first, which spares a bigint for each value. */
export function wordsOf(values: BigInt64Array | Float64Array | Float32Array | Int32Array): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.byteLength / Int32Array.BYTES_PER_ELEMENT);
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function entryAt({ offsets, bytes }: ByteEntries, code: number): Uint8Array {
  return bytes.subarray(offsets[code], offsets[code + 1]);
}

export function isNullAt(column: Column, row: number): boolean {
  return column.validity !== undefined && column.validity[row] === 0;
}

/** The memory that a batch keeps alive, if it shares none. */
export function batchBytes(batch: ColumnBatch): number {
  return batch.columns.reduce((sum, column) => sum + columnBytes(column), 0);
}

export function columnBytes(column: Column): number {
  const validityBytes = column.validity?.byteLength ?? 0;
  switch (column.layout) {
    case 'bytes':
      return validityBytes + column.codes.byteLength + column.entries.offsets.byteLength + column.entries.bytes.length;
    case 'struct':
      return column.children.reduce((sum, child) => sum + columnBytes(child), validityBytes);
    case 'list':
      return validityBytes + column.offsets.byteLength + columnBytes(column.elements);
    default:
      return validityBytes + column.values.byteLength;
  }
}
