import { z } from 'zod';
import type { Column } from '../columns/batch.ts';
import { parseScalar } from '../columns/parse/text-writers.ts';
import { takeBatch } from '../columns/take.ts';
import { formatScalar, toPlain } from '../columns/text.ts';
import { formatType, isPrimitive, type DataType, type Field } from '../columns/types.ts';
import {
  batchOf,
  objectReader,
  valueReader,
  type Row,
  type RowReader,
  type Scalar,
  type Value,
} from '../columns/values.ts';
import { parseFieldType } from '../config/type-text.ts';
import { messageOf } from '../errors.ts';
import { floorDivide } from '../floor-divide.ts';
import { defineProcessor, type ProcessorDefinition, type Step } from './processor.ts';

const MICROS_PER_MS = 1000n;

/**
 * A row as plain JavaScript. Longs are bigints, timestamps are `Date`s, bytes are `Uint8Array`s, structs and maps are
 * objects, and decimals, dates, times, uuids and json are text.
 */
// oxlint-disable-next-line typescript/no-explicit-any -- The columns are known only when the pipeline runs.
export type PlainRow = Record<string, any>;

export interface MapDefinition<Options> {
  type: string;
  description?: string;
  options?: z.ZodType<Options>;
  /** The columns that `map` sets, new or replaced, with their types as a pipeline file spells them. */
  columns?: Readonly<Record<string, string>>;
  /** Returns values for `columns`, or null to drop the row. Other columns stay as they are. A throw rejects the record. */
  map(row: PlainRow, options: Options): PlainRow | null;
}

/** A processor from a function of one row: the easy way in, at the price of an object for each row. */
export function defineMap<Options = Record<string, never>>(
  definition: MapDefinition<Options>,
): ProcessorDefinition<Options> {
  const { type, description = 'A function of each row.', columns = {} } = definition;
  const own = Object.entries(columns).map(([name, text]): Field => ({ name, ...parseFieldType(text) }));
  return defineProcessor({
    type,
    description,
    options: definition.options ?? (z.strictObject({}) as unknown as z.ZodType<Options>),
    open: async (options) => ({ bind: (input) => mapStep(input, own, type, (row) => definition.map(row, options)) }),
  });
}

function mapStep(
  input: readonly Field[],
  own: readonly Field[],
  name: string,
  map: (row: PlainRow) => PlainRow | null,
): Step {
  const fields = [...new Map([...input, ...own].map((field) => [field.name, field])).values()];
  return {
    fields,
    process(batch, reject) {
      const kept: number[] = [];
      const results: Row[] = [];
      const rowAt = objectReader(
        input,
        input.map(({ type }, index) => javaScriptReader(batch.columns[index], type, batch.length)),
      );
      for (let index = 0; index < batch.length; index++) {
        try {
          const result = map(rowAt(index));
          if (result === null) continue;
          results.push(structFrom(result, own));
          kept.push(index);
        } catch (error) {
          // The message is the user's own, and may quote the row.
          reject({ record: batch.origins![index], cause: `${name} failed`, excerpt: messageOf(error) });
        }
      }
      const others = takeBatch(batch, Int32Array.from(kept));
      const mapped = batchOf(own, results).columns;
      const columns = fields.map((field, index) => mapped[own.indexOf(field)] ?? others.columns[index]);
      return { ...others, fields, columns };
    },
  };
}

function javaScriptReader(column: Column, type: DataType, readCount: number): RowReader<unknown> {
  const read = valueReader(column, type, readCount);
  return (row) => toJavaScript(read(row), type);
}

function toJavaScript(value: Value, type: DataType): unknown {
  if (value === null) return null;
  switch (type.kind) {
    case 'struct':
      return Object.fromEntries(type.fields.map(({ name, type }) => [name, toJavaScript((value as Row)[name], type)]));
    case 'list':
      return (value as Value[]).map((element) => toJavaScript(element, type.element.type));
    case 'map':
      return Object.fromEntries(
        (value as Row[]).map((entry) => [
          toPlain(entry.key, type.key.type),
          toJavaScript(entry.value, type.value.type),
        ]),
      );
    case 'timestamp':
      return new Date(Number(floorDivide(value as bigint, MICROS_PER_MS)));
    case 'timestamp_ntz':
    case 'decimal':
    case 'date':
    case 'time':
    case 'uuid':
      return formatScalar(value as Scalar, type);
    default:
      return value;
  }
}

function structFrom(object: PlainRow, fields: readonly Field[]): Row {
  const stray = Object.keys(object).find((key) => !fields.some((field) => field.name === key));
  if (stray !== undefined) throw new Error(`"${stray}" is not among its declared columns`);
  return Object.fromEntries(fields.map((field) => [field.name, fromJavaScript(object[field.name], field)]));
}

/** Goes by way of text, so that a value is checked as a record's would be. */
function fromJavaScript(value: unknown, { name, type, required }: Field): Value {
  if (value === null || value === undefined) {
    if (required) throw new Error(`"${name}" is declared not null`);
    return null;
  }
  if (isStoredAsIs(value, type)) return value;
  if (isPrimitive(type)) {
    const parsed = parseScalar(textOf(value, type), type);
    if ('value' in parsed) return parsed.value;
    throw new Error(`"${name}": ${parsed.misfit.cause}`);
  }
  if (typeof value !== 'object' || Array.isArray(value) !== (type.kind === 'list')) {
    throw new Error(`"${name}" is not a ${formatType(type)}`);
  }
  if (type.kind === 'struct') return structFrom(value, type.fields);
  if (type.kind === 'list') return (value as unknown[]).map((element) => fromJavaScript(element, type.element));
  return (value instanceof Map ? [...value] : Object.entries(value)).map(([key, inner]) => ({
    key: fromJavaScript(key, type.key),
    value: fromJavaScript(inner, type.value),
  }));
}

function isStoredAsIs(value: unknown, { kind }: DataType): value is Scalar {
  if (typeof value === 'bigint') return kind === 'long' && BigInt.asIntN(64, value) === value;
  return typeof value === 'number'
    ? kind === 'double'
    : (kind === 'string' || kind === 'boolean') && typeof value === kind;
}

function textOf(value: unknown, type: DataType): string {
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  return typeof value === 'object' || (type.kind === 'json' && typeof value !== 'string')
    ? JSON.stringify(value)
    : String(value);
}
