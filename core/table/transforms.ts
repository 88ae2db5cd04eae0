import { TWO_TO_32, viewOf, wordsOf, type BytesColumn, type Column, type NumberColumn } from '../columns/batch.ts';
import { EntryBuilder } from '../columns/entries.ts';
import { formatType, isPrimitive, type DataType } from '../columns/types.ts';
import { columnOf, valueAt, type Scalar } from '../columns/values.ts';
import { VarveError } from '../errors.ts';
import { DAY_MS } from '../units.ts';
import { bucketColumn } from './bucket.ts';
import type { Transform } from './layout.ts';

const PLAIN_KINDS = ['identity', 'year', 'month', 'day', 'hour', 'void'] as const;
const MAX_ARGUMENT = 2 ** 31 - 1;
const MICROS_PER_HOUR = 3_600_000_000;
const MICROS_PER_DAY = 24 * MICROS_PER_HOUR;
const DAYS_PER_400_YEARS = 146_097;
const EPOCH_YEAR = 1970;
const TRUNCATED_KINDS = new Set<DataType['kind']>(['int', 'long', 'decimal', 'string', 'json', 'binary']);

/** Reads Iceberg's spelling, such as `day` or `bucket[16]`. Undefined for a transform that varve does not know. */
export function parseTransform(text: string): Transform | undefined {
  const spelling = text.toLowerCase();
  const kind = PLAIN_KINDS.find((plain) => plain === spelling);
  if (kind) return { kind };
  const match = /^(bucket|truncate)\[(\d+)\]$/.exec(spelling);
  const argument = Number(match?.[2]);
  if (!match || argument < 1 || argument > MAX_ARGUMENT) return undefined;
  return match[1] === 'bucket' ? { kind: 'bucket', count: argument } : { kind: 'truncate', width: argument };
}

export function formatTransform(transform: Transform): string {
  if (transform.kind === 'bucket') return `bucket[${transform.count}]`;
  return transform.kind === 'truncate' ? `truncate[${transform.width}]` : transform.kind;
}

export function appliesTo(transform: Transform, type: DataType): boolean {
  const isTimestamp = type.kind === 'timestamp' || type.kind === 'timestamp_ntz';
  switch (transform.kind) {
    case 'void':
      return true;
    case 'identity':
      return isPrimitive(type);
    case 'bucket':
      return isPrimitive(type) && type.kind !== 'boolean' && type.kind !== 'float' && type.kind !== 'double';
    case 'truncate':
      return TRUNCATED_KINDS.has(type.kind);
    case 'hour':
      return isTimestamp;
    default:
      return isTimestamp || type.kind === 'date';
  }
}

export function resultTypeOf({ kind }: Transform, source: DataType): DataType {
  if (kind === 'identity' || kind === 'truncate' || kind === 'void') return source;
  return { kind: kind === 'day' ? 'date' : 'int' };
}

export function transformScalar(transform: Transform, value: Scalar | null, type: DataType): Scalar | null {
  const column = transformColumn(transform, columnOf(type, [value]), type, 1);
  return valueAt(column, resultTypeOf(transform, type), 0) as Scalar | null;
}

/** Nulls stay null. */
export function transformColumn(transform: Transform, column: Column, type: DataType, length: number): Column {
  if (!appliesTo(transform, type)) {
    throw new VarveError('config', `${formatTransform(transform)} does not apply to a ${formatType(type)} column`, {
      fix: 'partition or sort by another column or transform',
    });
  }
  switch (transform.kind) {
    case 'identity':
      return column;
    case 'void':
      return { ...column, validity: new Uint8Array(length) };
    case 'bucket':
      return bucketColumn(column, type, length, transform.count);
    case 'truncate':
      return truncateColumn(column, type, length, transform.width);
    default:
      return { layout: 'int32', validity: column.validity, values: periodsOf(column as NumberColumn, transform.kind) };
  }
}

