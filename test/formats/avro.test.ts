import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { typesOf } from '../support/decoding.ts';
import { avroEncoder, avroRecord, exact, openAvro, openFormat, stored } from '../support/schemas.ts';

/** Stores each value as the field `v` of a record. */
async function column(type: unknown, values: unknown[], declared?: string) {
  const schema = avroRecord({ v: type });
  const records = values.map((v) => avroEncoder(schema)({ v }));
  const { types, rows, bad } = await stored(openAvro(schema), records, declared ? { v: declared } : {});
  return { type: types.v, values: rows.map((row) => row.v), rest: rows.map((row) => row._rest), bad };
}

const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });
const decimal = (precision: number, scale: number) => logical('bytes', 'decimal', { precision, scale });
const unscaled = (value: bigint, bytes = 26) =>
  Buffer.from(
    BigInt.asUintN(bytes * 8, value)
      .toString(16)
      .padStart(bytes * 2, '0'),
    'hex',
  );

describe('types', () => {
  test('longs keep every digit', async () => {
    const longs = [2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n, -(2n ** 53n) - 1n];
    expect(await column('long', [...longs, -(2 ** 52 + 3)])).toMatchObject({
      type: 'long',
      values: [...longs.map(exact), -(2 ** 52 + 3)],
    });
  });

  test('random nested records come back equal', async () => {
    const item = avroRecord({ n: 'long', text: ['string', 'null'] }, 'Item');
    const schema = avroRecord({
      i: 'int',
      d: 'double',
      f: 'float',
      b: 'boolean',
      items: ['null', { type: 'array', items: item }],
    });
    const items = fc.array(
      fc.record({ n: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), text: fc.option(fc.string({ unit: 'grapheme' })) }),
    );
    const row = fc.record({ i: fc.integer(), d: fc.double(), f: fc.float(), b: fc.boolean(), items: fc.option(items) });
    const format = await openAvro(schema);
    const decoder = format.decoder(format.fields!, 'add');
    const encode = avroEncoder(schema);
    const property = fc.property(fc.array(row), (rows) => {
      expect(rowsOf(decoder.decode(rawBatchOf(rows.map(encode))).batch)).toEqual(rows);
    });
    await fc.assert(property, { seed: 1 });
  });

  test.each([
    [logical('long', 'timestamp-millis'), 1777888800123, 'timestamp', '2026-05-04T10:00:00.123Z'],
    [logical('long', 'timestamp-micros'), 1777888800123000, 'timestamp', '2026-05-04T10:00:00.123Z'],
    [logical('long', 'timestamp-nanos'), 1777888800123456789n, 'timestamp', '2026-05-04T10:00:00.123456Z'],
    [logical('long', 'timestamp-nanos'), -1, 'timestamp', '1969-12-31T23:59:59.999999Z'],
    [logical('long', 'timestamp-millis'), -62135596800000, 'timestamp', '0001-01-01T00:00:00Z'],
    [logical('long', 'timestamp-micros'), 253402300799999999n, 'timestamp', '9999-12-31T23:59:59.999999Z'],
    [logical('long', 'local-timestamp-millis'), 1777888800123, 'timestamp_ntz', '2026-05-04T10:00:00.123'],
    [logical('int', 'date'), -1, 'date', '1969-12-31'],
    [logical('int', 'time-millis'), 86399999, 'time', '23:59:59.999'],
    [logical('long', 'time-micros'), 1, 'time', '00:00:00.000001'],
    [logical('string', 'uuid'), 'F79C3E09-677C-4BBD-A479-3F349CB785E7', 'uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
    [
      logical('fixed', 'uuid', { name: 'U', size: 16 }),
      Buffer.alloc(16, 0xab),
      'uuid',
      'abababab-abab-abab-abab-abababababab',
    ],
    [
      logical('fixed', 'decimal', { name: 'D', size: 3, precision: 6, scale: 2 }),
      unscaled(-1n, 3),
      'decimal(6, 2)',
      -0.01,
    ],
    [logical('bytes', 'big-decimal'), Buffer.of(2, 3, 7), 'string', '30000'],
    [
      logical('fixed', 'duration', { name: 'D', size: 12 }),
      Buffer.from(Uint32Array.of(1, 2, 2 ** 32 - 1).buffer),
      'struct<months: long, days: long, milliseconds: long>',
      { months: 1, days: 2, milliseconds: 2 ** 32 - 1 },
    ],
    [logical('string', 'timestamp-millis'), 'kept', 'string', 'kept'],
    [decimal(2, 5), Buffer.of(1), 'binary', 'AQ=='],
    [{ type: 'fixed', name: 'F', size: 2 }, Buffer.of(1, 2), 'fixed(2)', 'AQI='],
    [{ type: 'enum', name: 'E', symbols: ['A', 'B'] }, 'B', 'string', 'B'],
    [{ type: 'map', values: ['null', 'int'] }, { a: 1, b: null }, 'map<string, int>', { a: 1, b: null }],
    [
      { type: 'array', logicalType: 'map', items: avroRecord({ key: 'int', value: 'string' }, 'Pair') },
      [
        { key: 1, value: 'old' },
        { key: 2, value: 'b' },
        { key: 1, value: 'new' },
      ],
      'map<int, string>',
      { 1: 'new', 2: 'b' },
    ],
  ])('%j with the value %o is stored as %s', async (type, value, columnType, expected) => {
    expect(await column(type, [value])).toMatchObject({ type: columnType, values: [expected], bad: [] });
  });

  test('a logical type beside the type counts, also for a union', async () => {
    const fields = [
      { name: 'a', type: 'long', logicalType: 'timestamp-millis' },
      { name: 'b', type: ['null', 'long'], logicalType: 'timestamp-micros' },
    ];
    const schema = { type: 'record', name: 'Row', fields };
    const { rows } = await stored(openAvro(schema), [avroEncoder(schema)({ a: 1000, b: 1000000 })]);
    expect(rows).toEqual([{ a: '1970-01-01T00:00:01Z', b: '1970-01-01T00:00:01Z' }]);
  });

  test('decimals are exact', async () => {
    const nines = 10n ** 38n - 1n;
    const { type, values } = await column(decimal(38, 3), [
      unscaled(7n, 1),
      unscaled(30_000_000n, 4),
      unscaled(-10n, 1),
      unscaled(-nines),
    ]);
    expect(type).toBe('decimal(38, 3)');
    expect(values).toEqual([0.007, exact('30000.000'), exact('-0.010'), exact(`-${'9'.repeat(35)}.999`)]);
  });

  test('decimals of any length agree with bigint arithmetic', async () => {
    const numbers = fc.nat(126).chain((bits) => fc.bigInt(-(2n ** BigInt(bits)), 2n ** BigInt(bits)));
    const values = await fc.sample(numbers, { seed: 1, numRuns: 500 });
    const schema = avroRecord({ v: logical('fixed', 'decimal', { name: 'D', size: 16, precision: 38 }) });
    const format = await openAvro(schema);
    const { batch } = format
      .decoder(format.fields!, 'add')
      .decode(rawBatchOf(values.map((value) => unscaled(value, 16))));
    expect(rowsOf(batch).map((row) => row.v)).toEqual(values);
  });

  test('a decimal of 60 digits gets the widest column, and larger values are kept as text or refused by name', async () => {
    const values = [unscaled(125n), unscaled(10n ** 59n + 1n)];
    const huge = `1${'0'.repeat(57)}.01`;
    expect(await column(decimal(60, 2), values)).toMatchObject({
      type: 'decimal(38, 2)',
      values: [1.25, null],
      rest: [null, { v: huge }],
    });
    expect((await column(decimal(60, 2), values, 'string')).values).toEqual(['1.25', huge]);
    expect((await column(decimal(60, 2), values, 'decimal(38, 2)')).bad).toMatchObject([
      { record: 1, field: 'v', fix: 'mend the record, or declare the field as string' },
    ]);
  });

  test('a value that its logical type cannot hold keeps its row', async () => {
    const never = 2n ** 63n - 1n;
    expect(await column(logical('long', 'timestamp-millis'), [0, never, 253402300800000])).toMatchObject({
      values: ['1970-01-01T00:00:00Z', null, null],
      rest: [null, { v: exact(never) }, { v: 253402300800000 }],
    });
    expect((await column(logical('string', 'uuid'), ['n/a'])).rest).toEqual([{ v: 'n/a' }]);
  });

  test('a default that does not match the first branch is no obstacle', async () => {
    const schema = { type: 'record', name: 'Row', fields: [{ name: 'v', type: ['null', 'int'], default: 7 }] };
    expect((await stored(openAvro(schema), [Buffer.of(0), Buffer.of(2, 10)])).rows).toEqual([{ v: null }, { v: 5 }]);
  });

  test('a union keeps its branch and value', async () => {
    expect(
      await column(['null', 'int', 'double', 'string'], [null, { int: 1 }, { double: 1 }, { string: '1' }]),
    ).toMatchObject({
      type: 'struct<int: int, double: double, string: string>',
      values: [
        null,
        { int: 1, double: null, string: null },
        { int: null, double: 1, string: null },
        { int: null, double: null, string: '1' },
      ],
    });
    const records = [
      avroRecord({ id: 'int' }, 'a.Event'),
      avroRecord({ id: 'int' }, 'b.Event'),
      avroRecord({ id: 'int' }, 'b.Other'),
    ];
    expect((await column(records, [{ 'b.Event': { id: 1 } }])).values).toEqual([
      { a_Event: null, b_Event: { id: 1 }, Other: null },
    ]);
    expect((await column([logical('long', 'timestamp-millis'), 'null'], [null, 0])).values).toEqual([
      null,
      '1970-01-01T00:00:00Z',
    ]);
  });

  test('recursive and empty records are JSON', async () => {
    const node = avroRecord(
      { at: logical('int', 'date'), next: ['null', 'Node'], kids: { type: 'array', items: 'Node' } },
      'Node',
    );
    const leaf = (at) => ({ at, next: null, kids: [] });
    const tree = (day) => ({
      at: day(0),
      next: { ...leaf(day(1)), kids: [leaf(day(2))] },
      kids: [leaf(day(3)), leaf(day(4))],
    });
    const shown = tree((days) => `1970-01-0${days + 1}`);
    expect(await column(node, [tree(Number), leaf(0)])).toMatchObject({
      type: 'json',
      values: [shown, leaf('1970-01-01')],
    });
    expect(await stored(openAvro(node), [avroEncoder(node)(tree(Number))])).toMatchObject({
      types: { at: 'date', next: 'json', kids: 'list<json>' },
      rows: [shown],
    });
    expect(await column(['null', avroRecord({}, 'Ping')], [{}, null])).toMatchObject({
      type: 'json',
      values: [{}, null],
    });
  });

  test('a schema that is no record gives the column value, and a union of records a column for each', async () => {
    expect((await stored(openAvro('string'), [Buffer.of(2, 97)])).rows).toEqual([{ value: 'a' }]);
    const events = [avroRecord({ id: 'int' }, 'Made'), avroRecord({ id: 'int' }, 'Paid')];
    expect((await stored(openAvro(events), [Buffer.of(2, 6)])).rows).toEqual([{ Made: null, Paid: { id: 3 } }]);
  });

  test('blocks that state their size are read', async () => {
    const format = openAvro(avroRecord({ v: { type: 'array', items: 'int' } }));
    expect((await stored(format, [Buffer.of(3, 4, 2, 4, 2, 6, 0)])).rows).toEqual([{ v: [1, 2, 3] }]);
  });
});

