import type { DataType, Field, PrimitiveType, TimeUnit } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { chooseFrom } from './suggest.ts';

export type FieldType = Pick<Field, 'type' | 'required'>;

export const MAX_TYPE_DEPTH = 32;
const MAX_DECIMAL_DIGITS = 38;
const MAX_FIXED_BYTES = 1 << 20;

const PLAIN_KINDS = [
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'string',
  'binary',
  'date',
  'time',
  'uuid',
  'json',
] as const;
const KINDS = [...PLAIN_KINDS, 'timestamp', 'timestamp_ntz', 'decimal', 'fixed', 'list', 'map', 'struct'];

/** What SQL, Avro and Arrow call the same types. */
const KINDS_BY_ALIAS = new Map(
  Object.entries({
    boolean: ['bool'],
    int: ['integer', 'int32', 'smallint', 'tinyint'],
    long: ['bigint', 'int64'],
    float: ['real', 'float32'],
    double: ['float64'],
    string: ['text', 'varchar', 'str'],
    binary: ['bytes', 'blob', 'varbinary'],
    timestamp: ['timestamptz', 'timestamp_tz'],
    decimal: ['numeric'],
    list: ['array'],
  }).flatMap(([kind, aliases]) => aliases.map((alias) => [alias, kind] as const)),
);

const TIME_UNITS: Record<TimeUnit, readonly string[]> = {
  s: ['s', 'sec', 'seconds'],
  ms: ['ms', 'millis', 'milliseconds'],
  us: ['us', 'µs', 'micros', 'microseconds'],
  ns: ['ns', 'nanos', 'nanoseconds'],
};

/** Reads what `formatFieldType` writes, in any case. Throws a `config` error. */
export function parseFieldType(text: string, depth = 0): FieldType {
  const [, bare, notNull] = /^(.*?)( not null)?$/is.exec(text.trim().replace(/\s+/g, ' '))!;
  return { type: parseType(bare, depth), required: notNull !== undefined };
}

export function parseType(text: string, depth = 0): DataType {
  if (depth > MAX_TYPE_DEPTH) throw tooDeep();
  const match = /^(\w+)\s*(?:\((.*)\)|<(.*)>)?$/s.exec(text.trim());
  if (!match) throw wrongType(`"${text}" is not a type`, 'write one such as long, decimal(12, 2) or map<string, long>');
  const kind = KINDS_BY_ALIAS.get(match[1].toLowerCase()) ?? match[1].toLowerCase();
  const parts = splitAtCommas(match[2] ?? match[3] ?? '');
  switch (kind) {
    case 'list':
      if (parts.length !== 1)
        throw wrongType('a list needs the type of its elements', 'write, for example, list<string>');
      return listOf(parseFieldType(parts[0], depth + 1));
    case 'map':
      return parseMap(parts, depth);
    case 'struct':
      return structOf(parts.map((part) => parseNamedField(part, depth + 1)));
    default:
      return parsePrimitive(kind, parts);
  }
}

/** Reads "name type" or "name: type". A name with spaces goes in double quotes. */
export function parseNamedField(text: string, depth = 0): Field {
  const match = /^("(?:[^"]|"")+"|`[^`]+`|[^\s:]+)(?:\s*:\s*|\s+)(.+)$/s.exec(text.trim());
  if (!match) throw wrongType(`"${text}" is not a name and a type`, 'write both, such as "price double"');
  return { name: unquoteName(match[1]), ...parseFieldType(match[2], depth) };
}

export function listOf(element: FieldType): DataType {
  return { kind: 'list', element: { name: 'element', ...element } };
}

export function structOf(fields: readonly Field[]): DataType {
  if (fields.length === 0)
    throw wrongType('a struct needs at least one field', 'list its fields, or use the type json');
  const seen = new Set<string>();
  for (const { name } of fields) {
    if (seen.has(name.toLowerCase())) {
      throw wrongType(`"${name}" appears twice, and most engines ignore case in names`, 'keep only one of them');
    }
    seen.add(name.toLowerCase());
  }
  return { kind: 'struct', fields };
}

export function tooDeep(): VarveError {
  return wrongType(`types may nest at most ${MAX_TYPE_DEPTH} deep`, 'use the type json for the deeper part');
}

/** Splits at the commas that are outside brackets and quotes. */
export function splitAtCommas(text: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const [token] of text.matchAll(/"[^"]*"|`[^`]*`|./gs)) {
    if (token === '(' || token === '<') depth++;
    if (token === ')' || token === '>') depth--;
    if (token === ',' && depth === 0) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter((part) => part !== '');
}

export function unquoteName(name: string): string {
  if (/^".+"$/s.test(name)) return name.slice(1, -1).replaceAll('""', '"');
  return /^`.+`$/s.test(name) ? name.slice(1, -1) : name;
}

function parseMap(parts: readonly string[], depth: number): DataType {
  if (parts.length !== 2)
    throw wrongType('a map needs a key type and a value type', 'write, for example, map<string, long>');
  const [key, value] = parts.map((part) => parseFieldType(part, depth + 1));
  return { kind: 'map', key: { name: 'key', type: key.type, required: true }, value: { name: 'value', ...value } };
}

function parsePrimitive(kind: string, parts: readonly string[]): PrimitiveType {
  if (kind === 'timestamp' || kind === 'timestamp_ntz') {
    return parts.length === 0 ? { kind } : { kind, unit: parseTimeUnit(parts.join(', ')) };
  }
  if (kind === 'decimal') return parseDecimal(parts);
  if (kind === 'fixed') {
    const length = Number(parts.join());
    if (Number.isInteger(length) && length >= 1 && length <= MAX_FIXED_BYTES) return { kind, length };
    throw wrongType(`fixed needs a length from 1 to ${MAX_FIXED_BYTES} bytes`, 'write, for example, fixed(16)');
  }
  const plain = PLAIN_KINDS.find((known) => known === kind);
  if (!plain) throw wrongType(`there is no type "${kind}"`, chooseFrom(kind, KINDS));
  if (parts.length > 0) throw wrongType(`the type ${plain} takes nothing in brackets`, `write just ${plain}`);
  return { kind: plain };
}

function parseTimeUnit(text: string): TimeUnit {
  const unit = Object.entries(TIME_UNITS).find(([, spellings]) => spellings.includes(text.toLowerCase()));
  if (unit) return unit[0] as TimeUnit;
  throw wrongType(
    `"${text}" is not a unit of time`,
    'name the unit of the numbers in the input (s, ms, us or ns), such as timestamp(ms)',
  );
}

function parseDecimal(parts: readonly string[]): PrimitiveType {
  const [precision, scale = 0] = parts.map((part) => (/^\d+$/.test(part) ? Number(part) : NaN));
  if (parts.length <= 2 && precision >= 1 && precision <= MAX_DECIMAL_DIGITS && scale <= precision) {
    return { kind: 'decimal', precision, scale };
  }
  throw wrongType(
    `a decimal needs 1 to ${MAX_DECIMAL_DIGITS} digits in all, and at most that many after the point`,
    'write both counts, such as decimal(12, 2)',
  );
}

function wrongType(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
