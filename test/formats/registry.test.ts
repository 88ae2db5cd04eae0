import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { jsonFormat } from '../../connectors/formats/json/format.ts';
import { protobufFormat } from '../../connectors/formats/protobuf/format.ts';
import { REST_FIELD } from '../../core/columns/types.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { plainRows, typesOf } from '../support/decoding.ts';
import { framed, TestRegistry } from '../support/registry.ts';
import { avroEncoder, avroRecord, openFormat, stored } from '../support/schemas.ts';

let registry: TestRegistry;
beforeEach(async () => void (registry = await TestRegistry.start()));
afterEach(() => registry.close());

const open = (definition = avroFormat as any, options = {}) =>
  openFormat(definition, { registry: { url: registry.url, ...options } });

/** Registers a record schema, and returns its serializer. */
function writer(fields: Record<string, unknown>) {
  const schema = avroRecord(fields);
  const id = registry.register('rows-value', { schema: JSON.stringify(schema) });
  return (value: object) => framed(id, avroEncoder(schema)(value));
}

describe('the client', () => {
  test('bad framing, an unknown id and another schema type spoil only their own records', async () => {
    const write = writer({ id: 'int' });
    const proto = registry.register('other', { schemaType: 'PROTOBUF', schema: '' });
    const broken = registry.register('other', { schema: '"nonsense"' });
    const { rows, bad } = await stored(open(), [
      write({ id: 1 }),
      '{"id":2}',
      '',
      framed(99, [2]),
      framed(proto),
      framed(broken),
      write({ id: 3 }),
    ]);
    expect(rows).toEqual([{ id: 1 }, { id: 3 }]);
    expect(bad.map(({ cause }) => cause)).toEqual([
      'the record does not start with a zero byte and a schema id',
      'the record does not start with a zero byte and a schema id',
      'the registry has no schema 99',
      'schema 2 is of type PROTOBUF, not AVRO',
      'schema 3 cannot be used: the type nonsense is not defined before its use',
    ]);
  });

  test('fetches a schema once, but asks again for an id that was unknown', async () => {
    const format = await open();
    expect((await stored(format, [framed(1, [2])])).bad).toHaveLength(1);
    writer({ id: 'int' });
    for (let round = 0; round < 3; round++) expect((await stored(format, [framed(1, [2])])).rows).toEqual([{ id: 1 }]);
    expect(registry.paths).toEqual(['/schemas/ids/1', '/schemas/ids/1']);
  });

  test('rides out a short outage, and calls a long one unavailable without rejecting anything', async () => {
    const records = [writer({ id: 'int' })({ id: 1 })];
    const format = await open();
    registry.failures.push(503, 429, 500, 502, 503, 503);
    await expect(stored(format, records)).rejects.toMatchObject({ kind: 'unavailable' });
    expect(await stored(format, records)).toMatchObject({ rows: [{ id: 1 }], bad: [] });
  });

  test('moves on to the next address when one is down', async () => {
    const failing = await TestRegistry.start();
    failing.failures.push(...Array(10).fill(503));
    const { rows } = await stored(open(avroFormat, { url: `${failing.url}, ${registry.url}/` }), [
      writer({ id: 'int' })({ id: 1 }),
    ]);
    await failing.close();
    expect([rows, failing.paths.length]).toEqual([[{ id: 1 }], 1]);
  });

  test('a 404 from something that is no registry stops the pipeline and rejects nothing', async () => {
    const format = open(avroFormat, { url: `${registry.url}/wrong` });
    await expect(stored(format, [framed(1)])).rejects.toMatchObject({
      kind: 'config',
      fix: expect.stringContaining('registry.url'),
    });
  });

  test('logs in with a password, a token or the address, and never shows them', async () => {
    const records = [writer({ id: 'int' })({ id: 1 })];
    const inUrl = (password) => registry.url.replace('//', `//key:${password}@`);
    registry.authorization = `Basic ${btoa('key:s3/cret')}`;
    expect((await stored(open(avroFormat, { username: 'key', password: 's3/cret' }), records)).rows).toHaveLength(1);
    expect((await stored(open(avroFormat, { url: inUrl('s3%2Fcret') }), records)).rows).toHaveLength(1);
    registry.authorization = 'Bearer t0ken';
    expect((await stored(open(avroFormat, { token: 't0ken\n' }), records)).rows).toHaveLength(1);
    await expect(stored(open(avroFormat, { url: inUrl('s3cret') }), records)).rejects.toMatchObject({
      kind: 'denied',
      message: `the schema registry at ${registry.url} refused the credentials (HTTP 401)`,
    });
  });

  test('follows references through other references', async () => {
    const refer = (name, subject) => ({ name, subject, version: 1 });
    registry.register('a/b c', { schema: JSON.stringify({ type: 'enum', name: 'x.Unit', symbols: ['EUR'] }) });
    registry.register('money', {
      schema: JSON.stringify(avroRecord({ unit: 'Unit' }, 'x.Money')),
      references: [refer('x.Unit', 'a/b c')],
    });
    const schema = JSON.stringify(avroRecord({ price: 'x.Money' }));
    const id = registry.register('rows', { schema, references: [refer('x.Money', 'money')] });
    const orphan = registry.register('rows', { schema, references: [refer('x.Money', 'gone')] });
    expect(await stored(open(), [framed(id, [0]), framed(orphan, [0])])).toMatchObject({
      rows: [{ price: { unit: 'EUR' } }],
      bad: [{ cause: expect.stringContaining('version 1 of subject gone') }],
    });
  });

  test('message indexes choose among the messages of a Protobuf file', async () => {
    const schema =
      'syntax = "proto3"; message A { int32 a = 1; } enum E { X = 0; } message B { int32 b = 1; message C { int32 c = 1; } }';
    const id = registry.register('rows', { schemaType: 'PROTOBUF', schema });
    const paths = [[0], [2, 0], [2, 2], [4, 2, 0], [2, 4], [4, 0, 0], [1]];
    const { rows, bad } = await stored(
      open(protobufFormat),
      paths.map((path) => framed(id, path, [8, 7])),
    );
    expect(rows.map((row) => Object.keys(row).find((name) => row[name] === 7))).toEqual(['a', 'a', 'b', 'c']);
    expect(bad.map(({ record }) => record)).toEqual([4, 5, 6]);
  });
});