describe('declared types', () => {
  test.each([
    ['long', 1777888800123, 'timestamp(ms)', '2026-05-04T10:00:00.123Z'],
    ['double', 1777888800.5, 'timestamp(s)', '2026-05-04T10:00:00.500Z'],
    ['string', '2026-05-04T19:00:00+09:00', 'timestamp', '2026-05-04T10:00:00Z'],
    [logical('long', 'timestamp-millis'), 1000, 'timestamp(s)', '1970-01-01T00:00:01Z'],
    [logical('long', 'timestamp-nanos'), 1001, 'long', 1001],
    [logical('string', 'uuid'), 'n/a', 'string', 'n/a'],
    ['long', -7, 'int', -7],
    ['long', 7, 'string', '7'],
    [avroRecord({}, 'Ping'), {}, 'string', '{}'],
    ['double', 19.99, 'decimal(6, 2)', 19.99],
    [decimal(6, 2), unscaled(1999n, 2), 'double', 19.99],
    [decimal(6, 2), unscaled(-1999n, 2), 'decimal(30, 2)', -19.99],
    ['string', '{"a": [1]}', 'json', { a: [1] }],
    [avroRecord({ a: 'int' }, 'Inner'), { a: 1 }, 'json', { a: 1 }],
    ['bytes', Buffer.from('é'), 'string', 'é'],
    [['int', 'double'], { int: 2 }, 'double', 2],
  ])('%j with the value %o converts to %s', async (type, value, declared, expected) => {
    expect(await column(type, [value], declared)).toMatchObject({ values: [expected], bad: [] });
  });

  test.each([
    ['long', 2 ** 31, 'int'],
    ['long', 2n ** 53n + 1n, 'double'],
    ['double', 7.5, 'long'],
    ['double', 0.1, 'float'],
    ['double', 0.001, 'decimal(6, 2)'],
    [decimal(38, 0), unscaled(10n ** 30n + 1n), 'double'],
    ['long', 1777888800123, 'timestamp'],
    ['long', 1777888800123456, 'timestamp(ms)'],
    ['string', '{', 'json'],
    ['bytes', Buffer.of(0xff), 'string'],
    ['int', 1, 'list<int>'],
    [{ type: 'array', items: 'string' }, ['1', 'x'], 'list<int>'],
    [['null', 'int'], null, 'int not null'],
  ])('%j with the value %o does not fit %s', async (type, value, declared) => {
    const { values, bad } = await column(type, [value], declared);
    expect({ values, bad }).toMatchObject({ values: [], bad: [{ record: 0, field: 'v', fix: expect.any(String) }] });
  });
});

