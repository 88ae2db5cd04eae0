import { TWO_TO_32, viewOf, type BytesColumn, type Column } from '../../../core/columns/batch.ts';
import { BytesBuilder, Int64Builder } from '../../../core/columns/builders.ts';
import { formatScalar } from '../../../core/columns/text.ts';
import {
  MAX_INT64_DIGITS,
  WIDE_DECIMAL_BYTES,
  type DataType,
  type PrimitiveType,
} from '../../../core/columns/types.ts';
import { setValue } from '../../../core/columns/values.ts';
import { mapValues } from './map-values.ts';
import type { Meaning, Values } from './shape.ts';

const STRING: PrimitiveType = { kind: 'string' };
export const MAX_DECIMAL_DIGITS = 38;
/** Printing a number takes more than linear time, and a scale can ask for any number of zeros. */
const MAX_DECIMAL_BYTES = 512;
const MAX_PLAIN_SCALE = 1000;
/** Up to this many bytes, a double holds a whole number exactly. */
const EXACT_BYTES = 6;

/** Bytes that hold an unscaled number. A precision past Iceberg's gets the widest column that there is. */
export function decimal(precision: number, scale: number): Meaning {
  const fallback: Meaning = {
    type: STRING,
    convert: (stored) => mapValues(stored, STRING, (bytes: Uint8Array) => decimalText(bytes, scale)),
  };
  if (scale < 0 || scale > MAX_DECIMAL_DIGITS) return fallback;
  const type = { kind: 'decimal', precision: Math.min(precision, MAX_DECIMAL_DIGITS), scale } as const;
  return { type, convert: (stored) => toDecimals(stored, type), fallback };
}

function toDecimals({ column, length }: Values, type: DataType & { kind: 'decimal' }): Column {
  const { validity, codes, entries } = column as BytesColumn;
  const { offsets, bytes } = entries;
  const builder = type.precision <= MAX_INT64_DIGITS ? new Int64Builder() : new BytesBuilder();
  const wide = viewOf(new Uint8Array(WIDE_DECIMAL_BYTES));
  const limit = 10n ** BigInt(type.precision);
  const nearLimit = Number(limit);
  builder.reserve(length);
  for (let slot = 0; slot < length; slot++) {
    if (validity?.[slot] === 0) continue;
    const end = offsets[codes[slot] + 1];
    let start = offsets[codes[slot]];
    // A `fixed` is padded with copies of the sign.
    while (end - start > 1 && bytes[start] === (bytes[start + 1] < 0x80 ? 0 : 0xff)) start++;
    if (end - start > EXACT_BYTES) {
      const value = unscaledOf(bytes.subarray(start, end));
      if (value !== undefined && value < limit && value > -limit) setValue(builder, type, slot, value);
      continue;
    }
    let value = start < end ? (bytes[start] << 24) >> 24 : 0;
    for (let at = start + 1; at < end; at++) value = value * 256 + bytes[at];
    if (Math.abs(value) >= nearLimit) continue;
    if (builder instanceof Int64Builder) builder.setNumber(slot, value);
    else builder.set(slot, signExtend(wide, value), 0, wide.byteLength);
  }
  return builder.finish(length);
}

function signExtend(wide: DataView, value: number): DataView {
  const high = Math.floor(value / TWO_TO_32);
  wide.setInt32(0, high >> 31);
  wide.setInt32(4, high >> 31);
  wide.setInt32(8, high);
  wide.setInt32(12, value - high * TWO_TO_32);
  return wide;
}

/** Big-endian two's complement. */
function unscaledOf(bytes: Uint8Array): bigint | undefined {
  if (bytes.length > MAX_DECIMAL_BYTES) return undefined;
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${Buffer.from(bytes).toString('hex')}`));
}

export function decimalText(bytes: Uint8Array, scale: number): string | undefined {
  const unscaled = unscaledOf(bytes);
  if (unscaled === undefined) return undefined;
  if (Math.abs(scale) > MAX_PLAIN_SCALE) return `${unscaled}e${-scale}`;
  if (scale < 0) return String(unscaled * 10n ** BigInt(-scale));
  return formatScalar(unscaled, { kind: 'decimal', precision: MAX_DECIMAL_DIGITS, scale });
}

/** A struct of `value` and `scale`. Each value has its own scale, so only text holds them all. */
export const VARIABLE_DECIMAL: Meaning = {
  type: STRING,
  convert: (stored) =>
    mapValues(stored, STRING, ({ value, scale }: { value: unknown; scale: unknown }) =>
      value instanceof Uint8Array && typeof scale === 'number' ? decimalText(value, scale) : undefined,
    ),
};