function periodsOf(column: NumberColumn, period: 'year' | 'month' | 'day' | 'hour'): Int32Array {
  const unit = period === 'hour' ? MICROS_PER_HOUR : MICROS_PER_DAY;
  const units = column.layout === 'int64' ? floorDivide(column.values, unit) : (column.values as Int32Array);
  if (period === 'hour' || period === 'day') return units;
  const periods = new Int32Array(units.length);
  for (let row = 0, months = 0; row < units.length; row++) {
    if (row === 0 || units[row] !== units[row - 1]) months = monthsSinceEpoch(units[row]);
    periods[row] = period === 'year' ? Math.floor(months / 12) : months;
  }
  return periods;
}

/** Both divisors are multiples of 2^10. Without those bits, every time within 290,000 years is exact in a double. */
function floorDivide(micros: BigInt64Array, divisor: number): Int32Array {
  const droppedBits = 10;
  const highWeight = TWO_TO_32 / 2 ** droppedBits;
  const scaledDivisor = divisor / 2 ** droppedBits;
  const words = wordsOf(micros);
  const quotients = new Int32Array(micros.length);
  for (let row = 0; row < micros.length; row++) {
    quotients[row] = Math.floor((words[row * 2 + 1] * highWeight + (words[row * 2] >>> droppedBits)) / scaledDivisor);
  }
  return quotients;
}

/** The calendar repeats every 400 years, which brings any day into the range of `Date`. */
function monthsSinceEpoch(days: number): number {
  const cycles = Math.floor(days / DAYS_PER_400_YEARS);
  const date = new Date((days - cycles * DAYS_PER_400_YEARS) * DAY_MS);
  return (cycles * 400 + date.getUTCFullYear() - EPOCH_YEAR) * 12 + date.getUTCMonth();
}

function truncateColumn(column: Column, type: DataType, length: number, width: number): Column {
  if (column.layout === 'int32') {
    return { ...column, values: column.values.map((value) => value - (((value % width) + width) % width)) };
  }
  if (column.layout === 'bytes' && type.kind !== 'decimal')
    return truncateEntries(column, width, type.kind !== 'binary');
  if (column.layout === 'int64') return { ...column, values: truncateLongs(column.values, width) };
  const bigWidth = BigInt(width);
  const truncate = (value: bigint): bigint => value - (((value % bigWidth) + bigWidth) % bigWidth);
  const values = Array.from({ length }, (_, row) => valueAt(column, type, row) as bigint | null);
  return columnOf(
    type,
    values.map((value) => (value === null ? null : truncate(value))),
  );
}

/** The remainder is found half a word at a time, which keeps every step exact in a double. */
function truncateLongs(longs: BigInt64Array, width: number): BigInt64Array {
  const halfWord = 2 ** 16;
  const modulo = (value: number): number => value - Math.floor(value / width) * width;
  const truncated = longs.slice();
  const words = wordsOf(truncated);
  for (let at = 0; at < words.length; at += 2) {
    const low = words[at] >>> 0;
    const upperRemainder = modulo(modulo(words[at + 1]) * halfWord + (low >>> 16));
    const remainder = modulo(upperRemainder * halfWord + (low % halfWord));
    words[at] = low - remainder;
    if (low < remainder) words[at + 1]--;
  }
  return truncated;
}

function truncateEntries(column: BytesColumn, width: number, isText: boolean): BytesColumn {
  const { offsets, bytes } = column.entries;
  const view = viewOf(bytes);
  const prefixes = new EntryBuilder();
  const prefixCodes = new Int32Array(offsets.length - 1);
  for (let code = 0; code < prefixCodes.length; code++) {
    let end = offsets[code];
    for (let kept = 0; kept < width && end < offsets[code + 1]; kept++) {
      end++;
      while (isText && end < offsets[code + 1] && isContinuationByte(bytes[end])) end++;
    }
    prefixCodes[code] = prefixes.intern(view, offsets[code], end);
  }
  return { ...column, codes: column.codes.map((code) => prefixCodes[code]), entries: prefixes.finish() };
}

function isContinuationByte(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}
