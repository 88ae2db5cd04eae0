import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { BadRecord, Decoded, Decoder, Format } from '../../../core/pipeline/format.ts';
import { extendFields, mergeGuesses } from '../../../core/pipeline/learn.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { Cursor } from '../schemas/cursor.ts';
import { discover } from '../schemas/discover.ts';
import { fieldsOfJsonSchema } from './json-schema.ts';
import type { RegistryOptions } from './options.ts';
import { FRAME_BYTES, RegistrySchemas } from './schemas.ts';

/** JSON in Confluent's framing. Its JSON Schema only proposes columns: the values speak for themselves. */
export function framedJson(registry: RegistryOptions, context: Context, plain: Format): Format {
  const schemas = new RegistrySchemas(registry, context, 'JSON', fieldsOfJsonSchema);
  return {
    prepare: (raw) => schemas.prepare(raw),
    decoder(fields, newFields) {
      const decoder = plain.decoder(fields, newFields);
      const propose = (offered: readonly Field[]): readonly Field[] => discover(offered, fields, newFields);
      return { decode: (raw) => decodeFramed(raw, schemas, decoder, propose) };
    },
  };
}

function decodeFramed(
  raw: RawBatch,
  schemas: RegistrySchemas<readonly Field[]>,
  decoder: Decoder,
  propose: (offered: readonly Field[]) => readonly Field[],
): Decoded {
  const cursor = new Cursor(raw.bytes);
  const starts = new Int32Array(raw.length);
  const lengths = new Int32Array(raw.length).fill(TOMBSTONE);
  const unread: BadRecord[] = [];
  const used = new Set<readonly Field[]>();
  for (let record = 0; record < raw.length; record++) {
    if (raw.lengths[record] === TOMBSTONE) continue;
    cursor.open(raw.starts[record], raw.lengths[record]);
    const schema = schemas.find(cursor);
    if (schema === undefined) {
      unread.push({ record, ...cursor.fault! });
      continue;
    }
    used.add(schema);
    starts[record] = cursor.at;
    lengths[record] = raw.lengths[record] - FRAME_BYTES;
  }
  const { batch, bad, discovered } = decoder.decode({ ...raw, starts, lengths });
  const proposed = Array.from(used, propose).reduce(mergeGuesses, []);
  // Whether `_rest` is needed shows once the proposed columns exist.
  const guessed = proposed.length > 0 ? discovered.filter(({ name }) => name !== REST_FIELD.name) : discovered;
  return {
    batch,
    bad: [...unread, ...bad].sort((first, second) => first.record - second.record),
    discovered: proposed.length > 0 ? extendFields(proposed, guessed) : guessed,
  };
}
