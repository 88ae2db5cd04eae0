import { describe, expect, test } from 'vitest';
import { protobufFormat } from '../../connectors/formats/protobuf/format.ts';
import { typesOf } from '../support/decoding.ts';
import { exact, openFormat, openProtobuf, protobufEncoder, stored } from '../support/schemas.ts';

const IMPORTS = ['timestamp', 'duration', 'wrappers', 'struct', 'empty', 'any']
  .map((name) => `import "google/protobuf/${name}.proto";`)
  .join('');
const proto3 = (body: string, more = '') => `syntax = "proto3"; ${IMPORTS} message Row { ${body} } ${more}`;
const proto2 = (body: string) => `syntax = "proto2"; message Row { ${body} }`;

/** A record is an object to encode, or its bytes. */
function decode(text: string, records: (object | number[])[], declared = {}) {
  const encoded = records.map((record) =>
    Array.isArray(record) ? Buffer.from(record) : protobufEncoder(text)(record),
  );
  return stored(openProtobuf(text), encoded, declared);
}

describe('types', () => {
  test.each([
    ['int32', -(2 ** 31), 'int', -(2 ** 31)],
    ['sint32', -(2 ** 31), 'int', -(2 ** 31)],
    ['sfixed32', -5, 'int', -5],
    ['uint32', 2 ** 32 - 1, 'long', 2 ** 32 - 1],
    ['fixed32', 2 ** 32 - 1, 'long', 2 ** 32 - 1],
    ['int64', '-9223372036854775808', 'long', exact('-9223372036854775808')],
    ['sint64', '-9007199254740993', 'long', exact('-9007199254740993')],
    ['sfixed64', '9223372036854775807', 'long', exact('9223372036854775807')],
    ['uint64', '18446744073709551615', 'decimal(20, 0)', exact('18446744073709551615')],
    ['fixed64', '9223372036854775809', 'decimal(20, 0)', exact('9223372036854775809')],
    ['float', 1.5, 'float', 1.5],
    ['double', 0.1, 'double', 0.1],
    ['bool', true, 'boolean', true],
    ['string', '김민준', 'string', '김민준'],
    ['bytes', Buffer.of(0xff), 'binary', '/w=='],
    ['google.protobuf.Timestamp', { seconds: -1, nanos: 999999999 }, 'timestamp', '1969-12-31T23:59:59.999999Z'],
    ['google.protobuf.Timestamp', { seconds: 4294, nanos: 999999000 }, 'timestamp', '1970-01-01T01:11:34.999999Z'],
    ['google.protobuf.Timestamp', {}, 'timestamp', '1970-01-01T00:00:00Z'],
    ['google.protobuf.Duration', { seconds: -1, nanos: -1 }, 'decimal(21, 9)', -1.000000001],
    ['google.protobuf.Int32Value', {}, 'int', 0],
    ['google.protobuf.StringValue', { value: 'a' }, 'string', 'a'],
    ['google.protobuf.UInt64Value', { value: 7 }, 'decimal(20, 0)', 7],
    ['google.protobuf.Empty', {}, 'json', {}],
    [
      'google.protobuf.Any',
      { type_url: 't/A', value: Buffer.of(1) },
      'struct<type_url: string, value: binary>',
      { type_url: 't/A', value: 'AQ==' },
    ],
    [
      'google.protobuf.Struct',
      {
        fields: {
          a: {
            listValue: { values: [{ numberValue: 1 }, { nullValue: 0 }, { structValue: {} }, { stringValue: '"' }] },
          },
        },
      },
      'json',
      { a: [1, null, {}, '"'] },
    ],
  ])('%s, alone and repeated', async (type, value, columnType, expected) => {
    const { types, rows } = await decode(proto3(`${type} one = 1; repeated ${type} many = 2;`), [
      { one: value, many: [value, value] },
    ]);
    expect(types).toEqual({ one: columnType, many: `list<${columnType}>` });
    expect(rows).toEqual([{ one: expected, many: [expected, expected] }]);
  });

  test("Google's and Confluent's common types need no file", async () => {
    const text = `syntax = "proto3";
      import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/type/money.proto";
      import "confluent/meta.proto"; import "confluent/type/decimal.proto";
      message Row {
        google.type.Date day = 1; google.type.TimeOfDay at = 2; google.type.Money cost = 3; confluent.type.Decimal any = 4;
        confluent.type.Decimal price = 5 [(confluent.field_meta) = { params: [{ key: "precision", value: "8" }, { key: "scale", value: "2" }] }];
      }`;
    const decimal = [5, 10, 1, 0xff, 24, 2];
    const { types, rows } = await decode(text, [
      [10, 7, 8, 0xea, 0x0f, 16, 5, 24, 4, 18, 2, 8, 10, 26, 2, 16, 3, 34, ...decimal, 42, ...decimal],
      [10, 4, 16, 2, 24, 29],
    ]);
    expect(types).toMatchObject({ day: 'date', at: 'time', any: 'string', price: 'decimal(8, 2)' });
    expect(rows).toMatchObject([
      {
        day: '2026-05-04',
        at: '10:00:00',
        cost: { currency_code: '', units: 3, nanos: 0 },
        any: '-0.01',
        price: -0.01,
      },
      { day: null, _rest: { day: { year: 0, month: 2, day: 29 } } },
    ]);
  });

  test('a uint64 declared as long never turns negative', async () => {
    const { rows, bad } = await decode(proto3('uint64 v = 1;'), [{ v: 5 }, { v: '9223372036854775808' }], {
      v: 'long',
    });
    expect({ rows, bad }).toMatchObject({ rows: [{ v: 5 }], bad: [{ record: 1, field: 'v' }] });
  });

  test('enums are names, and a number with no name is kept', async () => {
    const text = proto3('E e = 1;', 'enum E { option allow_alias = true; NONE = 0; ONE = 1; UNO = 1; MINUS = -1; }');
    expect((await decode(text, [{}, { e: 1 }, { e: -1 }, [8, 9]])).rows.map((row) => row.e)).toEqual([
      'NONE',
      'ONE',
      'MINUS',
      '9',
    ]);
    expect((await decode(text, [{ e: 1 }], { e: 'int' })).rows).toEqual([{ e: 1 }]);
  });

  test('maps fill in missing halves, and the last value of a key wins', async () => {
    const entries = [10, 5, 8, 1, 18, 1, 97, 10, 0, 10, 5, 18, 1, 98, 8, 1];
    const spelledOut =
      'repeated MEntry m = 1; message MEntry { option map_entry = true; int32 key = 1; string value = 2; }';
    for (const body of ['map<int32, string> m = 1;', spelledOut]) {
      const { types, rows } = await decode(proto3(body), [entries, []]);
      expect({ types, rows }).toEqual({
        types: { m: 'map<int, string>' },
        rows: [{ m: { 0: '', 1: 'b' } }, { m: {} }],
      });
    }
  });

  test('a message that contains itself is JSON', async () => {
    const tree = {
      id: 1,
      kids: [
        { id: 2, kids: [{ id: 0, kids: [] }] },
        { id: 3, kids: [] },
      ],
    };
    expect(await decode(proto3('int32 id = 1; repeated Row kids = 2;'), [tree])).toMatchObject({
      types: { kids: 'list<json>' },
      rows: [tree],
    });
  });
});

