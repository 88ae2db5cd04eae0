import { layoutOf, viewOf } from '../columns/batch.ts';
import { compareFloats } from '../columns/compare.ts';
import type { DataType } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';

const WORD_BYTES = 4;
const MAX_CODE_POINT = 0x10ffff;
const LAST_BEFORE_SURROGATES = 0xd7ff;
const FIRST_AFTER_SURROGATES = 0xe000;

/** Iceberg's single-value encoding. */
export function encodeBound(value: Scalar, type: DataType): Uint8Array {
  if (type.kind === 'decimal') return twosComplement(value as bigint);
  switch (layoutOf(type)) {
    case 'boolean':
      return Uint8Array.of(Number(value));
    case 'int32':
      return new Uint8Array(Int32Array.of(value as number).buffer);
    case 'int64':
      return new Uint8Array(BigInt64Array.of(value as bigint).buffer);
    case 'float32':
      return new Uint8Array(Float32Array.of(value as number).buffer);
    case 'float64':
      return new Uint8Array(Float64Array.of(value as number).buffer);
    default:
      return new Uint8Array(typeof value === 'string' ? Buffer.from(value) : (value as Uint8Array));
  }
}

/** Goes by length too, because a widened column keeps the 4-byte bounds of its older files. */
export function decodeBound(bytes: Uint8Array, type: DataType): Scalar {
  const view = viewOf(bytes);
  const isNarrow = bytes.length === WORD_BYTES;
  if (type.kind === 'decimal') {
    return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${Buffer.from(bytes).toString('hex')}`));
  }
  switch (layoutOf(type)) {
    case 'boolean':
      return bytes[0] !== 0;
    case 'int32':
      return view.getInt32(0, true);
    case 'int64':
      return isNarrow ? BigInt(view.getInt32(0, true)) : view.getBigInt64(0, true);
    case 'float32':
    case 'float64':
      return isNarrow ? view.getFloat32(0, true) : view.getFloat64(0, true);
    default:
      return type.kind === 'string' || type.kind === 'json' ? Buffer.from(bytes).toString() : new Uint8Array(bytes);
  }
}

/** Iceberg's order for two values of one type: text by code point, bytes unsigned, -0 below 0, NaN above all. */
export function compareScalars(a: Scalar, b: Scalar): number {
  if (typeof a === 'string') return compareText(a, b as string);
  if (a instanceof Uint8Array) return Buffer.compare(a, b as Uint8Array);
  if (typeof a === 'number') return compareFloats(a, b as number);
  return Number(a > b) - Number(a < b);
}

/** The first `length` code points of text, or bytes of binary. Other values are never cut. */
export function truncateLower<Value extends Scalar>(value: Value, length: number): Value {
  if (value instanceof Uint8Array) return value.slice(0, length) as Value;
  if (typeof value !== 'string' || value.length <= length) return value;
  const codePoints = Array.from(value.slice(0, length * 2));
  return codePoints.slice(0, length).join('') as Value;
}

/** A value that is no longer than `length` and not below `value`. Undefined if there is none. */
export function truncateUpper(value: Scalar, length: number): Scalar | undefined {
  const prefix = truncateLower(value, length);
  if (compareScalars(prefix, value) === 0) return value;
  if (typeof prefix !== 'string') {
    const raised = raiseLast([...(prefix as Uint8Array)], 0xff);
    return raised && Uint8Array.from(raised);
  }
  const codePoints = Array.from(prefix, (character) => character.codePointAt(0)!);
  const raised = raiseLast(codePoints, MAX_CODE_POINT);
  return raised && String.fromCodePoint(...raised);
}

function raiseLast(units: number[], greatest: number): number[] | undefined {
  const last = units.findLastIndex((unit) => unit < greatest);
  if (last < 0) return undefined;
  return [...units.slice(0, last), units[last] === LAST_BEFORE_SURROGATES ? FIRST_AFTER_SURROGATES : units[last] + 1];
}

/** JavaScript's own order is by UTF-16 unit, which puts emoji below U+E000. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return Math.sign((a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1));
}

/** Big-endian, in the fewest bytes. */
function twosComplement(value: bigint): Uint8Array {
  let length = 1;
  while (BigInt.asIntN(length * 8, value) !== value) length++;
  return Uint8Array.from({ length }, (_, at) => Number(BigInt.asUintN(8, value >> BigInt((length - 1 - at) * 8))));
}
