import { expect, test } from 'vitest';
import { jsonFormat } from '../../connectors/formats/json/format.ts';
import { avroEncoder, avroRecord, exact, openAvro, openFormat, stored } from '../support/schemas.ts';

const CONNECT = 'org.apache.kafka.connect.data';
const AVRO_TYPES = { int32: 'int', int64: 'long', string: 'string', bytes: 'bytes' };

const envelope = (schema: unknown, payload: unknown) => JSON.stringify({ schema, payload });
const struct = (fields: Record<string, object>, more = {}) => ({
  type: 'struct',
  fields: Object.entries(fields).map(([field, schema]) => ({ ...schema, field })),
  ...more,
});
const fromEnvelopes = (records, declared?) =>
  stored(openFormat(jsonFormat, { envelope: 'connect' }), records, declared);

test.each([
  [`${CONNECT}.Date`, 'int32', 20577, 'date', '2026-05-04'],
  [`${CONNECT}.Time`, 'int32', 1001, 'time', '00:00:01.001'],
  [`${CONNECT}.Timestamp`, 'int64', 1777888800123, 'timestamp', '2026-05-04T10:00:00.123Z'],
  [`${CONNECT}.Decimal`, 'bytes', Buffer.of(0xfe, 0xa2), 'decimal(7, 2)', exact('-3.50')],
  ['io.debezium.time.Date', 'int32', 20577, 'date', '2026-05-04'],
  ['io.debezium.time.MicroTime', 'int64', 1, 'time', '00:00:00.000001'],
  ['io.debezium.time.NanoTime', 'int64', 1999, 'time', '00:00:00.000001'],
  ['io.debezium.time.Timestamp', 'int64', 1777888800123, 'timestamp_ntz', '2026-05-04T10:00:00.123'],
  ['io.debezium.time.MicroTimestamp', 'int64', 1777888800123456, 'timestamp_ntz', '2026-05-04T10:00:00.123456'],
  ['io.debezium.time.ZonedTimestamp', 'string', '2026-05-04T12:00:00.5+02:00', 'timestamp', '2026-05-04T10:00:00.500Z'],
  [
    'io.debezium.data.Uuid',
    'string',
    'f79c3e09-677c-4bbd-a479-3f349cb785e7',
    'uuid',
    'f79c3e09-677c-4bbd-a479-3f349cb785e7',
  ],
  ['io.debezium.data.Json', 'string', '{"a": 1}', 'json', { a: 1 }],
  ['io.debezium.time.Year', 'int32', 2026, 'int', 2026],
])('%s is the same in Avro and in an envelope', async (name, type, value, columnType, expected) => {
  const parameters = { scale: '2', 'connect.decimal.precision': '7' };
  const wanted = { types: { v: columnType }, rows: [{ v: expected }], bad: [] };
  const schema = avroRecord({
    v: ['null', { type: AVRO_TYPES[type], 'connect.name': name, 'connect.parameters': parameters }],
  });
  expect(await stored(openAvro(schema), [avroEncoder(schema)({ v: value })])).toEqual(wanted);
  const v = Buffer.isBuffer(value) ? value.toString('base64') : value;
  expect(await fromEnvelopes([envelope(struct({ v: { type, name, parameters } }), { v })])).toEqual(wanted);
});

test('a decimal of varying scale is exact text', async () => {
  const name = 'io.debezium.data.VariableScaleDecimal';
  const schema = avroRecord({ v: avroRecord({ scale: 'int', value: 'bytes' }, name) });
  const { rows } = await stored(openAvro(schema), [avroEncoder(schema)({ v: { scale: 3, value: Buffer.of(7) } })]);
  const inEnvelope = struct({ v: struct({ scale: { type: 'int32' }, value: { type: 'bytes' } }, { name }) });
  expect([rows, (await fromEnvelopes([envelope(inEnvelope, { v: { scale: 3, value: 'Bw==' } })])).rows]).toEqual([
    [{ v: '0.007' }],
    [{ v: '0.007' }],
  ]);
});

test('a decimal may be a number, and text of digits is still base64', async () => {
  const schema = struct({ v: { type: 'bytes', name: `${CONNECT}.Decimal`, parameters: { scale: '2' } } });
  const { types, rows } = await fromEnvelopes([envelope(schema, { v: 12.34 }), envelope(schema, { v: '1234' })]);
  expect([types.v, rows]).toEqual([
    'decimal(38, 2)',
    [{ v: 12.34 }, { v: Buffer.from('1234', 'base64').readIntBE(0, 3) / 100 }],
  ]);
});

test('a change topic is stored as a log, across a change of schema', async () => {
  const change = (columns) => struct({ before: struct(columns), after: struct(columns), op: { type: 'string' } });
  const [first, second] = [
    change({ id: { type: 'int32' } }),
    change({ id: { type: 'int64' }, tags: { type: 'array', items: { type: 'string' } } }),
  ];
  const { types, rows, bad } = await fromEnvelopes([
    envelope(first, { before: null, after: { id: 1 }, op: 'c' }),
    JSON.stringify({ payload: { before: { id: 1 }, after: { id: 1, tags: ['a'] }, op: 'u' }, schema: second }, null, 2),
    envelope(first, { before: { id: 1 }, after: null, op: 'd' }),
    envelope(null, null),
    null,
  ]);
  expect([types.after, bad]).toEqual(['struct<id: long, tags: list<string>>', []]);
  expect(rows.map(({ op, after }) => [op, after])).toEqual([
    ['c', { id: 1, tags: null }],
    ['u', { id: 1, tags: ['a'] }],
    ['d', null],
  ]);
});

test('maps, payloads that are no struct and payloads with no schema are read', async () => {
  const map = (type) => ({ type: 'map', keys: { type }, values: { type: 'int32' } });
  const { types, rows } = await fromEnvelopes([
    envelope(struct({ a: map('string'), b: map('int32') }), { a: { k: 1 }, b: [[1, 2]] }),
    envelope({ type: 'int32' }, 5),
    envelope(null, { free: true }),
  ]);
  expect(types).toEqual({ a: 'map<string, int>', b: 'json', value: 'int', free: 'boolean' });
  expect(rows).toMatchObject([{ a: { k: 1 }, b: [[1, 2]] }, { value: 5 }, { free: true }]);
});

test.each([
  ['{"id": 1}', /not an envelope/],
  ['{"payload": {}}', /not an envelope/],
  ['{"schema": {"type": "struct"', /cut off/],
  [envelope({ type: 'money' }, 1), /not one of Kafka Connect/],
  [envelope(struct({ id: { type: 'int32' } }), { id: 'x' }), /not a number/],
  [envelope(struct({ id: { type: 'int32' } }), { other: 1 }), /no such field/],
])('%s is a bad record', async (record, cause) => {
  expect((await fromEnvelopes([record])).bad).toMatchObject([{ record: 0, cause: expect.stringMatching(cause) }]);
});
