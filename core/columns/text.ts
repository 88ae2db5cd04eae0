import { DAY_MS } from '../units.ts';
import { isPrimitive, type DataType } from './types.ts';
import type { Row, Scalar, Value } from './values.ts';

/** The text of a value, which `parseScalar` reads back as the same value: ISO 8601 for times, base64 for bytes. */
export function formatScalar(value: Scalar, type: DataType): string {
  switch (type.kind) {
    case 'date':
      return formatDate(Number(value));
    case 'time':
      return formatTime(BigInt(value as bigint));
    case 'timestamp':
      return `${formatTimestamp(BigInt(value as bigint))}Z`;
    case 'timestamp_ntz':
      return formatTimestamp(BigInt(value as bigint));
    case 'decimal':
      return formatDecimal(value as bigint, type.scale);
    case 'float':
      return formatFloat(value as number);
    case 'uuid':
      return Buffer.from(value as Uint8Array)
        .toString('hex')
        .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    case 'binary':
    case 'fixed':
      return Buffer.from(value as Uint8Array).toString('base64');
    default:
      return Object.is(value, -0) ? '-0' : String(value);
  }
}

/** A value for `JSON.stringify`, which then writes every digit of longs and decimals. NaN and infinities become text. */
export function toPlain(value: Value, type: DataType): unknown {
  if (value === null) return null;
  if (isPrimitive(type)) return scalarToPlain(value as Scalar, type);
  if (type.kind === 'list') return (value as Value[]).map((element) => toPlain(element, type.element.type));
  if (type.kind === 'struct') {
    return Object.fromEntries(type.fields.map(({ name, type }) => [name, toPlain((value as Row)[name] ?? null, type)]));
  }
  return Object.fromEntries(
    (value as Row[]).map((entry) => [
      isPrimitive(type.key.type)
        ? formatScalar(entry.key as Scalar, type.key.type)
        : JSON.stringify(toPlain(entry.key, type.key.type)),
      toPlain(entry.value, type.value.type),
    ]),
  );
}

function scalarToPlain(value: Scalar, type: DataType): unknown {
  switch (type.kind) {
    case 'boolean':
    case 'int':
      return value;
    case 'float':
    case 'double':
      return Number.isFinite(value) ? Number(formatScalar(value, type)) : String(value);
    case 'long':
    case 'decimal':
      return exactNumber(formatScalar(value, type));
    case 'json':
      return parseExactly(value as string);
    default:
      return formatScalar(value, type);
  }
}

/** Node has these two since version 21. TypeScript's library lacks them. */
const { rawJSON, parse: parseWithSource } = JSON as unknown as {
  rawJSON(text: string): unknown;
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
};

function exactNumber(text: string): unknown {
  return String(Number(text)) === text ? Number(text) : rawJSON(text);
}

function parseExactly(json: string): unknown {
  try {
    // A reviver costs several times as much, and is needed only where a double spells some number otherwise.
    const parsed: unknown = JSON.parse(json);
    if (JSON.stringify(parsed) === json) return parsed;
    return parseWithSource(json, (_, value, { source }) => (typeof value === 'number' ? exactNumber(source) : value));
  } catch {
    // Another engine may have written any text to the column.
    return json;
  }
}

const MICROS_PER_DAY = BigInt(DAY_MS) * 1000n;
/** The calendar repeats every 400 years, which reaches dates that `Date` cannot hold. */
const CYCLE_YEARS = 400;
const CYCLE_DAYS = 146_097;

function formatDate(days: number): string {
  const cycles = Math.floor(days / CYCLE_DAYS);
  const date = new Date((days - cycles * CYCLE_DAYS) * DAY_MS);
  const year = date.getUTCFullYear() + cycles * CYCLE_YEARS;
  const sign = year < 0 ? '-' : year > 9999 ? '+' : '';
  return sign + String(Math.abs(year)).padStart(sign ? 6 : 4, '0') + date.toISOString().slice(4, 10);
}

/** The fraction has none, three or six digits. */
function formatTime(micros: bigint): string {
  const clock = new Date(Number((micros % MICROS_PER_DAY) / 1000n)).toISOString().slice(11, 19);
  const fraction = String(micros % 1_000_000n).padStart(6, '0');
  return clock + `.${fraction}`.replace(/\.0{6}$|0{3}$/, '');
}

function formatTimestamp(micros: bigint): string {
  const timeOfDay = ((micros % MICROS_PER_DAY) + MICROS_PER_DAY) % MICROS_PER_DAY;
  return `${formatDate(Number((micros - timeOfDay) / MICROS_PER_DAY))}T${formatTime(timeOfDay)}`;
}

function formatDecimal(unscaled: bigint, scale: number): string {
  if (scale === 0) return String(unscaled);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

const MAX_FLOAT_DIGITS = 9;

/** The fewest digits that name the same float: 0.1, not 0.10000000149011612. */
function formatFloat(value: number): string {
  if (Object.is(value, -0)) return '-0';
  for (let digits = 1; digits <= MAX_FLOAT_DIGITS; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return String(value);
}