describe('presence', () => {
  test('proto3 gives zeros, except where a field tracks presence', async () => {
    const text = proto3(
      'int64 n = 1; string s = 2; bool b = 3; double d = 4; optional int32 o = 5; Inner m = 6; repeated int32 r = 7;',
      'message Inner { string s = 1; }',
    );
    expect((await decode(text, [{ n: 1, s: 'a', b: true, d: 1, o: 0, m: {} }, {}])).rows).toEqual([
      { n: 1, s: 'a', b: true, d: 1, o: 0, m: { s: '' }, r: [] },
      { n: 0, s: '', b: false, d: 0, o: null, m: null, r: [] },
    ]);
  });

  test('proto2 gives stated defaults, null without one, and demands required fields', async () => {
    const text =
      proto2(`required int32 id = 1; optional int32 plain = 2; optional int64 n = 3 [default = -9007199254740993];
      optional string s = 4 [default = "\\303\\251"]; optional bytes b = 5 [default = "\\377a"]; optional E e = 6 [default = B];
      optional bool yes = 7 [default = true]; optional double d = 8 [default = -inf]; enum E { A = 1; B = 2; }`);
    expect(
      await decode(text, [
        [8, 1],
        [16, 1],
      ]),
    ).toMatchObject({
      rows: [
        { id: 1, plain: null, n: exact('-9007199254740993'), s: 'é', b: '/2E=', e: 'B', yes: true, d: '-Infinity' },
      ],
      bad: [{ record: 1, field: 'id', cause: 'a required field is missing' }],
    });
  });

  test('editions follow their features', async () => {
    const text = 'edition = "2023"; message Row { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }';
    expect((await decode(text, [[]])).rows).toEqual([{ a: null, b: 0 }]);
  });

  test('the last member of a oneof wins', async () => {
    const text = proto3('oneof pick { int32 n = 1; Inner m = 2; }', 'message Inner { repeated int32 r = 1; }');
    expect((await decode(text, [[8, 0], [18, 2, 8, 1, 8, 5], [8, 5, 18, 2, 8, 2], []])).rows).toEqual([
      { n: 0, m: null },
      { n: 5, m: null },
      { n: null, m: { r: [2] } },
      { n: null, m: null },
    ]);
  });
});

