import { describe, expect, test } from 'vitest';
import { batchOf } from '../../core/columns/values.ts';
import { OffsetIndex, PageHeader } from '../../core/parquet/format.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { canCopyFrom } from '../../core/parquet/schema.ts';
import { decodeStruct } from '../../core/parquet/thrift.ts';
import { decodeBound } from '../../core/table/bounds.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { footerMetadataOf, mergeFooterMetadata } from '../../core/table/footer-metadata.ts';
import { python } from '../support/python.ts';
import { memoryStore } from '../support/stores.ts';
import { fieldsOf, layoutOf, runtime, scratchFiles, SETTINGS, storedFooter } from './support.ts';

const save = scratchFiles();
const store = memoryStore();

function writerFor(layout: any, settings = {}) {
  return new DataFileWriter({
    runtime,
    store,
    layout,
    partition: [],
    settings: { ...SETTINGS, ...settings },
    footerMetadata: () => ({}),
  });
}

async function fileOf(fields: any, rows: any[], settings = {}) {
  const writer = writerFor(layoutOf(fields), settings);
  await writer.write(batchOf(fields, rows));
  const [file] = await writer.finish();
  const metrics = (id: number) => {
    const { lower, upper, ...counts } = file.metrics.get(id)!;
    return { ...counts, bounds: [lower, upper].map((bound) => bound && decodeBound(bound, fields[id - 1].type)) };
  };
  return { file, metrics, path: save((await store.read(file.location))!) };
}

/** Each filter's count in DuckDB, with Parquet's statistics and without. */
const COUNTS = `
  db = readers.duckdb()
  db.sql(f"CREATE TABLE loaded AS FROM '{input['path']}'")
  count = lambda source, where: db.sql(f"SELECT count(*) FROM {source} WHERE {where}").fetchone()[0]
  result = [[count(f"'{input['path']}'", where), count("loaded", where)] for where in input["filters"]]`;

describe('metrics', () => {
  test('long strings and small decimals get bounds that hide no row', async () => {
    const fields = fieldsOf({ key: 'string', price: { kind: 'decimal', precision: 7, scale: 2 } });
    const rows = [
      { key: 'k'.repeat(40), price: -350n },
      { key: 'é'.repeat(99), price: 8810n },
    ];
    const { metrics, path } = await fileOf(fields, rows, { rowGroupMaxRows: 1 });
    expect(metrics(1).bounds).toEqual(['k'.repeat(16), `${'é'.repeat(15)}ê`]);
    expect(metrics(2).bounds).toEqual([-350n, 8810n]);
    const filters = [...rows.map(({ key }) => `key = '${key}'`), 'price = -3.50', 'price = 88.10'];
    expect(await python(COUNTS, { path, filters })).toEqual(filters.map(() => [1, 1]));
  });

  test('NaN is counted, is never a bound, and changes no answer', async () => {
    const fields = fieldsOf({ mixed: 'double', all: 'float' });
    const { metrics, path } = await fileOf(
      fields,
      [NaN, 2.5, null, -0].map((mixed) => ({ mixed, all: NaN })),
    );
    expect(metrics(1)).toMatchObject({ valueCount: 4, nullCount: 1, nanCount: 1, bounds: [-0, 2.5] });
    expect(metrics(2)).toMatchObject({ valueCount: 4, nullCount: 0, nanCount: 4, bounds: [undefined, undefined] });
    const filters = [
      'mixed = 0',
      'mixed < 3',
      'mixed > 3',
      `mixed = 'NaN'`,
      'mixed <> 2.5',
      `"all" = 'NaN'`,
      '"all" < 1',
    ];
    expect(await python(COUNTS, { path, filters })).toEqual([1, 2, 1, 1, 2, 4, 0].map((count) => [count, count]));
  });

  test('columns inside lists get a size and nothing to filter by', async () => {
    const fields = fieldsOf({ tags: { kind: 'list', element: fieldsOf({ element: 'int' })[0] } });
    const { file } = await fileOf(fields, [{ tags: [] }, { tags: [1] }]);
    expect([...file.metrics]).toEqual([[2, { sizeBytes: expect.any(Number) }]]);
  });
});