describe('changing schemas', () => {
  const inferred = (name, type) => ({ name, type, required: false, inferred: true });

  async function decodeWith(fields, policy, records) {
    const format = await open();
    const raw = rawBatchOf(records);
    await format.prepare!(raw);
    return format.decoder(fields, policy).decode(raw);
  }

  test('a batch may mix schemas, and keeps its order', async () => {
    const [first, second] = [writer({ id: 'int', old: 'string' }), writer({ fresh: 'float', id: 'long' })];
    const { types, rows } = await stored(open(), [
      first({ id: 1, old: 'a' }),
      second({ id: 2 ** 40, fresh: 1 }),
      null,
      first({ id: 3, old: 'b' }),
    ]);
    expect(types).toEqual({ id: 'long', old: 'string', fresh: 'float' });
    expect(rows).toEqual([
      { id: 1, old: 'a', fresh: null },
      { id: 2 ** 40, old: null, fresh: 1 },
      { id: 3, old: 'b', fresh: null },
    ]);
  });

  test('a child that is added under a null parent gets its column', async () => {
    const write = writer({ geo: ['null', avroRecord({ lat: 'double', city: 'string' }, 'Geo')] });
    expect((await stored(open(), [write({ geo: null })], { geo: 'struct<lat: double>' })).types).toEqual({
      geo: 'struct<lat: double, city: string>',
    });
  });

  test('widenings are discovered at any depth, but not for a declared column', async () => {
    const records = [
      writer({ n: 'long', m: { type: 'map', values: 'double' }, mine: 'long' })({ n: 1, m: {}, mine: 1 }),
    ];
    const map = {
      kind: 'map',
      key: { ...inferred('key', { kind: 'string' }), required: true },
      value: inferred('value', { kind: 'float' }),
    };
    const fields = [
      inferred('n', { kind: 'int' }),
      inferred('m', map),
      { name: 'mine', type: { kind: 'int' }, required: false },
    ];
    expect(typesOf((await decodeWith(fields, 'add', records)).discovered)).toEqual({
      n: 'long',
      m: 'map<string, double>',
    });
  });

  test('a changed type is never coerced: it goes to _rest with its row', async () => {
    const list = (items) => ({ type: 'array', items });
    const map = (values) => ({ type: 'map', values });
    const before = writer({
      v: 'long',
      tags: list('int'),
      m: map('int'),
      geo: avroRecord({ a: 'int', b: 'int' }, 'Geo'),
    });
    const after = writer({
      v: 'string',
      tags: list('string'),
      m: map('string'),
      geo: avroRecord({ a: 'int', b: 'boolean' }, 'Geo'),
    });
    const first = { v: 1, tags: [1], m: { k: 1 }, geo: { a: 1, b: 1 } };
    const { rows } = await stored(open(), [
      before(first),
      after({ v: '2', tags: ['x'], m: { k: 'y' }, geo: { a: 2, b: true } }),
    ]);
    expect(rows).toEqual([
      { ...first, _rest: null },
      {
        v: null,
        tags: null,
        m: null,
        geo: { a: 2, b: null },
        _rest: { v: '2', tags: ['x'], m: { k: 'y' }, geo: { b: true } },
      },
    ]);
  });

  test('a column outlives its type becoming a union', async () => {
    const [before, after] = [writer({ v: 'int' }), writer({ v: ['int', 'string'] })];
    expect((await stored(open(), [before({ v: 1 }), after({ v: 2 }), after({ v: 'x' })])).rows).toEqual([
      { v: 1, _rest: null },
      { v: 2, _rest: null },
      { v: null, _rest: { v: { string: 'x' } } },
    ]);
  });

  test('fields that the table does not take go to _rest', async () => {
    const { rows } = await stored(open(), [
      writer({ id: 'int', ID: 'int', _rest: 'string' })({ id: 1, ID: 2, _rest: 'mine' }),
    ]);
    expect(rows).toEqual([{ id: 1, _rest: { ID: 2, _rest: 'mine' } }]);
  });

  test('a closed schema rejects only the records that have a value for a new field, or one that does not fit', async () => {
    const write = writer({ id: ['int', 'string'], note: ['null', 'string'] });
    const records = [write({ id: 1, note: null }), write({ id: 2, note: 'x' }), write({ id: 'three', note: null })];
    const fields = [inferred('id', { kind: 'int' })];
    const rejecting = await decodeWith(fields, 'reject', records);
    expect([plainRows(rejecting), rejecting.bad.map(({ field }) => field)]).toEqual([[{ id: 1 }], ['note', 'id']]);
    const ignoring = await decodeWith(fields, 'ignore', records);
    expect([plainRows(ignoring), ignoring.bad.map(({ field }) => field)]).toEqual([[{ id: 1 }, { id: 2 }], ['id']]);
    expect(plainRows(await decodeWith([...fields, REST_FIELD], 'add', records))).toHaveLength(3);
  });
});

