import type protobuf from 'protobufjs';
import { TWO_TO_32, viewOf, wordsOf, type Column, type StructColumn } from '../../../core/columns/batch.ts';
import { BytesBuilder } from '../../../core/columns/builders.ts';
import { childrenOf, WIDE_DECIMAL_BYTES, type PrimitiveType } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';
import { DAY_MS } from '../../../core/units.ts';
import { MAX_DECIMAL_DIGITS, VARIABLE_DECIMAL } from '../schemas/decimals.ts';
import { mapValues } from '../schemas/map-values.ts';
import { countedTime, parsedFrom } from '../schemas/meanings.ts';
import type { Meaning, Member, Values } from '../schemas/shape.ts';

/** Messages that stand for JSON values. They contain themselves, so they become `json` columns. */
export const IS_JSON = new Set(['Struct', 'Value', 'ListValue'].map((name) => `google.protobuf.${name}`));

export const NULL_VALUE = computed({ kind: 'json' }, () => 'null');

/** No long holds the upper half of a uint64. */
export const UNSIGNED: Meaning = {
  type: { kind: 'decimal', precision: 20, scale: 0 },
  isExclusive: true,
  convert({ column, length }) {
    const words = wordsOf((column as Column & { layout: 'int64' }).values);
    const wide = viewOf(new Uint8Array(WIDE_DECIMAL_BYTES));
    const builder = new BytesBuilder();
    builder.reserve(length);
    for (let slot = 0; slot < length; slot++) {
      if (column.validity?.[slot] === 0) continue;
      wide.setInt32(8, words[slot * 2 + 1]);
      wide.setInt32(12, words[slot * 2]);
      builder.set(slot, wide, 0, WIDE_DECIMAL_BYTES);
    }
    return builder.finish(length);
  },
};

const SECOND_NANOS = 1e9;
const WHOLE_SECONDS = countedTime('timestamp', 's');

const TIMESTAMP: Meaning = {
  type: { kind: 'timestamp' },
  convert({ column, length }) {
    const [seconds, nanos] = (column as StructColumn).children as [Column, Column & { layout: 'int32' }];
    const whole = WHOLE_SECONDS.convert({ type: { kind: 'long' }, column: seconds, length }) as Column & {
      layout: 'int64';
    };
    const words = wordsOf(whole.values);
    const validity = whole.validity?.slice() ?? new Uint8Array(length).fill(1);
    for (let slot = 0; slot < length; slot++) {
      if (nanos.values[slot] < 0 || nanos.values[slot] >= SECOND_NANOS) validity[slot] = 0;
      const low = (words[slot * 2] >>> 0) + Math.floor(nanos.values[slot] / 1000);
      words[slot * 2] = low;
      if (low >= TWO_TO_32) words[slot * 2 + 1]++;
    }
    return { ...whole, validity: validity.includes(0) ? validity : undefined };
  },
};

const DURATION = computed(
  { kind: 'decimal', precision: 21, scale: 9 },
  ({ seconds, nanos }: { seconds: bigint; nanos: number }) => {
    const unscaled = seconds * BigInt(SECOND_NANOS) + BigInt(nanos);
    return unscaled < 10n ** 21n && unscaled > -(10n ** 21n) ? unscaled : undefined;
  },
);

const DATE = computed({ kind: 'date' }, ({ year, month, day }: Record<string, number>) => {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const isReal = year >= 1 && year <= 9999 && date.getUTCFullYear() === year && date.getUTCMonth() === month - 1;
  return isReal ? date.getTime() / DAY_MS : undefined;
});

const TIME_OF_DAY = computed({ kind: 'time' }, ({ hours, minutes, seconds, nanos }: Record<string, number>) => {
  const isReal = Math.min(hours, minutes, seconds, nanos) >= 0 && hours < 24 && minutes < 60 && seconds < 60;
  const micros = ((hours * 60 + minutes) * 60 + seconds) * 1e6 + Math.floor(nanos / 1000);
  return isReal && nanos < SECOND_NANOS ? BigInt(micros) : undefined;
});

const MEANINGS = new Map<string, Meaning>([
  ['google.protobuf.Timestamp', TIMESTAMP],
  ['google.protobuf.Duration', DURATION],
  ['google.type.Date', DATE],
  ['google.type.TimeOfDay', TIME_OF_DAY],
  ['confluent.type.Decimal', VARIABLE_DECIMAL],
]);

const WRAPPER = /^google\.(protobuf\.(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value|type\.Decimal)$/;

export function messageMeaning(fullName: string, members: readonly Member[]): Meaning | undefined {
  if (!WRAPPER.test(fullName)) return MEANINGS.get(fullName);
  const { holds, meaning } = members[0].shape;
  return {
    type: meaning?.type ?? (holds as PrimitiveType),
    convert: (stored) => meaning?.convert(firstMember(stored)) ?? firstMember(stored).column,
  };
}

/** Confluent's converter gives a decimal's precision and scale in the field's options. */
export function fieldMeaning(field: protobuf.Field): Meaning | undefined {
  if (field.resolvedType?.fullName !== '.confluent.type.Decimal') return undefined;
  const metas = (field.parsedOptions ?? []).map((option) => option['(confluent.field_meta)']);
  const parameters = new Map<string, string>(
    metas.flatMap((meta) => meta?.params ?? []).map(({ key, value }) => [key, value]),
  );
  const scale = Number(parameters.get('scale'));
  const precision = Math.min(Number(parameters.get('precision') ?? MAX_DECIMAL_DIGITS), MAX_DECIMAL_DIGITS);
  if (!Number.isInteger(scale) || !Number.isInteger(precision) || scale < 0 || precision < Math.max(scale, 1))
    return undefined;
  return parsedFrom({ kind: 'decimal', precision, scale }, VARIABLE_DECIMAL);
}

function firstMember({ type, column, length }: Values): Values {
  return { type: childrenOf(type)[0].type, column: (column as StructColumn).children[0], length };
}

function computed<From>(type: PrimitiveType, compute: (value: From) => Scalar | undefined): Meaning {
  return { type, convert: (stored) => mapValues(stored, type, compute) };
}
