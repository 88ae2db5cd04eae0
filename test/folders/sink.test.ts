import { existsSync, globSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { rowsOf } from '../../core/columns/values.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { parquetSink } from '../../sinks/parquet/sink.ts';
import { sinkContract } from '../../testing/sink-contract.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';
import { s3Location } from '../support/services.ts';

const store = nodeRuntime().store();

/** What a `**` glob finds, hidden folders included. */
async function listedRows(path: string): Promise<any[]> {
  const rows = [];
  for await (const { location } of store.list(`${path}/`)) {
    if (!location.endsWith('.parquet')) continue;
    rows.push(...(await Array.fromAsync((await ParquetReader.open(store, location)).read())).flatMap(rowsOf));
  }
  return rows.sort((a: any, b: any) => a.id - b.id);
}

describe('the parquet sink', () => {
  sinkContract(test, {
    definition: parquetSink as any,
    async create() {
      const path = mkdtempSync(join(tmpdir(), 'varve-folder-'));
      const readIds = async () => (await listedRows(path)).map(({ id }) => id);
      return { options: { path }, readIds, close: async () => rmSync(path, { recursive: true }) };
    },
  });
});

function pipeline(sink: object, schema: object = {}) {
  return JSON.stringify({
    name: 'shop',
    source: { type: 'file', paths: ['in/*.jsonl'] },
    schema: { id: 'int', ts: 'timestamp', city: 'string', ...schema },
    sink: { type: 'parquet', path: 'out', partition_by: ['day(ts)', 'city'], sort_by: ['city', 'ts'], ...sink },
    limits: { threads: 1 },
  });
}

const CITIES = ['Oslo', '../../escape', 'a/b=c', '100% "x"?#', 'São Paulo +1', 'NULL', 'tab\t*[x]:\\', '.', null];

test('DuckDB, pyarrow and Spark read every value back from the folders, on a disk and on S3, also after compaction', async () => {
  const records = [...CITIES, ...CITIES].map((city, id) => {
    return {
      id,
      ts: id % CITIES.length === 1 ? null : `2026-01-0${1 + (id % 3)}T07:00:00Z`,
      city,
      shop: id % 3,
      day: 'Monday',
    };
  });
  const remote = s3Location();
  const options = { partition_by: ['hour(ts)', 'city', 'shop'] };
  const schema = { shop: 'long', day: 'string' };
  const { path, write, json, folder } = workspace({
    'disk.json': pipeline(options, schema),
    's3.json': pipeline({ ...options, path: remote }, schema),
  });
  for (const part of [0, 1]) {
    write(`in/${part}.jsonl`, jsonLines(records.slice(part * CITIES.length, (part + 1) * CITIES.length)));
    await Promise.all([json('run', 'disk.json'), json('run', 's3.json')]);
  }
  const { tables } = await json('compact', remote, '--full');
  expect(tables[0].compaction).toMatchObject({ filesIn: 18, filesOut: 9, failures: [] });
  expect(readdirSync(folder).sort()).toEqual(['disk.json', 'in', 'out', 's3.json']);
  expect(globSync('out/*/*/*/*', { cwd: folder }).filter((name) => !name.includes('_varve'))).toEqual(
    expect.arrayContaining([
      'out/ts_day=2026-01-01/hour=07/city=Oslo/shop=0',
      'out/ts_day=2026-01-03/hour=07/city=a%2Fb%3Dc/shop=2',
      'out/ts_day=__HIVE_DEFAULT_PARTITION__/hour=__HIVE_DEFAULT_PARTITION__/city=..%2F..%2Fescape/shop=1',
    ]),
  );

  const readings = await python(
    `
    import pyarrow.dataset, pyarrow.fs
    s3 = pyarrow.fs.S3FileSystem(endpoint_override=readers.S3_ENDPOINT)
    tables = {}
    for place in input:
        query = f"FROM read_parquet('{place}/**/*.parquet', hive_partitioning = true)"
        tables[f"DuckDB {place}"] = readers.duckdb().sql(query).to_arrow_table().to_pylist()
        files = pyarrow.dataset.dataset(place.removeprefix("s3://"), filesystem=s3 if "://" in place else None, partitioning="hive")
        tables[f"pyarrow {place}"] = files.to_table().to_pylist()
    tables["Spark"] = [row.asDict() for row in readers.spark().read.parquet(input[0]).collect()]
    text = lambda value: None if value is None else str(value)
    result = {
        name: sorted([row["id"], row["city"], row["shop"], row["day"], text(row["ts_day"]), row["hour"] and int(row["hour"])] for row in rows)
        for name, rows in tables.items()
    }`,
    [path('out'), remote],
  );
  const expected = records.map(({ id, city, shop, day, ts }) => [id, city, shop, day, ts && ts.slice(0, 10), ts && 7]);
  expect(Object.keys(readings)).toHaveLength(5);
  for (const [reader, rows] of Object.entries(readings)) expect(rows, reader).toEqual(expected);
});

const record = (id: number, extra = {}) => ({
  id,
  ts: `2020-01-0${1 + (id % 2)}T10:00:00Z`,
  city: 'Oslo',
  n: id,
  ...extra,
});

test('commands that change rows reach the folder, and rejects stay out of it', async () => {
  const { path, write, json, varve } = workspace({
    'p.json': pipeline({}, { n: 'int' }),
    'in/1.jsonl': jsonLines([record(0), record(1), record(2), record(3, { n: 2 ** 40 })]),
  });
  const listed = async () => (await listedRows(path('out'))).map(({ id, n }) => [id, Number(n)]);
  const scan = (...args: string[]) => json('scan', ...args, '--columns', 'id,city');
  await json('run', 'p.json');
  expect(globSync('day=*/city=*', { cwd: path('out') }).sort()).toEqual([
    'day=2020-01-01/city=Oslo',
    'day=2020-01-02/city=Oslo',
  ]);
  expect(await listed()).toEqual([
    [0, 0],
    [1, 1],
    [2, 2],
  ]);
  await json('tag', 'out', 'create', 'first');

  write('p.json', pipeline({}, { n: 'long' }));
  await json('replay', 'p.json');
  await json('update', 'p.json', '--set', "city = 'Rome'", '--where', 'id = 0');
  await json('delete', 'out', '--where', 'id = 2');
  await json('compact', 'p.json', '--full');
  expect(await listed()).toEqual([
    [0, 0],
    [1, 1],
    [3, 2 ** 40],
  ]);
  expect(globSync('out/**/*.parquet', { cwd: path('.') })).toHaveLength(2);
  expect(await scan('out', '--where', "city = 'Rome'")).toEqual([{ id: 0, city: 'Rome' }]);
  expect(await scan('p.json', '--at', 'first', '--where', 'id = 2')).toEqual([{ id: 2, city: 'Oslo' }]);
  const [inspected, position] = await Promise.all([varve('inspect', 'out'), json('position', 'p.json')]);
  expect(inspected).toMatchObject({ code: 0, stdout: expect.stringMatching(/Rows +3\n/) });
  expect(position.splits[0].next).toBe(position.splits[0].end);

  write('p.json', pipeline({ retain: '1d' }, { n: 'long' }));
  await json('compact', 'p.json');
  expect(await listed()).toEqual([]);
});

test('what a folder cannot follow is refused by name, and changes nothing', async () => {
  const { path, json, varve } = workspace({
    'p.json': pipeline({}),
    'in/1.jsonl': jsonLines([record(0)]),
    'views.json': pipeline({ views: [{ table: 'other' }], route: { by: 'city', prefix: 'x' } }),
    'rejects.json': pipeline({ rejects_table: 'out/bad' }),
    'day.json': pipeline({}, { day: 'string' }),
    'price.json': pipeline({ path: 'other', partition_by: ['price'] }, { price: 'double' }),
    'resorted.json': pipeline({ sort_by: ['city'] }),
    'success.json': pipeline({ partition_by: ['city'], success_after: '1h' }),
  });
  await json('run', 'p.json');
  const before = globSync('out/**', { cwd: path('.') });
  const refusals: [string[], RegExp][] = [
    [
      ['rollback', 'p.json', '--to', '2100-01-01', '--keep-position'],
      /varve rollback does not work on the plain folder/,
    ],
    [['clone', 'out', 'copy'], /varve clone does not work on the plain folder/],
    [['alter', 'out', '--rename', 'id=key'], /varve alter --rename does not work/],
    [['alter', 'p.json', '--partition-by', 'city', '--dry-run'], /varve alter --partition-by does not work/],
    [['delete', 'out/_varve', '--where', 'id = 0'], /writing straight to _varve does not work/],
    [['import', 'in', 'out'], /varve import does not work on a sink of type parquet/],
    [['run', 'views.json'], /no option "views"[^]*no option "route"/],
    [['run', 'rejects.json'], /rejects_table is inside path/],
    [['run', 'day.json'], /the column day has a name that the folders use/],
    [['run', 'price.json'], /cannot name folders by price: price is double/],
    [['run', 'resorted.json'], /the pipeline does not fit \S+\/out: /],
    [['run', 'success.json'], /has success_after, but no partition by time/],
  ];
  const outcomes = await Promise.all(refusals.map(([args]) => varve(...args)));
  expect(outcomes).toMatchObject(refusals.map(([, message]) => ({ code: 2, stderr: expect.stringMatching(message) })));
  expect(globSync('out/**', { cwd: path('.') })).toEqual(before);
  expect(existsSync(path('copy'))).toBe(false);
});

test('a field named as a folder goes to _rest, and values that no name can hold stay whole in the table', async () => {
  const cities = ['', 'é/'.repeat(200), `${'é/'.repeat(200)}!`];
  const { path, write, json } = workspace({ 'p.json': pipeline({}), 'in/1.jsonl': jsonLines([record(0)]) });
  await json('run', 'p.json');
  write('in/2.jsonl', jsonLines(cities.map((city, index) => record(2 + 2 * index, { city, day: 'Monday', DAY: 1 }))));
  await json('run', 'p.json');
  expect(readdirSync(path('out/day=2020-01-01')).sort()).toEqual([
    'city=Oslo',
    'city=__HIVE_DEFAULT_PARTITION__',
    ...Array(2).fill(expect.stringMatching(/^city=(é%2F)+é?~[0-9a-f]{16}$/)),
  ]);
  expect((await listedRows(path('out'))).at(-1)._rest).toBe('{"day":"Monday","DAY":1}');
  const rows = await json('scan', 'out', '--where', 'id > 0', '--columns', 'city');
  expect(rows.map(({ city }: any) => city).sort()).toEqual(cities);
});