describe('framed JSON', () => {
  test('takes its columns from the JSON Schema, and infers what that leaves open', async () => {
    registry.register('geo', {
      schemaType: 'JSON',
      schema: JSON.stringify({ properties: { lat: { type: 'number' } } }),
    });
    const properties = {
      price: { type: 'number' },
      code: { type: ['string', 'null'] },
      at: { oneOf: [{ type: 'null' }, { type: 'string', format: 'date-time' }] },
      geo: { $ref: 'geo.json' },
      tags: { type: 'array', items: { $ref: '#/$defs/tag' } },
      counts: { type: 'object', additionalProperties: { type: 'integer' } },
      parent: { $ref: '#' },
      open: {},
    };
    const schema = JSON.stringify({ type: 'object', properties, $defs: { tag: { type: 'string' } } });
    const id = registry.register('rows', {
      schemaType: 'JSON',
      schema,
      references: [{ name: 'geo.json', subject: 'geo', version: 1 }],
    });
    const row = { price: 1, code: '2026-05-04', counts: { a: 1 }, open: true };
    const { types, rows, bad } = await stored(open(jsonFormat), [
      framed(id, '{"price":'),
      '{}',
      framed(id, JSON.stringify(row)),
    ]);
    expect(types).toEqual({
      price: 'double',
      code: 'string',
      at: 'timestamp',
      geo: 'struct<lat: double>',
      tags: 'list<string>',
      counts: 'map<string, long>',
      parent: 'json',
      open: 'boolean',
    });
    expect({ rows, bad }).toMatchObject({ rows: [row], bad: [{ record: 0 }, { record: 1 }] });
  });
});
