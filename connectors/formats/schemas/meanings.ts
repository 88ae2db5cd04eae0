import { TWO_TO_32, viewOf, wordsOf, type BytesColumn, type Column } from '../../../core/columns/batch.ts';
import { builderFor } from '../../../core/columns/builders.ts';
import { textWriter } from '../../../core/columns/parse/text-writers.ts';
import type { PrimitiveType, TimeUnit } from '../../../core/columns/types.ts';
import { columnOf } from '../../../core/columns/values.ts';
import { mapValues } from './map-values.ts';
import type { Meaning, Values } from './shape.ts';

// The logical types that Avro, Protobuf and Kafka Connect have in common. Each converts a whole column at once.

const STRING: PrimitiveType = { kind: 'string' };
const MICROS: Record<TimeUnit, number> = { s: 1e6, ms: 1e3, us: 1, ns: 1e-3 };
const DAY_MICROS = 86_400e6;
const YEAR_1_DAYS = -719_162;
const YEAR_10000_DAYS = 2_932_897;

/** An int or long that counts `unit`s from 1970, or from midnight. Nanoseconds are cut to microseconds. */
export function countedTime(kind: 'time' | 'timestamp' | 'timestamp_ntz', unit: TimeUnit): Meaning {
  const [least, limit] = kind === 'time' ? [0, DAY_MICROS] : [YEAR_1_DAYS * DAY_MICROS, YEAR_10000_DAYS * DAY_MICROS];
  return { type: { kind }, convert: (stored) => toMicros(stored, MICROS[unit], least, limit) };
}

function toMicros({ column, length }: Values, factor: number, least: number, limit: number): Column {
  const { validity } = column;
  const isLong = column.layout === 'int64';
  const words = wordsOf((column as Column & { layout: 'int32' | 'int64' }).values);
  const values = new BigInt64Array(length);
  const micros = wordsOf(values);
  let inRange = validity;
  for (let slot = 0; slot < length; slot++) {
    const low = words[isLong ? slot * 2 : slot];
    const high = isLong ? words[slot * 2 + 1] : low >> 31;
    // The value is `upper * 2^32 + lower`. Both parts stay small enough to be exact.
    const upper = factor >= 1 ? high * factor : Math.floor(high / 1000);
    const lower =
      factor >= 1 ? (low >>> 0) * factor : Math.floor(((high - upper * 1000) * TWO_TO_32 + (low >>> 0)) / 1000);
    micros[slot * 2] = lower;
    micros[slot * 2 + 1] = upper + Math.floor(lower / TWO_TO_32);
    if (upper * TWO_TO_32 - least + lower >= 0 && upper * TWO_TO_32 - limit + lower < 0) continue;
    inRange = withNull(inRange, validity, slot, length);
  }
  return { layout: 'int64', validity: inRange, values };
}

/** An int that counts days from 1970. */
export const DATE: Meaning = {
  type: { kind: 'date' },
  convert({ column, length }) {
    const { values, validity } = column as Column & { layout: 'int32' };
    let inRange = validity;
    for (let slot = 0; slot < length; slot++) {
      if (values[slot] < YEAR_1_DAYS || values[slot] >= YEAR_10000_DAYS)
        inRange = withNull(inRange, validity, slot, length);
    }
    return { layout: 'int32', validity: inRange, values };
  },
};

/** Copies the original validity when it first has to change. */
function withNull(
  validity: Uint8Array | undefined,
  original: Uint8Array | undefined,
  slot: number,
  length: number,
): Uint8Array | undefined {
  if (validity?.[slot] === 0) return validity;
  const own = validity && validity !== original ? validity : (original?.slice() ?? new Uint8Array(length).fill(1));
  own[slot] = 0;
  return own;
}

/** Text that spells a value of `type`. */
export function spelled(type: PrimitiveType): Meaning {
  return {
    type,
    convert({ column, length }) {
      const { validity, codes, entries } = column as BytesColumn;
      const view = viewOf(entries.bytes);
      const builder = builderFor(type);
      const write = textWriter(type, builder);
      builder.reserve(length);
      for (let slot = 0; slot < length; slot++) {
        if (validity?.[slot] !== 0) write(slot, view, entries.offsets[codes[slot]], entries.offsets[codes[slot] + 1]);
      }
      return builder.finish(length);
    },
  };
}

/** The text that another meaning gives, read as `type`. Where that fails, the text is the fallback. */
export function parsedFrom(type: PrimitiveType, text: Meaning): Meaning {
  return {
    type,
    convert: (stored) => spelled(type).convert({ type: STRING, column: text.convert(stored), length: stored.length }),
    fallback: text,
  };
}

/** Text that holds a JSON value. */
export const JSON_TEXT: Meaning = {
  type: { kind: 'json' },
  convert: (stored) => mapValues(stored, { kind: 'json' }, (text: string) => (isJson(text) ? text : undefined)),
};

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The stored value as it is, under another type. */
export function relabelled(type: PrimitiveType): Meaning {
  return { type, convert: ({ column }) => column };
}

/** An int that stands for a name. A number that has none is kept as its digits. */
export function enumerated(names: ReadonlyMap<number, string>): Meaning {
  const codeOf = new Map([...names.keys()].map((number, code) => [number, code]));
  const known = columnOf(STRING, [...names.values()]) as BytesColumn;
  return {
    type: STRING,
    convert(stored) {
      const { values, validity } = stored.column as Column & { layout: 'int32' };
      const codes = new Int32Array(stored.length);
      for (let slot = 0; slot < codes.length; slot++) {
        if (validity?.[slot] === 0) continue;
        const code = codeOf.get(values[slot]);
        if (code === undefined)
          return mapValues(stored, STRING, (number: number) => names.get(number) ?? String(number));
        codes[slot] = known.codes[code];
      }
      return { layout: 'bytes', validity, codes, entries: known.entries };
    },
  };
}
