import { isUtf8 } from 'node:buffer';
import { isNullAt, type Column } from '../../../core/columns/batch.ts';
import { builderFor } from '../../../core/columns/builders.ts';
import { conformColumn } from '../../../core/columns/conform.ts';
import { formatScalar } from '../../../core/columns/text.ts';
import { formatType, isPrimitive, widensTo, type DataType, type PrimitiveType } from '../../../core/columns/types.ts';
import { setValue, valueAt, type Scalar } from '../../../core/columns/values.ts';
import { jsonColumn, jsonWriter } from './json-text.ts';
import { lostSlots, mapValues } from './map-values.ts';
import { countedTime, DATE, JSON_TEXT, spelled } from './meanings.ts';
import type { Values } from './shape.ts';
import { naturalType, partsOf, type Written } from './writer-field.ts';

const STRING: DataType = { kind: 'string' };
const NUMBER_KINDS = new Set(['int', 'long', 'float', 'double', 'decimal']);

/**
 * The values as another type, with null for each that would change on the way. Undefined when none can convert.
 * Numbers, text and times turn into each other only for a type that the user declared.
 */
export function convert(written: Written, to: PrimitiveType, isDeclared: boolean): Column | undefined {
  const { field, length } = written;
  const { meaning } = field;
  if (to.kind === 'json') return toJson(written, isDeclared);
  if (field.isUnion) {
    return coalesce(
      partsOf(written).map((branch) => convert(branch, to, isDeclared)),
      to,
      length,
    );
  }
  // Declaring the stored type asks for the value as it was sent, such as the number of an enum.
  const wantsStored = isDeclared && !meaning?.isExclusive && isStoredAs(written.type, to);
  // Tables store JSON as a string, and that is all that another pipeline sees of such a column.
  if (to.kind === 'string' && !wantsStored && naturalType(field).kind === 'json') return toJson(written, isDeclared);
  if (meaning === undefined || wantsStored) return convertValues(written, to, isDeclared);
  const first = convertValues({ type: meaning.type, column: meaning.convert(written), length }, to, isDeclared);
  // A fallback is text, which only these types take without rounding.
  const fallback = to.kind === 'string' || to.kind === 'decimal' ? meaning.fallback : undefined;
  if (!fallback || !isDeclared || (first && lostSlots(written, first).length === 0)) return first;
  const second = convertValues({ type: fallback.type, column: fallback.convert(written), length }, to, isDeclared);
  return coalesce([first, second], to, length);
}

function isStoredAs(stored: DataType, to: DataType): boolean {
  const widens = (stored.kind === 'int' && to.kind === 'long') || (stored.kind === 'fixed' && to.kind === 'binary');
  return widens || stored.kind === to.kind;
}

function toJson(written: Written, isDeclared: boolean): Column {
  const { field, column, length } = written;
  if (written.type.kind === 'json' && !field.meaning) return column;
  const isText = written.type.kind === 'string' && (isDeclared || naturalType(field).kind === 'json');
  if (isText) return JSON_TEXT.convert(written);
  return jsonColumn(column, length, jsonWriter(written));
}

function convertValues(from: Values, to: PrimitiveType, isDeclared: boolean): Column | undefined {
  const { type, column, length } = from;
  if (!isPrimitive(type)) return undefined;
  if (isSame(type, to) || (type.kind === 'fixed' && to.kind === 'binary')) return column;
  if (widensTo(type, to)) return conformColumn(column, type, to, length, '');
  if (NUMBER_KINDS.has(type.kind) && NUMBER_KINDS.has(to.kind)) return convertNumbers(from, to);
  return isDeclared ? convertAsDeclared(from, to) : undefined;
}

function isSame(from: DataType, to: DataType): boolean {
  return from.kind === to.kind && (from.kind.startsWith('timestamp') || formatType(from) === formatType(to));
}

function convertAsDeclared(from: Values, to: PrimitiveType): Column | undefined {
  const { type, column } = from;
  const isBytes = type.kind === 'binary' || type.kind === 'fixed' || type.kind === 'uuid';
  if (to.kind === 'binary') return isBytes || type.kind === 'string' || type.kind === 'json' ? column : undefined;
  if (type.kind === 'string') return spelled(to).convert(from);
  switch (to.kind) {
    case 'string':
      if (type.kind !== 'binary' && type.kind !== 'fixed') return asText(from);
      return mapValues(from, to, (bytes: Uint8Array) => (isUtf8(bytes) ? bytes : undefined));
    case 'uuid':
    case 'fixed': {
      const size = to.kind === 'fixed' ? to.length : 16;
      return isBytes
        ? mapValues(from, to, (bytes: Uint8Array) => (bytes.length === size ? bytes : undefined))
        : undefined;
    }
    case 'timestamp':
    case 'timestamp_ntz':
      if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') return column;
      if (!to.unit || !NUMBER_KINDS.has(type.kind)) return undefined;
      return type.kind === 'int' || type.kind === 'long'
        ? countedTime(to.kind, to.unit).convert(from)
        : viaText(from, to);
    case 'date':
      return type.kind === 'int' ? DATE.convert(from) : undefined;
    default:
      return undefined;
  }
}

function convertNumbers(from: Values, to: PrimitiveType): Column {
  const { kind } = from.type;
  if (to.kind === 'float' || to.kind === 'double') {
    const round = to.kind === 'float' ? Math.fround : Number;
    if (kind === 'decimal') return mapValues(from, to, (value: bigint) => nearestIfSame(value, from.type, to, round));
    return mapValues(from, to, (value: number | bigint) => {
      const rounded = round(Number(value));
      const isExact = typeof value === 'bigint' ? BigInt(rounded) === value : Object.is(rounded, value);
      return isExact ? rounded : undefined;
    });
  }
  if (to.kind === 'int' && kind === 'long') {
    return mapValues(from, to, (value: bigint) => (BigInt.asIntN(32, value) === value ? Number(value) : undefined));
  }
  if (to.kind === 'long' && (kind === 'float' || kind === 'double')) {
    const fits = (value: number): boolean => Number.isInteger(value) && value >= -(2 ** 63) && value < 2 ** 63;
    return mapValues(from, to, (value: number) => (fits(value) ? BigInt(value) : undefined));
  }
  return viaText(from, to);
}

/** 19.99 is no double, but the nearest one prints as 19.99, so nothing is lost. */
function nearestIfSame(
  value: bigint,
  type: DataType,
  to: DataType,
  round: (value: number) => number,
): number | undefined {
  const text = formatScalar(value, type);
  const nearest = round(Number(text));
  return significantDigits(formatScalar(nearest, to)) === significantDigits(text) ? nearest : undefined;
}

function significantDigits(numeral: string): string {
  return numeral.replace(/e.*|[-.]/g, '').replace(/^0+|0+$/g, '');
}

function asText(from: Values): Column {
  return mapValues(from, STRING, (value: Scalar) => formatScalar(value, from.type));
}

function viaText(from: Values, to: PrimitiveType): Column {
  return spelled(to).convert({ type: STRING, column: asText(from), length: from.length });
}

/** For each slot, the first value that is not null. */
function coalesce(candidates: readonly (Column | undefined)[], type: DataType, length: number): Column | undefined {
  const columns = candidates.filter((column) => column !== undefined);
  if (columns.length <= 1) return columns[0];
  const builder = builderFor(type);
  builder.reserve(length);
  for (let slot = 0; slot < length; slot++) {
    const column = columns.find((candidate) => !isNullAt(candidate, slot));
    if (column) setValue(builder, type, slot, valueAt(column, type, slot));
  }
  return builder.finish(length);
}
