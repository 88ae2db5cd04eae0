import { globSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { rowsOf } from '../../core/columns/values.ts';
import { parsePartitionTerm } from '../../core/config/table-terms.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { importFolder } from '../../core/table/import/import.ts';
import { NAME_MAPPING } from '../../core/table/properties.ts';
import { Table } from '../../core/table/table.ts';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { DAY_MS } from '../../core/units.ts';
import { workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { memoryStore } from '../support/stores.ts';
import { parquetOf } from './support.ts';

const FOLDER = 's3://lake/old';
const ids = (...values: number[]) =>
  parquetOf(
    { id: 'int' },
    values.map((id) => ({ id })),
  );

/** Files in memory, and the table that they go to. */
async function lake(files: Record<string, Uint8Array>) {
  const store = memoryStore();
  const runtime = { ...nodeRuntime(), store: () => store };
  const put = (name: string, bytes: Uint8Array) => store.put(`${FOLDER}/${name}`, bytes);
  for (const [name, bytes] of Object.entries(files)) await put(name, bytes);
  const reference = { location: 's3://lake/table' };
  const find = () => Table.find(reference, { runtime });
  const createTable = () => Table.openOrCreate(reference, { runtime }, { fields: [] });
  const run = async (request = {}) =>
    importFolder({ runtime, store, folder: FOLDER, table: await find(), createTable, ...request });
  async function rows() {
    const table = (await find())!;
    const access = { store, specs: table.state.specs, nameMapping: table.properties[NAME_MAPPING] };
    const found = [];
    for (const { file } of await table.liveFiles())
      found.push(...(await Array.fromAsync((await DataFileReader.open(access, file)).read(table.layout().fields))));
    return found.flatMap(rowsOf).sort((a: any, b: any) => a.id - b.id);
  }
  return { put, find, run, rows };
}

test("other engines read and filter other writers' files rightly, before and after compaction, which deletes none", async () => {
  const { path, json } = workspace();
  await python(
    `
    import os, datetime, decimal, pyarrow as pa, pyarrow.parquet as pq
    at = lambda day, hour: datetime.datetime(2026, 1, day, hour, tzinfo=datetime.timezone.utc)
    def write(folder, ids, times, id_type, unit, options={}, **more):
        os.makedirs(f"{input}/{folder}", exist_ok=True)
        table = pa.table({"id": pa.array(ids, id_type), "ts": pa.array(times, pa.timestamp(unit, "UTC")), **more})
        pq.write_table(table, f"{input}/{folder}/part-{ids[0]}.parquet", row_group_size=1, **options)
    write("dt=2026-01-01/zip=00123", [1, 2], [at(1, 1), at(1, 2)], pa.int32(), "ms", geo=[{"lat": 1.5}, None])
    # The folder's day is wrong for this file, and the next one spans two days.
    write("dt=2026-01-01/zip=a%2Fb", [3], [at(5, 1)], pa.int32(), "us", price=pa.array([decimal.Decimal("-1.25")], pa.decimal128(9, 2)))
    write("dt=2026-01-02/zip=__HIVE_DEFAULT_PARTITION__", [4, 2**40], [at(2, 23), at(3, 1)], pa.int64(), "us", tags=[["x"], []], geo=[{"lat": 2.5, "name": "n"}] * 2)
    write("dt=2026-01-02/zip=7", [5], [at(2, 1)], pa.int64(), "us", {"write_statistics": False})
    `,
    path('old'),
  );
  const contents = () => globSync(`${path('old')}/**/*.*`).map((file) => [file, readFileSync(file)]);
  const before = contents();
  const flags = ['--partition-by', 'dt, zip, day(ts)', '--sort-by', 'ts'];
  const counts = { filesAdded: 4, rowsAdded: 6, filesOutsidePartitioning: 2 };
  expect(await json('import', 'old', 'table', ...flags, '--dry-run')).toMatchObject(counts);
  expect(globSync(`${path('table')}/**`)).toEqual([]);
  expect(await json('import', 'old', 'table', ...flags)).toMatchObject(counts);
  await json('clone', 'table', 'imported');
  expect(await json('import', 'old', 'imported')).toMatchObject({ filesAdded: 0 });
  const { tables } = await json('compact', 'table', '--full');
  expect(tables[0].compaction).toMatchObject({ failures: [], filesIn: 4 });

  const readings = await python(
    `
    filters = ["id > 0", "ts >= '2026-01-03T00:00:00+00:00'", "ts < '2026-01-02T02:00:00+00:00'", "zip = '00123'", "zip is null", "id = 3"]
    engines = [readers.pyiceberg_rows, lambda table, where: readers.duckdb_rows(table, "FROM {table} WHERE " + where)]
    shown = lambda row: [row["id"], str(row["dt"]), row["zip"], row["ts"].day, row["geo"], row["tags"], row["price"]]
    found = [[sorted(map(shown, read(table, where))) for where in filters] for table in input for read in engines]
    result = [[rows[0], [[row[0] for row in some] for some in rows[1:]]] for rows in found]`,
    [path('imported'), path('table')],
  );
  const all = [
    [1, '2026-01-01', '00123', 1, { lat: 1.5, name: null }, null, null],
    [2, '2026-01-01', '00123', 1, null, null, null],
    [3, '2026-01-01', 'a/b', 5, null, null, '-1.25'],
    [4, '2026-01-02', null, 2, { lat: 2.5, name: 'n' }, ['x'], null],
    [5, '2026-01-02', '7', 2, null, null, null],
    [2 ** 40, '2026-01-02', null, 3, { lat: 2.5, name: 'n' }, [], null],
  ];
  expect(readings).toEqual(Array(4).fill([all, [[3, 2 ** 40], [1, 2, 5], [1, 2], [4, 2 ** 40], [3]]]));

  await json('tag', 'table', 'drop', (await json('tag', 'table')).tags[0].name, '--force');
  for (const days of [10, 20]) {
    const runtime = { ...nodeRuntime(), now: () => Date.now() + days * DAY_MS };
    const report = await runUpkeep(await Table.open({ location: path('table') }, { runtime }));
    expect(days === 10 ? report.snapshotsExpired : report.expiredFilesDeleted).toBeGreaterThan(0);
  }
  expect(contents()).toEqual(before);
  expect(await json('import', 'old', 'table')).toMatchObject({ filesAdded: 0, importedBefore: 4 });
});

test('files on S3 go into a catalog, reach its views, and can be imported again after a rollback', async () => {
  const [folder, name] = [s3Location(), `db.${uniqueName()}`];
  const sink = {
    table: name,
    catalog: { type: 'rest', uri: services.restUri },
    views: [{ table: `${name}_view`, sort_by: ['id desc'] }],
  };
  const file = {
    name: 'p',
    source: { type: 'file', paths: ['in.jsonl'] },
    schema: { id: 'int' },
    sink,
    limits: { threads: 1 },
  };
  const { json } = workspace({ 'p.json': JSON.stringify(file), 'in.jsonl': '{"id": 0}\n' });
  const store = nodeRuntime().store();
  const scan = (...args: string[]) =>
    json('scan', 'p.json', ...args).then((rows) => rows.sort((a: any, b: any) => a.id - b.id));
  await json('run', 'p.json');
  await json('tag', 'p.json', 'create', 'before');
  await store.put(`${folder}/month=01/a.parquet`, ids(1, 2));
  await json('import', folder, 'p.json');
  await json('rollback', 'p.json', '--to', 'before');
  await store.put(`${folder}/month=12/b.parquet`, ids(3));
  expect(await json('import', folder, 'p.json')).toMatchObject({ filesAdded: 2, importedBefore: 0 });
  await json('compact', 'p.json');
  const rows = [null, 1, 1, 12].map((month, id) => ({ id, month }));
  expect(await Promise.all([scan(), scan('--table', `${name}_view`)])).toEqual([rows, rows]);
});

test("a file's own column wins over its folder, and only what Hive readers see is taken", async () => {
  const shop = (...shops: string[]) =>
    parquetOf(
      { id: 'int', shop: 'string' },
      shops.map((name) => ({ id: name.charCodeAt(0), shop: name })),
    );
  const { run, rows } = await lake({
    'shop=a/1.parquet': shop('b'),
    'shop=a/000000_0': shop('a', 'c'),
    'shop=caf%C3%A9 100%/2.snappy.parquet': ids(200),
    'shop=a/empty.parquet': ids(),
    'shop=a/notes.txt': ids(1),
    'shop=a/t+0+0.keys.parquet': ids(2),
    'shop=a/.1.parquet.crc': ids(3),
    '_temporary/0/3.parquet': ids(4),
    'shop=a_$folder$': new Uint8Array(),
  });
  const { added, ignored } = await run();
  expect(added.map(({ partition }) => partition)).toEqual([[], ['b'], ['café 100%']]);
  expect(ignored).toHaveLength(2);
  expect((await rows()).map((row) => row.shop)).toEqual(['a', 'b', 'c', 'café 100%']);
});

test('--ignore-folders leaves out values that only repeat a column', async () => {
  const { run, rows } = await lake({
    'year=2026/a.parquet': parquetOf({ id: 'int', day: 'date' }, [{ id: 1, day: 20_454 }]),
  });
  const { added } = await run({ ignoreFolders: true, partitionBy: [parsePartitionTerm('month(day)')] });
  expect(added[0].partition).toEqual([56 * 12]);
  expect(await rows()).toEqual([{ id: 1, day: 20_454 }]);
});

test('imports that race add each of many files once, and report their progress', async () => {
  const files = Array.from({ length: 300 }, (_, id) => [`part=${id % 7}/${id}.parquet`, ids(id)]);
  const { run, rows } = await lake(Object.fromEntries(files));
  const progress: number[] = [];
  const reports = await Promise.all([run({ onProgress: (done: number) => progress.push(done) }), run(), run()]);
  expect(reports.map(({ added }) => added.length).sort()).toEqual([0, 0, 300]);
  expect(await rows()).toEqual(files.map((_, id) => ({ id, part: id % 7 })));
  expect(progress).toEqual(files.map((_, index) => index + 1));
});

test.each<[string, Record<string, Uint8Array>, RegExp]>([
  ['a file that was cut off', { 'b.parquet': ids(2).subarray(0, 40) }, /cannot read s3:\/\/lake\/old\/b.parquet/],
  [
    'types that disagree',
    { 'b.parquet': parquetOf({ id: 'string' }, [{ id: 'x' }]) },
    /b.parquet: id is int in .* but string in this file/,
  ],
  [
    'names that differ by case',
    { 'b.parquet': parquetOf({ ID: 'int' }, [{ ID: 2 }]) },
    /ID differs from id only by case/,
  ],
  [
    'foreign field ids',
    { 'b.parquet': parquetOf({ id: 'int' }, [{ id: 2 }], { id: 9 }) },
    /has the field id 9, and the table's has 1/,
  ],
  [
    'a folder that does not fit its column',
    { 'id=x/b.parquet': parquetOf({ n: 'int' }, [{ n: 2 }]) },
    /says that id is "x"/,
  ],
  ['a Delta Lake table', { '_delta_log/0.json': ids() }, /belongs to a Delta Lake table/],
  ['an Iceberg table', { 'metadata/v1.metadata.json': ids() }, /belongs to an Iceberg table/],
])('%s stops the import before a table is made', async (_, files, message) => {
  const { run, find } = await lake({ 'a.parquet': ids(1), ...files });
  await expect(run()).rejects.toThrow(message);
  expect(await find()).toBeUndefined();
});

test('nanosecond times, which Spark would misread, are taken only when asked for', async () => {
  const hex = await python(`
    import io, pyarrow as pa, pyarrow.parquet as pq
    pq.write_table(pa.table({"ts": pa.array([5000], pa.timestamp("ns"))}), file := io.BytesIO())
    result = file.getvalue().hex()`);
  const { run, rows } = await lake({ 'a.parquet': Buffer.from(hex, 'hex') });
  await expect(run()).rejects.toThrow(/a.parquet: other engines would misread ts/);
  await run({ allowUnusualTypes: true });
  expect(await rows()).toEqual([{ ts: 5n }]);
});

test('a file that has changed since its import, and a table inside the folder, are refused', async () => {
  const { run, put } = await lake({ 'a.parquet': ids(1) });
  await run();
  await put('a.parquet', ids(1, 2, 3));
  await expect(run()).rejects.toThrow(/a.parquet has changed since it was imported/);
  for (const folder of ['s3://lake', 's3://lake/table', 's3://lake/table/data'])
    await expect(run({ folder })).rejects.toThrow(/overlap/);
});
