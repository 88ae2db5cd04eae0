import { afterAll, expect, test } from 'vitest';
import { keyFormatOptions, keyType, openKeyFormat } from '../../connectors/kafka/key-format.ts';
import { toPlain } from '../../core/columns/text.ts';
import { valueAt } from '../../core/columns/values.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { framed, TestRegistry } from '../support/registry.ts';
import { avroRecord, contextIn, exact } from '../support/schemas.ts';

const server = await TestRegistry.start();
afterAll(() => server.close());
const registry = { url: server.url };
const record = server.register('a-key', { schema: JSON.stringify(avroRecord({ id: 'long' })) });
const text = server.register('b-key', { schema: '"string"' });
const message = server.register('c-key', {
  schemaType: 'PROTOBUF',
  schema: 'syntax = "proto3"; message K { int32 id = 1; }',
});
const envelope = JSON.stringify({
  schema: { type: 'struct', fields: [{ field: 'id', type: 'int32' }] },
  payload: { id: 7 },
});

async function decodeKeys(given: unknown, values: (Uint8Array | string | null)[]) {
  const options = keyFormatOptions.parse(given);
  const format = await openKeyFormat(options, contextIn());
  const keys = rawBatchOf(values);
  const rejected: number[] = [];
  await format.prepare(keys);
  const column = format.decode(keys, (bad) => rejected.push(bad.record));
  const type = keyType(options);
  return { keys: values.map((_, row) => toPlain(valueAt(column, type, row), type)), rejected };
}

test.each([
  ['string', 'é', 'é'],
  ['json', '"a"', 'a'],
  ['int', Buffer.from('fffffffe', 'hex'), -2],
  ['long', Buffer.from('7fffffffffffffff', 'hex'), exact(2n ** 63n - 1n)],
  ['float', Buffer.from('3fc00000', 'hex'), 1.5],
  ['double', Buffer.from('3ff8000000000000', 'hex'), 1.5],
  [{ type: 'avro', registry }, framed(record, [14]), { id: 7 }],
  [{ type: 'avro', registry, as: 'struct<id: int>' }, framed(record, [14]), { id: 7 }],
  [{ type: 'avro', registry, as: 'string' }, framed(text, [2, 97]), 'a'],
  [{ type: 'protobuf', registry }, framed(message, [0, 8, 7]), { id: 7 }],
  [{ type: 'json', envelope: 'connect' }, envelope, { id: 7 }],
  [{ type: 'json', as: 'struct<id: long>' }, '{"id": 7}', { id: 7 }],
])('keys %# are read, a missing one is null, and a damaged one rejects its record', async (options, key, expected) => {
  expect(await decodeKeys(options, [key])).toEqual({ keys: [expected], rejected: [] });
  expect(await decodeKeys(options, [null, key, Buffer.of(0xff), key])).toEqual({
    keys: [null, expected, null, expected],
    rejected: [2],
  });
});

test('by default any key is kept as bytes', async () => {
  expect(await decodeKeys(undefined, [Buffer.of(0xff), '', null])).toEqual({ keys: ['/w==', '', null], rejected: [] });
});

test.each([{ type: 'avro' }, { type: 'avro', registry, schema_file: 'a' }, { type: 'json', schema_file: 'a' }])(
  'options that do not name one schema are refused (%#)',
  (options) => expect(keyFormatOptions.safeParse(options).success).toBe(false),
);
