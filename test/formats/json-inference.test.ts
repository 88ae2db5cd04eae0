import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { JsonDecoder } from '../../connectors/formats/json/decoder.ts';
import { childrenOf, REST_FIELD, withChildren } from '../../core/columns/types.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { decodeLearning, fieldsOf, plainRows, typesOf } from '../support/decoding.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';

const format = { decoder: (fields, policy) => new JsonDecoder(fields, policy) };
const learn = (records, known) => decodeLearning(format, rawBatchOf(records), known);
const inferredFrom = (...records) => learn(records).batch.fields;
const restOf = ({ batch }) => rowsOf(batch).map((row) => row._rest);

test.each([
  [['1', '-2'], 'long'],
  [['1', '1.5'], 'double'],
  [['1.0'], 'double'],
  [['1', '18446744073709551615'], 'decimal(38, 0)'],
  [['true', 'null'], 'boolean'],
  [['"42"'], 'string'],
  [['"2026-05-04"'], 'date'],
  [['"2026-05-04T10:00:00Z"', '"2026-05-04 10:00:00"'], 'timestamp'],
  [['"2026-05-04T10:00:00Z"', '"soon"'], 'string'],
  [['[]', '[[1],[2.5]]'], 'list<list<double>>'],
  [['{}', '{"a":[{"b":1},{"c":"x"}]}'], 'struct<a: list<struct<b: long, c: string>>>'],
])('%j infers %s', (values, type) => {
  expect(typesOf(inferredFrom(...values.map((value) => `{"v":${value}}`)))).toEqual({ v: type });
});

test('a field whose type drifts gets a column, and no value is converted or dropped', () => {
  const decoded = learn(['null', '[]', '1', '1.5', '"x"'].map((value) => `{"v":${value}}`));
  expect(plainRows(decoded)).toEqual([
    { v: null, _rest: null },
    { v: null, _rest: { v: [] } },
    { v: 1, _rest: null },
    { v: 1.5, _rest: null },
    { v: null, _rest: { v: 'x' } },
  ]);
});

test('nulls and empty values infer nothing, and the empty ones are kept', () => {
  expect(plainRows(learn(['{"id":1,"a":null,"b":[],"c":{},"d":[null]}']))).toEqual([
    { id: 1, _rest: { b: [], c: {}, d: [null] } },
  ]);
});

test.each([
  ['1', '1.5'],
  ['1', '"2"'],
  ['1.5', '9007199254740993'],
  ['"a"', '1'],
  ['"a"', '"\\ud83d"'],
  ['true', '"true"'],
  ['"2026-05-04T10:00:00Z"', '1777888800'],
  ['{"a":1}', '[1]'],
  ['[1]', '[2, "x", 3]'],
])('a column inferred from %s keeps the row of %s and sets the value aside', (first, later) => {
  const { batch, bad } = learn([`{"v":${later}}`], inferredFrom(`{"v":${first}}`));
  expect([rowsOf(batch), bad]).toEqual([[{ v: null, _rest: `{"v":${later}}` }], []]);
});

test('a value that does not fit a declared field is a bad record, and teaches nothing', () => {
  const { bad, discovered } = learn(['{"fresh":1,"v":"x"}'], fieldsOf({ v: 'long' }));
  expect([bad.length, discovered]).toEqual([1, []]);
});

test('a key that differs from a field only by case, an empty key and a key named _rest are all kept', () => {
  const decoded = learn(['{"id":1,"ID":2,"":3,"_rest":{"a":4}}']);
  expect(plainRows(decoded)).toEqual([{ id: 1, _rest: { ID: 2, '': 3, _rest: { a: 4 } } }]);
});

