import { isUtf8 } from 'node:buffer';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { JsonDecoder } from '../../connectors/formats/json/decoder.ts';
import { formatScalar } from '../../core/columns/text.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { arbitraryTable } from '../support/arbitrary.ts';
import { fieldsOf, plainRows } from '../support/decoding.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';

function decode(types, records, policy = 'reject') {
  return new JsonDecoder(fieldsOf(types), policy).decode(rawBatchOf(records));
}

function valuesOf(type, texts) {
  const decoded = decode(
    { v: type },
    texts.map((text) => `{"v":${text}}`),
  );
  expect(decoded.bad).toEqual([]);
  return rowsOf(decoded.batch).map(({ v }) => v);
}

/** Writes a value as JSON, making each free choice of order, spacing and escapes by `pick`. */
function spell(value, type, pick) {
  const space = () => ['', '', '', ' ', '\r\n\t'][pick(5)];
  const joined = (items) => `${space()}${items.join(`${space()},${space()}`)}${space()}`;
  const escaped = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const quoted = (text) => (pick(4) === 0 ? `"${escaped(text)}"` : JSON.stringify(text));
  const member = (key, value, type) => `${quoted(key)}${space()}:${space()}${spell(value, type, pick)}`;
  if (value === null) return 'null';
  switch (type.kind) {
    case 'struct': {
      const present = type.fields.filter(({ name }) => value[name] !== null || pick(2) === 0);
      const shuffled = present.map((field) => [pick(3), field]).sort(([a], [b]) => a - b);
      return `{${joined(shuffled.map(([, { name, type }]) => member(name, value[name], type)))}}`;
    }
    case 'list':
      return `[${joined(value.map((element) => spell(element, type.element.type, pick)))}]`;
    case 'map':
      return `{${joined(value.map((entry) => member(String(entry.key), entry.value, type.value.type)))}}`;
    case 'json':
      return value;
    default: {
      const text = formatScalar(value, type);
      const isBare =
        ['boolean', 'int', 'long', 'float', 'double', 'decimal'].includes(type.kind) && !/NaN|Inf/.test(text);
      return isBare && pick(5) > 0 ? text : quoted(text);
    }
  }
}

function picker(seed) {
  return (count) => ((seed = Math.imul(seed, 1103515245) + 12345) >>> 16) % count;
}