describe('damage', () => {
  const HUGE = [0xfe, 0xff, 0xff, 0xff, 0x0f];
  const doubling = (levels) =>
    Array.from({ length: levels }).reduce(
      (inner, _, level) => avroRecord({ a: inner, b: level === 0 ? inner : `T${level - 1}` }, `T${level}`),
      'int',
    );

  test.each([
    ['string', HUGE, /claims|ends too early/],
    ['string', [1], /ends too early/],
    ['string', [2, 0xff], /not valid UTF-8/],
    ['boolean', [2], /neither 0 nor 1/],
    ['int', [0xff, 0xff, 0xff, 0xff, 0x7f], /longer than 32 bits/],
    ['long', Array(11).fill(0xff), /longer than 64 bits/],
    [['null', 'int'], [4], /no such branch/],
    [['string', 'int'], [1], /no such branch/],
    [{ type: 'enum', name: 'E', symbols: ['A'] }, [2], /no such symbol/],
    [{ type: 'array', items: 'null' }, HUGE, /far more values/],
    [avroRecord({ again: 'Loop' }, 'Loop'), [], /nested too deeply/],
    [avroRecord({ next: ['null', 'Node'] }, 'Node'), Array(100_000).fill(2), /nested too deeply/],
  ])('%j is a bad record that names the field', async (type, bytes, cause) => {
    const { rows, bad } = await stored(openAvro(avroRecord({ outer: avroRecord({ v: type }, 'Outer') })), [
      Buffer.from(bytes),
    ]);
    expect({ rows, bad }).toMatchObject({ rows: [], bad: [{ field: 'outer.v', cause: expect.stringMatching(cause) }] });
  });

  test('a deep type that contains itself never overflows the stack', async () => {
    const lists = Array.from({ length: 60 }).reduce((items) => ({ type: 'array', items }), 'Deep');
    const schema = avroRecord({ lists }, 'Deep');
    const nested = (levels: number) => Buffer.of(...Array(levels).fill(2), ...Array(levels + 1).fill(0));
    const records = Array.from({ length: 101 }, (_, depth) => nested(depth * 60));
    const { rows, bad } = await stored(openAvro(schema), records);
    expect([rows.length, bad.length]).toEqual([9, 92]);
    expect(bad.at(-1)!.cause).toMatch(/nested too deeply/);
  });

  test('two halves of a character in two records do not pass as text', async () => {
    const { rows, bad } = await stored(openAvro('string'), [
      Buffer.of(2, 0xc3),
      Buffer.of(2, 0xa9),
      Buffer.of(4, 0xc3, 0xa9),
    ]);
    expect([rows, bad.map(({ record }) => record)]).toEqual([[{ value: 'é' }], [0, 1]]);
  });

  test('bytes after the record point to the registry', async () => {
    const { bad } = await stored(openAvro(avroRecord({ v: 'int' })), [Buffer.of(0, 0, 0, 0, 1, 2)]);
    expect(bad[0].fix).toContain('set format.registry');
  });

  test('a short schema that stands for a vast one is refused', async () => {
    await expect(openAvro(doubling(40))).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringContaining('over 50000 fields'),
    });
  });
});

describe('schema files', () => {
  test('give their fields before any record, also when saved on Windows', async () => {
    const text = `\ufeff${JSON.stringify(avroRecord({ id: 'long', nothing: 'null' }), null, 2).replaceAll('\n', '\r\n')}`;
    const format = await openFormat(avroFormat, { schema_file: 'a.avsc' }, { 'a.avsc': text });
    expect(typesOf(format.fields!)).toEqual({ id: 'long' });
  });

  test.each([
    [{}, /a\.avsc does not exist/],
    [{ 'a.avsc': '{"type":' }, /a\.avsc cannot be used/],
    [{ 'a.avsc': JSON.stringify(avroRecord({ v: 'Money' })) }, /the type Money is not defined/],
  ])('name what is wrong with them', async (files, message) => {
    await expect(openFormat(avroFormat, { schema_file: 'a.avsc' }, files)).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringMatching(message),
    });
  });
});