test('what the schema did not take is nested as the record was, and a list goes whole', () => {
  const fields = [...fieldsOf({ s: 'struct<t: struct<a: int>>', l: 'list<struct<a: int>>' }), REST_FIELD];
  const raw = rawBatchOf(['{"x":0,"s":{"t":{"b":2,"a":1},"c":3},"l":[{"a":1},{"a":2,"b":3}]}', '{"s":{"t":{"a":1}}}']);
  const decoded = format.decoder(fields, 'add').decode(raw);
  expect(restOf(decoded)).toEqual(['{"x":0,"s":{"t":{"b":2},"c":3},"l":[{"a":1},{"a":2,"b":3}]}', null]);
  expect(plainRows(decoded)[0]).toMatchObject({ s: { t: { a: 1 } }, l: [{ a: 1 }, { a: 2 }] });
  expect(typesOf(decoded.discovered)).toEqual({
    x: 'long',
    s: 'struct<t: struct<b: long>, c: long>',
    l: 'list<struct<b: long>>',
  });
});

test('new fields appear inside declared lists and maps', () => {
  const known = fieldsOf({ m: 'map<string, struct<a: int>>' });
  expect(typesOf(learn(['{"m":{"k":{"a":1,"b":true}}}'], known).batch.fields)).toEqual({
    m: 'map<string, struct<a: int, b: boolean>>',
  });
});

test('columns that another format gave the table take their usual JSON spelling', () => {
  const guessed = (field) => ({
    ...field,
    inferred: true,
    type: withChildren(field.type, childrenOf(field.type).map(guessed)),
  });
  const record = { m: { 1: 'aGk=' }, t: '10:00:00' };
  const known = fieldsOf({ m: 'map<int, binary>', t: 'time' }).map(guessed);
  expect(plainRows(learn([JSON.stringify(record)], known))).toEqual([record]);
});

test('what is nested deeper than a type may be is inferred as json', () => {
  const record = `{"v":${'['.repeat(60)}1${']'.repeat(60)}}`;
  const decoded = learn([record]);
  expect(typesOf(decoded.batch.fields)).toEqual({ v: `${'list<'.repeat(32)}json${'>'.repeat(32)}` });
  expect(plainRows(decoded)).toEqual([JSON.parse(record)]);
});

test('records with ever new keys report a bounded number of fields, and keep them all', () => {
  const records = Array.from({ length: 6000 }, (_, index) => `{"key${index}":1}`);
  const decoded = format.decoder([REST_FIELD], 'add').decode(rawBatchOf(records));
  expect(decoded.discovered.length).toBeLessThan(5000);
  expect(restOf(decoded)).toEqual(records);
});

test('without _rest to take it, a value that does not fit an inferred column is a bad record', () => {
  const { bad } = format.decoder(inferredFrom('{"v":1}'), 'ignore').decode(rawBatchOf(['{"v":1.5}']));
  expect(bad).toMatchObject([{ field: 'v' }]);
});

test('any records can be put together again from their columns and _rest', async () => {
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, true, 0, 7, -1.5, '', 'x', 'é"'),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('object'),
    ),
    object: fc.dictionary(fc.constantFrom('a', 'b', 'c', 'A', '', 'a.b', '_rest'), tie('value'), { maxKeys: 4 }),
  }));
  const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
  const withoutNulls = (value) => {
    if (!isObject(value)) return Array.isArray(value) ? value.map(withoutNulls) : value;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, item]) => (item === null ? [] : [[key, withoutNulls(item)]])),
    );
  };
  const joined = (row, rest) => {
    if (!isObject(row) || !isObject(rest)) return rest;
    return {
      ...row,
      ...Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, joined(row[key], value)])),
    };
  };
  const property = fc.property(fc.array(fc.array(object, { maxLength: 5 }), { maxLength: 4 }), (batches) => {
    let fields = [];
    for (const records of batches) {
      const decoded = learn(
        records.map((record) => JSON.stringify(record)),
        fields,
      );
      fields = decoded.batch.fields;
      const rows = plainRows(decoded);
      expect(rows.map(({ _rest, ...row }) => withoutNulls(joined(row, _rest ?? {})))).toEqual(
        records.map(withoutNulls),
      );
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
