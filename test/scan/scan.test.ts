import { join } from 'node:path';
import { expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { Table } from '../../core/table/table.ts';
import { rowsOf, scanTable } from '../../index.ts';
import { column, openLake, range, rowsWith } from '../compaction/lake.ts';
import { folderWith } from '../support/files.ts';
import { python } from '../support/python.ts';
import { seededRandom } from '../support/random.ts';
import { scanned } from './support.ts';

const START = BigInt(Date.UTC(2026, 0, 1)) * 1000n;
const METRICS = [column('id', 'long'), column('ts', 'timestamp'), column('value', 'double')];

test('a scan of one hour fetches only the pages that overlap that hour', async () => {
  const runtime = nodeRuntime();
  const lake = await openLake({ fields: METRICS, sink: { sort_by: ['ts'], partition_by: ['day(ts)'] }, runtime });
  const { below } = seededRandom(1);
  const rows = range(2 * 86_400).map((id) => ({
    id: BigInt(id),
    ts: START + BigInt(id) * 1_000_000n,
    value: below(1000) / 10,
  }));
  const [file] = await lake.append(rows, { pageBytes: 16_000, rowGroupMaxRows: 40_000, compression: 'none' });
  const [from, to] = [5 * 3600, 6 * 3600];

  const parquet = await ParquetReader.open(lake.table.store, file.location);
  const pages = [];
  for (const { index } of parquet.leaves) {
    const locations = (await parquet.readPageIndex(0, index)).offsetIndex!.page_locations;
    pages.push(
      ...locations.map((page, at) => ({
        ...page,
        overlaps: page.first_row_index < to && (locations[at + 1]?.first_row_index ?? 40_000) > from,
      })),
    );
  }
  const reads = [];
  const read = lake.table.store.read.bind(lake.table.store);
  lake.table.store.read = (location, bytes) => (reads.push({ location, ...bytes }), read(location, bytes));
  const { ids, report } = await scanned(lake.table, { where: "ts >= '2026-01-01 05:00' and ts < '2026-01-01 06:00'" });

  expect(ids).toEqual(range(3600, from));
  const isFetched = ({ offset }) =>
    reads.some(({ location, start, end }) => location === file.location && start <= offset && offset < end);
  expect(pages.filter(isFetched)).toEqual(pages.filter((page) => page.overlaps));
  expect(report.read).toMatchObject({ files: 1, rowGroups: 1, pages: pages.filter(isFetched).length });
  expect(report.skipped).toMatchObject({ partitions: { files: 1 }, rowGroupBounds: { rowGroups: 2 } });
  expect(report.skipped.pageIndexes.pages).toBe(pages.length - report.read.pages);
  expect(report.fetched.bytes).toBeLessThan(file.sizeBytes / 8);
});

test('manifests of other partitions are not read, and now() prunes too', async () => {
  const lake = await openLake({ fields: METRICS, sink: { sort_by: ['ts'], partition_by: ['day(ts)'] } });
  const daysAgo = (days) => BigInt(Date.now() - days * 86_400_000) * 1000n;
  const [old] = await lake.append([{ id: 1n, ts: daysAgo(9) }]);
  await lake.append([{ id: 2n, ts: daysAgo(0) }]);
  const { ids, report } = await scanned(lake.table, { where: "ts > now() - interval '2 days'" });
  expect(ids).toEqual([2]);
  expect(report.manifests).toEqual({ total: 2, read: 1 });
  expect(report.skipped.partitions).toMatchObject({ files: 1, rows: 1, bytes: old.sizeBytes });
});

test('files from before a column was widened, renamed or added are judged by what they hold', async () => {
  const lake = await openLake({
    fields: [column('id', 'long'), column('key', 'int'), column('ratio', 'float')],
    sink: { partition_by: ['bucket(2, key)'] },
  });
  const rows = range(100).map((id) => ({ id: BigInt(id), key: id * 2, ratio: id / 4 }));
  await lake.append(rows, { bloomFilters: ['key', 'ratio'] });
  const before = lake.table.currentSnapshot;
  const [id, key, ratio] = lake.table.layout().fields;
  const fields = [id, { ...key, name: 'code', type: { kind: 'long' } }, { ...ratio, type: { kind: 'double' } }];
  await lake.table.commit((draft) => draft.setSchema([...fields, { ...column('key', 'int'), id: 4 }] as any));
  await lake.append([{ id: 100n, code: 2n ** 32n + 8n, ratio: 0.1, key: 8 }]);

  const expected = {
    'code = 8': [4],
    'code = 4294967304': [100],
    'ratio = 1.25': [5],
    'ratio = 0.1': [100],
    'key = 8': [100],
  };
  for (const [where, ids] of Object.entries(expected))
    expect((await scanned(lake.table, { where })).ids, where).toEqual(ids);
  expect((await scanned(lake.table, { where: 'key is null' })).ids).toEqual(range(100));
  expect((await scanned(lake.table, { where: 'key = 8' })).report.read.rows).toBe(1);
  expect((await scanned(lake.table, { where: 'code = 51' })).report.skipped.bloomFilters.rowGroups).toBe(1);
  expect((await scanned(lake.table, { where: 'key = 8', snapshot: before })).rows).toEqual([
    { id: 4n, key: 8, ratio: 1 },
  ]);
});

test("other writers' statistics hide no NaN, no finer time and no value outside a dictionary", async () => {
  const folder = folderWith();
  const files = ['arrow', 'duckdb'].map((name) => join(folder, `${name}.parquet`));
  await python(
    `
    import pyarrow as pa, pyarrow.parquet as pq
    ids = range(3000)
    rows = pa.table({
        "id": pa.array(ids, pa.int64()),
        "x": [float("nan") if id == 7 else id % 10 * 1.0 for id in ids],
        "ts": pa.array([id % 50 * 2000 + 500 for id in ids], pa.timestamp("ns", "UTC")),
        "text": [f"value {id}" for id in ids],
        "host": [f"host {id % 5 * 2}" for id in ids],
    })
    pq.write_table(rows, input[0], write_page_index=True, dictionary_pagesize_limit=1000, data_page_size=500, write_batch_size=100)
    readers.duckdb().sql("SELECT id, x, text, host, timezone('UTC', timezone('UTC', ts)) AS ts FROM rows").write_parquet(input[1])
    `,
    files,
  );
  const fields = [
    column('id', 'long'),
    column('x', 'double'),
    column('ts', 'timestamp'),
    column('text', 'string'),
    column('host', 'string'),
  ];
  const mapping = JSON.stringify(fields.map(({ name }, at) => ({ 'field-id': at + 1, names: [name] })));
  for (const location of files) {
    const properties = { 'schema.name-mapping.default': mapping };
    const table = await Table.openOrCreate(
      { location: `${location}-table` },
      { runtime: nodeRuntime() },
      { fields, properties },
    );
    const double = (value) => new Uint8Array(Float64Array.of(value).buffer);
    const metrics = new Map([
      [2, { nullCount: 0, lower: double(0), upper: double(9) }],
      // Cut inside a character.
      [4, { nullCount: 0, lower: Uint8Array.of(0x76, 0xc3) }],
    ]);
    const { sizeBytes } = (await table.store.stat(location))!;
    const file: any = {
      content: 'data',
      location,
      format: 'PARQUET',
      specId: 0,
      partition: [],
      rowCount: 3000,
      sizeBytes,
      metrics,
    };
    await table.commit((draft) => draft.addSnapshot({ operation: 'append', added: [file] }));

    const counts = { 'x > 100': 1, "ts = '1970-01-01 00:00:00'": 60, "text = 'value 2999'": 1, "host = 'host 4'": 600 };
    for (const [where, count] of Object.entries(counts))
      expect((await scanned(table, { where })).ids.length, where).toBe(count);
    const { skipped } = (await scanned(table, { where: "host = 'host 3'" })).report;
    expect(skipped[location.includes('arrow.parquet') ? 'dictionaries' : 'bloomFilters'].rows).toBe(3000);
  }
});

test('deleted rows stay deleted, also where pages before them are skipped', async () => {
  const lake = await openLake();
  const [data] = await lake.append(rowsWith(range(2000)), { pageBytes: 800 });
  const location = join(lake.folder, 'deletes.parquet');
  await python(
    `
    import pyarrow as pa, pyarrow.parquet as pq
    field = lambda name, type, id: pa.field(name, type, False, {"PARQUET:field_id": str(id)})
    schema = pa.schema([field("file_path", pa.string(), 2147483546), field("pos", pa.int64(), 2147483545)])
    pq.write_table(pa.table([[input[0]] * 2, [3, 1501]], schema=schema), input[1])
    `,
    [data.location, location],
  );
  const { sizeBytes } = (await lake.table.store.stat(location))!;
  const deletes = { ...data, content: 'positionDeletes', location, sizeBytes, rowCount: 2, metrics: new Map() };
  await lake.table.commit((draft) => draft.addSnapshot({ operation: 'delete', added: [deletes as any] }));
  const { ids, report } = await scanned(lake.table, { where: 'key between 1500 and 1503' });
  expect(ids).toEqual([1500, 1502, 1503]);
  expect(report.skipped.pageIndexes.rows).toBeGreaterThan(1500);
});

test('the library scans with a limit, and opens few files beyond it', async () => {
  const lake = await openLake();
  for (const append of range(12)) await lake.append(rowsWith(range(10, append * 10)));
  const scan = await scanTable(lake.table.location, { where: 'id % 2 = 1', columns: ['ID'], limit: 7 });
  const rows = (await Array.fromAsync(scan.batches())).flatMap(rowsOf);
  expect(rows).toEqual(range(7).map((half) => ({ id: BigInt(half * 2 + 1) })));
  expect(scan.report).toMatchObject({ read: { files: 3, rows: 20 }, skipped: { limit: { files: 9, rows: 100 } } });
});
