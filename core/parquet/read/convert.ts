// From physical values to varve's layouts. The columns here have no nulls, and one entry for each row.
import { isUtf8 } from 'node:buffer';
import {
  viewOf,
  wordsOf,
  type ByteEntries,
  type BytesColumn,
  type Column,
  type NumberColumn,
} from '../../columns/batch.ts';
import { conformColumn } from '../../columns/conform.ts';
import { WIDE_DECIMAL_BYTES } from '../../columns/types.ts';
import { floorDivide } from '../../floor-divide.ts';
import { columnOfEntries, fixedEntries } from './byte-arrays.ts';
import { unreadable } from './damage.ts';

export const INT96_BYTES = 12;

const INT64_BYTES = 8;
const JULIAN_DAY_OF_1970 = 2_440_588;
const MICROS_PER_DAY = 86_400_000_000n;
const MAX_MILLIS = 2n ** 63n / 1000n;

function longs(values: BigInt64Array): NumberColumn<'int64'> {
  return { layout: 'int64', validity: undefined, values };
}

export function intsToLongs(stored: Column): Column {
  return conformColumn(stored, { kind: 'int' }, { kind: 'long' }, (stored as NumberColumn).values.length, '');
}

export function unsignedToLongs(stored: Column): Column {
  const ints = (stored as NumberColumn<'int32'>).values;
  const values = new BigInt64Array(ints.length);
  const words = wordsOf(values);
  for (let row = 0; row < ints.length; row++) words[row * 2] = ints[row];
  return longs(values);
}

export function unsignedToWideDecimals(stored: Column): Column {
  const { values } = stored as NumberColumn<'int64'>;
  const bytes = new Uint8Array(values.length * WIDE_DECIMAL_BYTES);
  const view = viewOf(bytes);
  for (let row = 0; row < values.length; row++) view.setBigInt64(row * WIDE_DECIMAL_BYTES + INT64_BYTES, values[row]);
  return columnOfEntries(fixedEntries(bytes, values.length, WIDE_DECIMAL_BYTES));
}

export function millisToMicros(stored: Column): Column {
  const millis = (stored as NumberColumn<'int64'>).values;
  const micros = new BigInt64Array(millis.length);
  for (let row = 0; row < millis.length; row++) {
    if (millis[row] > MAX_MILLIS || millis[row] < -MAX_MILLIS) {
      throw unreadable(`the timestamp ${millis[row]} ms is too far from 1970 to hold in microseconds`);
    }
    micros[row] = millis[row] * 1000n;
  }
  return longs(micros);
}

export function nanosToMicros(stored: Column): Column {
  const nanos = (stored as NumberColumn<'int64'>).values;
  const micros = new BigInt64Array(nanos.length);
  for (let row = 0; row < nanos.length; row++) micros[row] = floorToMicros(nanos[row]);
  return longs(micros);
}

function floorToMicros(nanos: bigint): bigint {
  return floorDivide(nanos, 1000n);
}

/** Nanoseconds of the day, then the Julian day. The sum wraps, which undoes Spark's own wrapping of far dates. */
export function int96ToMicros(stored: Column): Column {
  const view = viewOf((stored as BytesColumn).entries.bytes);
  const micros = new BigInt64Array(view.byteLength / INT96_BYTES);
  for (let row = 0, at = 0; row < micros.length; row++, at += INT96_BYTES) {
    const days = view.getInt32(at + INT64_BYTES, true) - JULIAN_DAY_OF_1970;
    micros[row] = BigInt(days) * MICROS_PER_DAY + floorToMicros(view.getBigInt64(at, true));
  }
  return longs(micros);
}

export function halvesToFloats(stored: Column): Column {
  const view = viewOf((stored as BytesColumn).entries.bytes);
  const values = new Float32Array(view.byteLength / 2);
  for (let row = 0; row < values.length; row++) values[row] = halfToNumber(view.getUint16(row * 2, true));
  return { layout: 'float32', validity: undefined, values };
}

/** A sign, five bits of exponent and ten of fraction. Node 22 has no `getFloat16`. */
function halfToNumber(bits: number): number {
  const sign = bits >>> 15 ? -1 : 1;
  const exponent = (bits >>> 10) & 0x1f;
  const fraction = (bits & 0x3ff) / 0x400;
  if (exponent === 0x1f) return fraction === 0 ? sign * Infinity : NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

export function bytesToWideDecimals(stored: Column): Column {
  const column = stored as BytesColumn;
  return columnOfEntries(fixedEntries(signExtend(column, WIDE_DECIMAL_BYTES), column.codes.length, WIDE_DECIMAL_BYTES));
}

export function bytesToNarrowDecimals(stored: Column): Column {
  const { buffer } = signExtend(stored as BytesColumn, INT64_BYTES);
  Buffer.from(buffer).swap64();
  return longs(new BigInt64Array(buffer));
}

/** Brings big-endian integers of any length to one width. */
function signExtend({ codes, entries: { offsets, bytes } }: BytesColumn, width: number): Uint8Array {
  const extended = new Uint8Array(codes.length * width);
  for (let row = 0; row < codes.length; row++) {
    const end = offsets[row + 1];
    const start = Math.max(offsets[row], end - width);
    const padding = start < end && bytes[start] >= 0x80 ? 0xff : 0;
    for (let cut = offsets[row]; cut < start; cut++) {
      if (bytes[cut] !== padding) throw unreadable('a decimal has more digits than its type allows');
    }
    for (let at = row * width, from = end - width; from < end; at++, from++) {
      extended[at] = from < start ? padding : bytes[from];
    }
  }
  return extended;
}

export function checkedText(stored: Column): Column {
  const { entries } = stored as BytesColumn;
  if (isUtf8(entries.bytes) && startsOnCharacters(entries)) return stored;
  throw unreadable('it holds text that is not UTF-8', 'store such values in a binary column');
}

function startsOnCharacters({ offsets, bytes }: ByteEntries): boolean {
  for (let entry = 0; offsets[entry] < bytes.length; entry++) if ((bytes[offsets[entry]] & 0xc0) === 0x80) return false;
  return true;
}
