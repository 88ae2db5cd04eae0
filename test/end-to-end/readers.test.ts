import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/files.ts';
import { python } from '../support/python.ts';
import { pipelineFile, varve } from './process.ts';

const SCHEMA = {
  id: 'int not null',
  flag: 'boolean',
  big: 'long',
  single: 'float',
  real: 'double',
  small_money: 'decimal(7, 2)',
  money: 'decimal(18, 4)',
  huge: 'decimal(38, 10)',
  name: 'string',
  blob: 'binary',
  day: 'date',
  ts: 'timestamp',
  local: 'timestamp_ntz',
  key: 'uuid',
  doc: 'json',
  shop: 'long',
  geo: { country: 'string', lat: 'double' },
  tags: ['string'],
  items: [{ sku: 'string', sizes: ['long'] }],
  labels: 'map<string, long>',
  clock: 'time',
};

const LONG_KEY = 'a-key-of-forty-characters-0123456789-end';
const CHOICES = {
  flag: ['true', 'false'],
  big: ['9223372036854775807', '-9223372036854775808', '9007199254740993', '-4503599627370499', '0'],
  single: ['1.5', '-0.25', '3e10'],
  real: ['2.5', '-0.0', '0.30000000000000004', '1e300', '"NaN"', '-7'],
  small_money: ['-3.50', '88.10', '0.01'],
  money: ['0.007', '3E+4', '-99999999999999.9999'],
  huge: ['1234567890123456789012345678.9012345678', '-0.01'],
  name: [`"${LONG_KEY}"`, `"${LONG_KEY}!"`, '""', '"김민준"', '"😀 \\"quoted\\"\\n"', '"ｚ"', '"plain"'],
  blob: ['"AP8A"', '""', '"aGVsbG8="'],
  day: ['"2026-05-04"', '"1970-01-01"', '"2024-02-29"'],
  ts: ['"2026-05-04T10:00:00.123456+05:30"', '"2026-05-05T00:00:00Z"', '"1999-12-31T23:59:59.999999Z"'],
  local: ['"2026-05-04T10:00:00.000001"', '"2001-01-01T00:00:00"'],
  key: ['"f79c3e09-677c-4bbd-a479-3f349cb785e7"', '"00000000-0000-0000-0000-000000000001"'],
  doc: ['{"a":[1,2]}', '[]', '7'],
  shop: ['0', '1'],
  geo: ['{"country":"KR","lat":37.5}', '{"country":null,"lat":-1.25}', '{"country":"US","lat":null}'],
  tags: ['[]', '["a",null,"b"]', '["c"]'],
  items: ['[{"sku":"x","sizes":[1,2]},{"sku":null,"sizes":[]}]', '[]'],
  labels: ['{"a":1,"b":null}', '{}'],
  clock: ['"10:00:00"', '"23:59:59.999999"'],
};

/** Each column goes through its choices and null in long runs, so that files, row groups and pages have narrow bounds. */
const LINES = Array.from({ length: 1500 }, (_, id) => {
  const members = Object.entries(CHOICES).map(([name, choices], column) => {
    return `"${name}":${choices[Math.floor(id / (40 + column * 7)) % (choices.length + 1)] ?? 'null'}`;
  });
  return `{"id":${id},${members.join()}}`;
});

/** The condition in SQL, and in Python over the input's row `r`. Engines differ on NaN in ranges, so it is kept out. */
const FILTERS = [
  [`name = '${LONG_KEY}'`, `r.name == '${LONG_KEY}'`],
  [`name > '${LONG_KEY}'`, `r.name > '${LONG_KEY}'`],
  [`name >= 'ｚ'`, `r.name >= 'ｚ'`],
  ['small_money = -3.50', 'r.small_money == Decimal("-3.5")'],
  ['small_money = 88.10', 'r.small_money == Decimal("88.1")'],
  ['money < 0.0000', 'r.money < 0'],
  ['huge > 1.0000000000', 'r.huge > 1'],
  ['big = 9007199254740993', 'r.big == 9007199254740993'],
  ['big < 0', 'r.big < 0'],
  ['real = 2.5', 'r.real == 2.5'],
  ['real < -1.0', 'r.real < -1'],
  ['single > 2.0', 'r.single > 2'],
  ['shop = 0', 'r.shop == 0'],
  ['shop is null', 'r.shop is None'],
  ['flag = true', 'r.flag'],
  ["day = '2024-02-29'", 'r.day == "2024-02-29"'],
  ["ts >= TIME('2026-05-05T00:00:00')", 'r.ts >= "2026-05-05"'],
  ["ts < TIME('2000-01-01T00:00:00')", 'r.ts < "2000"'],
  ["geo.country = 'KR'", 'r.geo["country"] == "KR"'],
  ['id >= 700 and id < 720', '700 <= r.id < 720'],
];

async function writeTable(encodings, columns) {
  const folder = folderWith({ 'input.jsonl': LINES.join('\n') });
  const schema = Object.fromEntries(Object.entries(SCHEMA).filter(([name]) => columns.includes(name)));
  const sink = {
    table: 'table',
    partition_by: ['day(ts)', 'shop'],
    sort_by: ['id'],
    row_group_max_rows: 60,
    page_size: 256,
    encodings,
  };
  await varve([
    'run',
    pipelineFile({ name: 'types', source: { paths: 'input.jsonl' }, schema, new_fields: 'ignore', sink }, folder),
  ]);
  return { table: `${folder}/table`, columns };
}

describe.each(['pyiceberg', 'duckdb', 'clickhouse', 'spark'])('%s', (engine) => {
  test('reads every type back equal, and gives right answers to filtered queries', async () => {
    // Spark has no type for a time of day.
    const columns = Object.keys(SCHEMA).filter((name) => engine !== 'spark' || name !== 'clock');
    const tables = [await writeTable('compatible', columns), await writeTable('modern', columns)];
    const { differences, matchCounts } = await python(`import every_type; result = every_type.compare(**input)`, {
      engine,
      tables,
      lines: LINES,
      filters: FILTERS,
    });
    expect(differences).toEqual([]);
    expect(Math.min(...matchCounts)).toBeGreaterThan(0);
    expect(Math.max(...matchCounts)).toBeLessThan(LINES.length);
  });
});