describe('against a reference', () => {
  test('rows of any schema come back equal however they are spelled, between damaged records and batch after batch', async () => {
    // JSON's null in a json column is a missing value.
    const tables = arbitraryTable({ maxRows: 15 }).filter(
      ({ rows }) => !JSON.stringify(rows, (_, value) => (typeof value === 'bigint' ? 0 : value)).includes('"null"'),
    );
    const property = fc.property(tables, fc.integer(), ({ fields, rows }, seed) => {
      const pick = picker(seed);
      const decoder = new JsonDecoder(fields, 'reject');
      for (const batch of [rows, rows.toReversed()]) {
        const texts = batch.map((row) => Buffer.from(spell(row, { kind: 'struct', fields }, pick)));
        const raw = rawBatchOf(
          texts.flatMap((text, index) => [texts.at(index - 1).subarray(0, -1 - pick(text.length)), text]),
        );
        const before = raw.bytes.slice();
        const decoded = decoder.decode(raw);
        expect(rowsOf(decoded.batch)).toEqual(batch);
        expect([...decoded.batch.origins]).toEqual(batch.map((_, index) => index * 2 + 1));
        expect(decoded.bad.map(({ record }) => record)).toEqual(batch.map((_, index) => index * 2));
        expect(Buffer.compare(raw.bytes, before)).toBe(0);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('damaged input is accepted exactly when the reference parser accepts it, with the same values', () => {
    const sample =
      '{"s":"a\\n\\u00e9é김😀", "q":-10.25,"i":1200,"l":[0,1.5e+3,null],"o":{"b":true,"x":[{"y":false},"\\""]},"m":{"k":"v","":"w"},"z":0.12345678901234567}';
    const types = {
      s: 'string',
      q: 'double',
      i: 'long',
      l: 'list<double>',
      o: 'struct<b: boolean>',
      m: 'map<string, json>',
      z: 'double',
    };
    const bytes = [
      ...Buffer.from('{}[]",:\\ \n\t019.-+eEunt\0'),
      0x1f,
      0x7f,
      0x80,
      0xa0,
      0xbf,
      0xc0,
      0xc2,
      0xe0,
      0xed,
      0xf0,
      0xf4,
      0xf5,
      0xff,
    ];
    const pick = picker(2);
    const records = Array.from({ length: 40_000 }, () => {
      const record = [...Buffer.from(sample)];
      for (let edits = 1 + pick(2); edits > 0; edits--)
        record.splice(pick(record.length), pick(2), ...(pick(3) ? [bytes[pick(bytes.length)]] : []));
      return Buffer.from(record);
    });
    const isNumber = (value) => value === undefined || value === null || Number.isFinite(value);
    const expected = records.flatMap((record, index) => {
      try {
        const { s = null, q = null, i = null, l = null, o = null, m = null, z = null } = JSON.parse(record.toString());
        const fits =
          isUtf8(record) &&
          [q, z, ...(l ?? [])].every(isNumber) &&
          Number.isSafeInteger(i ?? 0) &&
          s?.isWellFormed() !== false;
        return fits ? [{ index, s, q, i: i === 0 ? 0 : i, l, o: o && { b: o.b ?? null }, m, z }] : [];
      } catch {
        return [];
      }
    });
    const decoded = decode(types, records, 'ignore');
    expect(expected.length).toBeGreaterThan(5000);
    expect(decoded.bad.length).toBeGreaterThan(5000);
    expect(plainRows(decoded).map((row, index) => ({ index: decoded.batch.origins[index], ...row }))).toEqual(expected);
  });

  test('text is accepted exactly when it is UTF-8', () => {
    const edges = [0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5];
    const texts = Array.from({ length: 16 ** 4 }, (_, index) =>
      [0, 4, 8, 12].map((shift) => edges[(index >> shift) & 15]),
    );
    const records = texts.map((text) => Buffer.from([...Buffer.from('{"v":"'), ...text, 0x22, 0x7d]));
    expect([...decode({ v: 'string' }, records).batch.origins]).toEqual(
      [...records.keys()].filter((index) => isUtf8(records[index])),
    );
  });

  test('doubles of any length are rounded correctly', () => {
    const pick = picker(3);
    const digits = (count) => Array.from({ length: count }, () => pick(10)).join('');
    const texts = Array.from({ length: 50_000 }, () => `${BigInt(digits(1 + pick(17)))}.${digits(1 + pick(24))}`);
    expect(valuesOf('double', texts)).toEqual(texts.map(Number));
  });
});

describe('values', () => {
  test('64-bit integers are exact', () => {
    const longs = [2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n, -(2n ** 52n + 3n), 10n ** 18n - 1n, 2n ** 32n, 0n];
    expect(valuesOf('long', longs.map(String))).toEqual(longs);
  });

  test('a whole number may be written with an exponent, a point or quotes', () => {
    expect(valuesOf('long', ['1e3', '7.0', '"42"', '-0', '1200e-2'])).toEqual([1000n, 7n, 42n, 0n, 12n]);
  });

  test('decimals never pass through a double', () => {
    expect(valuesOf('decimal(38, 3)', ['0.007', '3E+4', '-0.01', `${'9'.repeat(35)}.999`])).toEqual([
      7n,
      30_000_000n,
      -10n,
      10n ** 38n - 1n,
    ]);
  });

  test('a timestamp with a unit takes numbers and text', () => {
    const texts = ['1777888800123', '1777888800123.4', '"1777888800123"', '"2026-05-04T10:00:00.123Z"', '-1'];
    const micros = 1_777_888_800_123_000n;
    expect(valuesOf('timestamp(ms)', texts)).toEqual([micros, micros + 400n, micros, micros, -1000n]);
  });

  test('a declared string takes numbers and booleans as they are spelled', () => {
    expect(valuesOf('string', ['1.50', 'true', 'null'])).toEqual(['1.50', 'true', null]);
  });

  test('the last of a repeated key wins, whatever its type', () => {
    const types = {
      a: 'long',
      b: 'string',
      s: 'struct<x: int, y: int>',
      l: 'list<list<int>>',
      m: 'map<int, list<int>>',
    };
    const record =
      '{"a":1,"b":"x","s":{"x":1},"l":[[1],[2]],"m":{"1":[1],"2":[2],"1.0":[3]},"a":2,"b":null,"s":{"y":2},"l":[[3]]}';
    const row = {
      a: 2n,
      b: null,
      s: { x: null, y: 2 },
      l: [[3]],
      m: [
        { key: 2, value: [2] },
        { key: 1, value: [3] },
      ],
    };
    expect(rowsOf(decode(types, [record, record]).batch)).toEqual([row, row]);
  });

  test('a record may have a byte-order mark, indentation and a closing newline', () => {
    expect(plainRows(decode({ a: 'int' }, ['\ufeff{\r\n  "a" : 1\r\n}\n']))).toEqual([{ a: 1 }]);
  });
});

describe('bad records', () => {
  test.each([
    ['long', '7.5', /whole number/, /double or decimal/],
    ['long', '9223372036854775808', /too large for long/, /decimal\(38, 0\)/],
    ['int', '2147483648', /too large for int/, /long/],
    ['decimal(5, 2)', '0.007', /more decimal places/, /larger scale/],
    ['double', '"secret"', /not a number/, /string/],
    ['timestamp', '1777888800', /names no unit/, /timestamp\(s\)/],
    ['timestamp(ms)', '1777888800123456', /outside the years 1 to 9999/, /timestamp\(us\)/],
    ['date', '20260504', /expected date, found a number/, /declare/],
    ['string', '{"secret":1}', /expected string, found an object/, /json/],
    ['string', '"secret\\ud83d"', /surrogate/, /json/],
    ['list<int>', '"secret"', /expected list, found text/, /string/],
    ['list<int not null>', '[1,null]', /not null/, /remove/],
    ['map<int, int>', '{"secret":1}', /not a number/, /string/],
    ['long not null', 'null', /not null/, /remove/],
  ])('%s refuses %s, naming the field and not the value', (type, text, cause, fix) => {
    const { bad } = decode({ outer: `struct<v: ${type}>` }, [`{"outer":{"v":${text}}}`]);
    expect(bad).toMatchObject([
      { record: 0, field: 'outer.v', cause: expect.stringMatching(cause), fix: expect.stringMatching(fix) },
    ]);
    expect(bad[0].cause + bad[0].fix).not.toContain('secret');
  });

  test('a required field may be absent only together with its parent', () => {
    const { bad } = decode({ s: 'struct<v: int not null>' }, ['{}', '{"s":{}}']);
    expect(bad).toMatchObject([{ record: 1, field: 's.v' }]);
  });

  test.each([
    ['', 'the record is empty'],
    ['null', 'the record is not a JSON object'],
    ['[{"a":1}]', 'the record is a list, not a JSON object'],
    ['{"a":1', 'the JSON is cut off'],
    ['{"a":1}{"a":2}', 'more follows the JSON object, at byte 8'],
    ["{'a':1}", 'invalid JSON at byte 2: expected a key in double quotes'],
    ['{"a":NaN}', 'invalid JSON at byte 6: JSON has no word for a number that is not finite'],
    ['{"a":1,}', 'invalid JSON at byte 8: a comma follows the last item'],
    ['\0\0\0\0\x07{"a":1}', 'the record starts with a zero byte, as those framed for a schema registry do'],
  ])('%j is refused because %s', (record, cause) => {
    expect(decode({ a: 'int' }, [record]).bad).toMatchObject([{ cause }]);
  });

  test('a tombstone is neither a row nor bad', () => {
    const { batch, bad } = decode({ a: 'int' }, [null, '{"a":1}', null]);
    expect([[...batch.origins], bad]).toEqual([[1], []]);
  });

  test('nesting is accepted up to 64 levels and refused beyond', () => {
    const nested = (depth) => `{"v":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
    const { bad } = decode({ v: 'json' }, [nested(64), nested(65), nested(200_000)]);
    expect(bad).toMatchObject(
      [1, 2].map((record) => ({ record, cause: expect.stringContaining('more than 64 deep') })),
    );
  });

  test('an undeclared field is refused under reject and passed over under ignore', () => {
    const [types, records] = [{ s: 'struct<a: int>' }, ['{"s":{"b":[1],"a":1}}']];
    expect(decode(types, records).bad).toMatchObject([{ field: 's.b', cause: 'the schema has no such field' }]);
    const ignored = decode(types, records, 'ignore');
    expect([plainRows(ignored), ignored.discovered]).toEqual([[{ s: { a: 1 } }], []]);
  });
});