describe('claims of order', () => {
  const fields = fieldsOf({ n: 'int', text: 'string' });
  const layout = layoutOf(fields, { sortBy: [{}] });
  const batch = (...values: number[]) =>
    batchOf(
      fields,
      values.map((n) => ({ n, text: 'same' })),
    );

  async function claims(writer: DataFileWriter) {
    const [file] = await writer.finish();
    const groups = (await storedFooter(store, file)).row_groups;
    expect(file.splitOffsets).toEqual(groups.map((group) => group.file_offset));
    return {
      file: file.sortOrderId,
      groups: groups.map((group) => [group.num_rows, group.sorting_columns !== undefined]),
    };
  }

  test.each([
    [[2, 3], { file: 1, groups: [[4, true]] }],
    [
      [1, 3],
      {
        file: undefined,
        groups: [
          [2, true],
          [2, true],
        ],
      },
    ],
  ])('the run %j after [1, 2] shares its row group only if it follows on', async (second, expected) => {
    const writer = writerFor(layout);
    for (const run of [[1, 2], second]) await writer.writeRun(batch(...run), Int32Array.of(0, 1));
    expect(await claims(writer)).toEqual(expected);
  });

  test.each([
    [[2, 3], { file: 1, groups: [[4, true]] }],
    [[1, 3], { file: undefined, groups: [[4, false]] }],
  ])('the batch %j after [1, 2] is checked, not trusted', async (second, expected) => {
    const writer = writerFor(layout);
    for (const values of [[1, 2], second]) await writer.write(batch(...values));
    expect(await claims(writer)).toEqual(expected);
  });

  test('a row group does not claim a column that is sorted only through a transform', async () => {
    const writer = writerFor(
      layoutOf(fields, { sortBy: [{ transform: { kind: 'truncate', width: 10 } }, { sourceId: 2 }] }),
    );
    await writer.write(batch(5, 1, 12));
    expect(await claims(writer)).toEqual({ file: 1, groups: [[3, false]] });
  });

  test('a row group is copied between encoded ones, with its statistics and page indexes', async () => {
    const { file: source } = await fileOf(
      fields,
      [0, 1, 2, 3, 4, 5].map((n) => ({ n, text: 'copied' })),
      { rowGroupMaxRows: 3, pageBytes: 9 },
    );
    expect(canCopyFrom(await storedFooter(store, source), fields)).toBe(true);
    expect(canCopyFrom(await storedFooter(store, source), fieldsOf({ n: 'long', text: 'string' }))).toBe(false);
    const writer = writerFor(layout);
    await writer.write(batch(-1));
    await writer.copyRowGroup(await (await ParquetReader.open(store, source.location)).readEncoded(1));
    await writer.write(batch(9));
    const [file] = await writer.finish();
    const bytes = (await store.read(file.location))!;
    const code = `import pyarrow.parquet as pq; result = pq.ParquetFile(input, page_checksum_verification=True).read().to_pydict()`;
    expect(await python(code, save(bytes))).toEqual({
      n: [-1, 3, 4, 5, 9],
      text: ['same', 'copied', 'copied', 'copied', 'same'],
    });
    expect([file.sortOrderId, decodeBound(file.metrics.get(2)!.lower!, fields[1].type)]).toEqual([1, 'copied']);
    const [copied] = (await storedFooter(store, file)).row_groups[1].columns;
    const pages = decodeStruct(OffsetIndex, bytes, copied.offset_index_offset).value.page_locations;
    expect(
      pages.map((page) => decodeStruct(PageHeader, bytes, page.offset).value.data_page_header!.num_values),
    ).toEqual([2, 1]);
  });
});

test('a writer with no rows makes no file', async () => {
  const fields = fieldsOf({ n: 'int' });
  const writer = writerFor(layoutOf(fields));
  await writer.write(batchOf(fields, []));
  expect(await writer.finish()).toEqual([]);
});

test("merged footers join ranges that touch, list pipelines, and drop other writers' schemas", () => {
  const move = (splitId: string, from: number, to: number) => ({
    splitId,
    from: { identity: '', next: from },
    to: { identity: '', next: to },
  });
  const merged = mergeFooterMetadata([
    { ...footerMetadataOf('live', [move('t/0', 10, 20), move('t/1', 5, 5)]), team: 'old' },
    { ...footerMetadataOf('backfill', [move('t/0', 0, 10)]), team: 'new', 'ARROW:schema': 'x' },
    footerMetadataOf('live', [move('t/0', 30, 40)]),
    { 'varve.ranges': 'damaged' },
  ]);
  expect(merged).toEqual({
    team: 'new',
    'varve.pipeline': 'backfill,live',
    'varve.ranges': '{"t/0":[[0,20],[30,40]]}',
  });
});