describe('the wire', () => {
  test('packed and unpacked repeats mix, with other fields between them', async () => {
    const { rows } = await decode(proto3('repeated int32 r = 1; int32 n = 2;'), [
      [8, 1, 16, 9, 10, 2, 2, 3, 8, 4, 16, 7],
    ]);
    expect(rows).toEqual([{ r: [1, 2, 3, 4], n: 7 }]);
  });

  test('a message that comes twice is merged', async () => {
    const text = proto3('Inner m = 1;', 'message Inner { int32 a = 1; repeated int32 r = 2; }');
    expect((await decode(text, [[10, 4, 8, 1, 16, 2, 10, 2, 16, 3]])).rows).toEqual([{ m: { a: 1, r: [2, 3] } }]);
  });

  test('groups, extensions and the largest field number are read', async () => {
    const text = `${proto2('optional group Part = 1 { optional int32 a = 1; } optional int32 last = 536870911; extensions 9;')} extend Row { optional int32 more = 9; }`;
    const { rows } = await decode(text, [[11, 8, 5, 12, 72, 2, 0xf8, 0xff, 0xff, 0xff, 0x0f, 1]]);
    expect(rows).toEqual([{ part: { a: 5 }, last: 1, more: 2 }]);
  });

  test('fields that the schema lacks are kept as their bytes', async () => {
    const { rows } = await decode(proto3('int32 id = 1;'), [
      [8, 1, 16, 5, 27, 8, 1, 28],
      [8, 2],
    ]);
    expect(rows).toEqual([
      { id: 1, _rest: { _unknown_fields: ['EAU=', 'GwgBHA=='] } },
      { id: 2, _rest: null },
    ]);
  });

  test.each([
    [[0, 0, 0, 0, 1], /not a Protobuf field/],
    [[10, 0xff, 0xff, 0xff, 0xff, 0x07], /ends too early/],
    [[10, 1, 0xff], /not valid UTF-8/],
    [[8, 1], /another type/],
    [[18, 3, 10, 5, 97, 97, 97, 97, 97], /ends too early/],
    [[18, 3, 10, 1, 0xff], /not valid UTF-8/],
    [[26, 3, 0, 0, 0], /ends too early/],
    [[19], /ends too early/],
    [[36], /not a Protobuf field/],
    [Array(100_000).fill(19), /nested too deeply/],
    [Array(100_000).fill(35), /nested too deeply/],
  ])('damage %# is a bad record', async (bytes, cause) => {
    const { rows, bad } = await decode(proto3('string s = 1; Row next = 2; repeated double d = 3;'), [
      bytes,
      { next: { s: 'a' } },
    ]);
    expect(bad).toMatchObject([{ record: 0, cause: expect.stringMatching(cause) }]);
    expect(rows).toEqual([{ s: '', next: { s: 'a', next: null, d: [] }, d: [] }]);
  });
});

describe('schema files', () => {
  const ORDER = `\ufeffsyntax = "proto3";\r\npackage shop;\r\nimport "shop/money.proto";\r\nimport "validate/validate.proto";\r\nimport "google/protobuf/descriptor.proto";
    extend google.protobuf.FieldOptions { bool secret = 5000; }
    message Order { Money total_price = 1 [(validate.rules).message.required = true, (secret) = true]; }`;
  const MONEY = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; } message Rate { double x = 1; }';
  const open = (options, files) => openFormat(protobufFormat, options, files);

  test('find imports from a folder above, and do without those that only define options', async () => {
    const format = await open(
      { schema_file: 'shop/order.proto' },
      { 'shop/order.proto': ORDER, 'shop/money.proto': MONEY },
    );
    expect(typesOf(format.fields!)).toEqual({ total_price: 'struct<cents: long>' });
  });

  test('name a missing import that a field needs', async () => {
    await expect(open({ schema_file: 'a.proto' }, { 'a.proto': ORDER })).rejects.toThrow(
      /not found: shop\/money.proto/,
    );
  });

  test('ask which message is meant when there are several', async () => {
    await expect(open({ schema_file: 'a.proto' }, { 'a.proto': MONEY })).rejects.toMatchObject({
      kind: 'config',
      fix: 'set message to the one that records hold: shop.Money, shop.Rate',
    });
    expect(typesOf((await open({ schema_file: 'a.proto', message: 'Rate' }, { 'a.proto': MONEY })).fields!)).toEqual({
      x: 'double',
    });
  });
});
