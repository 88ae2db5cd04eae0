import { z } from 'zod';
import { viewOf, type Column } from '../../core/columns/batch.ts';
import { builderFor, Int64Builder, type NumberBuilder } from '../../core/columns/builders.ts';
import { concatBatches } from '../../core/columns/concat.ts';
import { takeColumn } from '../../core/columns/take.ts';
import { REST_FIELD, type DataType, type Field } from '../../core/columns/types.ts';
import { batchOf } from '../../core/columns/values.ts';
import { columnType } from '../../core/config/options.ts';
import type { Context } from '../../core/pipeline/component.ts';
import type { BadRecord, Format } from '../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../core/pipeline/source.ts';
import { registryOptions } from '../formats/registry/options.ts';

export type Keys = Pick<RawBatch, 'length' | 'bytes' | 'starts' | 'lengths'>;

export interface KeyFormat {
  /** Fetches the schemas that these keys need. Throws `unavailable` in an outage. */
  prepare(keys: Keys): Promise<void>;
  /** A key that does not decode is null in the column, and its record goes to `reject`. */
  decode(keys: Keys, reject?: (bad: BadRecord) => void): Column;
}

const NUMBER_BYTES = { int: 4, long: 8, float: 4, double: 8 };

const structured = z
  .strictObject({
    type: z.enum(['avro', 'protobuf', 'json']).describe('The format of the keys.'),
    registry: registryOptions.optional(),
    schema_file: z.string().optional().describe('For Avro or Protobuf keys that have no framing.'),
    message: z.string().optional().describe('The Protobuf message in `schema_file`, if it has several.'),
    envelope: z.literal('connect').optional().describe("For JSON keys in Kafka Connect's envelope."),
    as: columnType
      .optional()
      .describe("The column's type, such as `string` or `struct<id: long>`. By default, `json`."),
  })
  .refine((key) => (key.type === 'json' ? !key.schema_file : !key.envelope && !key.registry !== !key.schema_file), {
    message: 'does not name the schema in a way that suits its type',
    params: { fix: 'for avro and protobuf give registry or schema_file; for json give registry, envelope or neither' },
  });

export const keyFormatOptions = z
  .union([z.enum(['binary', 'string', 'json', 'int', 'long', 'float', 'double']), structured])
  .default('binary')
  .describe("How the key column is read. Numbers are big-endian, as Kafka's own serializers write them.");

type Options = z.output<typeof keyFormatOptions>;
type Structured = z.output<typeof structured>;

/** A source's columns are fixed before any record is read, so a key with a schema is JSON unless `as` says more. */
export function keyType(options: Options): DataType {
  return typeof options === 'string' ? { kind: options } : (options.as?.type ?? { kind: 'json' });
}

export async function openKeyFormat(options: Options, context: Context): Promise<KeyFormat> {
  const type = keyType(options);
  if (typeof options === 'string' && options in NUMBER_BYTES) return numberKeys(options as keyof typeof NUMBER_BYTES);
  // Bare JSON may be any value, not only an object.
  const isBare = typeof options === 'string' || (options.type === 'json' && !options.registry && !options.envelope);
  if (typeof options !== 'string' && (!isBare || type.kind === 'struct')) {
    return formattedKeys(
      await openStructured(options, context),
      type,
      type.kind === 'json' ? REST_FIELD : valueField(type),
    );
  }
  const { rawFormat } = await import('../formats/raw/format.ts');
  const format = await rawFormat.open({ as: type.kind === 'binary' ? 'binary' : 'string', column: 'value' }, context);
  return formattedKeys(format, type, valueField(type));
}

async function openStructured({ type, ...options }: Structured, context: Context): Promise<Format> {
  if (type === 'avro') return (await import('../formats/avro/format.ts')).avroFormat.open(options, context);
  if (type === 'json') return (await import('../formats/json/format.ts')).jsonFormat.open(options, context);
  return (await import('../formats/protobuf/format.ts')).protobufFormat.open(options, context);
}

/** Formats give a value that is no record this name. */
function valueField(type: DataType): Field {
  return { name: 'value', type, required: false };
}

/** With `_rest` as its only field, a decoder puts the whole key there as JSON. */
function formattedKeys(format: Format, type: DataType, whole: Field): KeyFormat {
  const fields = type.kind === 'struct' ? type.fields : [whole];
  const decoder = format.decoder(fields, whole === REST_FIELD ? 'add' : 'reject');
  const field = valueField(type);
  return {
    prepare: async (keys) => format.prepare?.(asRaw(keys)),
    decode(keys, reject) {
      const { batch, bad } = decoder.decode(asRaw(keys));
      for (const record of bad) reject?.(blameKey(record));
      const { columns, length } = batch;
      const column: Column =
        type.kind === 'struct' ? { layout: 'struct', validity: undefined, children: columns } : columns[0];
      if (length === keys.length) return column;
      // Records with no row of their own take a null one from the end.
      const rows = new Int32Array(keys.length).fill(length);
      batch.origins?.forEach((record, row) => (rows[record] = row));
      const padded = concatBatches([{ fields: [field], columns: [column], length }, batchOf([field], [{}])]);
      return takeColumn(padded.columns[0], rows);
    },
  };
}

function numberKeys(kind: keyof typeof NUMBER_BYTES): KeyFormat {
  const builder = builderFor({ kind }) as Int64Builder | NumberBuilder<'int32' | 'float32' | 'float64'>;
  const cause = `it is not ${NUMBER_BYTES[kind]} bytes long, as a ${kind} is`;
  return {
    async prepare() {},
    decode({ length, bytes, starts, lengths }, reject) {
      const view = viewOf(bytes);
      builder.reserve(length);
      for (let record = 0; record < length; record++) {
        const at = starts[record];
        if (lengths[record] === TOMBSTONE) continue;
        if (lengths[record] !== NUMBER_BYTES[kind]) reject?.(blameKey({ record, cause }));
        else if (builder instanceof Int64Builder) builder.setWords(record, view.getInt32(at + 4), view.getInt32(at));
        else if (kind === 'int') builder.set(record, view.getInt32(at));
        else builder.set(record, kind === 'float' ? view.getFloat32(at) : view.getFloat64(at));
      }
      return builder.finish(length);
    },
  };
}

function blameKey({ record, field, cause }: BadRecord): BadRecord {
  const where = field === undefined || field === 'value' ? '' : ` at ${field}`;
  return {
    record,
    cause: `the key cannot be read${where}: ${cause}`,
    fix: 'correct source.key_format; binary takes any key',
  };
}

function asRaw(keys: Keys): RawBatch {
  return { ...keys, spans: [], describe: (record) => ({ splitId: '', offset: record, place: 'a key' }) };
}
