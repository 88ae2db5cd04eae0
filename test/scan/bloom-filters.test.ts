import { expect, test } from 'vitest';
import { formatScalar } from '../../core/columns/text.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { column, openLake, range, rowsWith } from '../compaction/lake.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';
import { scanned } from './support.ts';

const groupsOf = async (lake, { location }) => (await ParquetReader.open(lake.table.store, location)).footer.row_groups;

test("DuckDB's probe finds every value in the filters, and rules out nearly all others", async () => {
  // Even numbers are present. Text of every length to 100 bytes takes each path through the hash.
  const kinds: [any, string, (n: number) => any][] = [
    [column('i', 'int'), 'INTEGER', (n) => n - 500],
    [column('n', 'long'), 'BIGINT', (n) => BigInt(n - 500) * 1_000_000_007n],
    [column('x', 'double'), 'DOUBLE', (n) => n / 8 + 1],
    [column('f', 'float'), 'FLOAT', (n) => n / 8 + 1],
    [column('s', 'string'), 'VARCHAR', (n) => String(n).padEnd((n >> 1) % 100, 'é-')],
  ];
  const lake = await openLake({ fields: kinds.map(([field]) => field), sink: { sort_by: [] } });
  const rowsOf = (numbers) =>
    numbers.map((n) => Object.fromEntries(kinds.map(([{ name }, , make]) => [name, make(n)])));
  const settings = { bloomFilters: kinds.map(([{ name }]) => name) };
  const [plain] = await lake.append(rowsOf(range(3000).map((n) => n * 2)), settings);
  const [coded] = await lake.append(rowsOf(range(3000).map((n) => (n % 150) * 2)), settings);
  const probes = kinds.map(([{ name, type }, sql, make]) => ({
    name,
    sql,
    values: range(200).map((n) => formatScalar(make(n), type)),
  }));
  const excluded = await python(
    `
    db = readers.duckdb()
    ask = lambda file, probe, value: db.sql(
        f"SELECT bloom_filter_excludes FROM parquet_bloom_probe('{file}', '{probe['name']}', '{value}'::{probe['sql']})"
    ).fetchone()[0]
    result = [[ask(file, probe, value) for value in probe["values"]] for file in input["files"] for probe in input["probes"]]
    `,
    { files: [plain.location, coded.location], probes },
  );
  for (const answers of excluded) {
    expect(answers.filter((_, n) => n % 2 === 0)).not.toContain(true);
    expect(answers.filter(Boolean).length).toBeGreaterThanOrEqual(95);
  }

  // 10.5 bits for each distinct value, rounded up to a power of two, after a header of 16 bytes.
  const [[plainGroup], [codedGroup]] = [await groupsOf(lake, plain), await groupsOf(lake, coded)];
  const facts = ({ columns }) =>
    columns.map(({ meta_data: meta }) => [meta.bloom_filter_length, meta.statistics.distinct_count]);
  expect(facts(plainGroup)).toEqual(kinds.map(() => [4096 + 16, undefined]));
  expect(facts(codedGroup)).toEqual(kinds.map(() => [256 + 16, 150]));
});

test('a filter covers the values from before and after its dictionary was given up', async () => {
  const lake = await openLake();
  const textOf = (id) => (id < 20_000 ? `few ${id % 7}` : `${id}`.padEnd(200, '.'));
  const rows = rowsWith(range(40_000)).map((row, id) => ({ ...row, text: textOf(id) }));
  const [file] = await lake.append(rows, { bloomFilters: ['text'] });
  const { meta_data: meta } = (await groupsOf(lake, file))[0].columns[3];
  expect(meta!.encoding_stats).toHaveLength(3);
  expect(meta!.statistics!.distinct_count).toBeUndefined();
  expect((await scanned(lake.table, { where: "text = 'few 3'" })).ids).toHaveLength(2857);
  expect((await scanned(lake.table, { where: `text = '${textOf(39_999)}'` })).ids).toEqual([39_999]);
  expect((await scanned(lake.table, { where: "text = 'few 35'" })).report.skipped.bloomFilters.rowGroups).toBe(1);
});

test('compaction keeps filters in the row groups that it copies, and adds them to those that had none', async () => {
  const lake = await openLake({ sink: { row_group_max_rows: 1000 } });
  await lake.table.commit((draft) => draft.setProperties({ 'write.parquet.bloom-filter-enabled.column.text': 'true' }));
  // Only a copy can keep the filter on `id`, which the table does not ask for.
  await lake.append(rowsWith(range(2000)), { rowGroupMaxRows: 1000, bloomFilters: ['id', 'text'] });
  await lake.append(rowsWith(range(2000, 2000)), { rowGroupMaxRows: 1000 });
  await lake.compact();
  const files = await lake.files();
  expect(files).toHaveLength(1);
  const filtered = (await groupsOf(lake, files[0].file)).map(({ columns }) =>
    columns
      .filter(({ meta_data: meta }) => meta!.bloom_filter_offset)
      .map(({ meta_data: meta }) => meta!.path_in_schema[0]),
  );
  expect(filtered).toEqual([['id', 'text'], ['id', 'text'], ['text'], ['text']]);
  for (const id of [5, 1500, 3999]) {
    const { ids, report } = await scanned(lake.table, { where: `text = '${files[0].rows[id].text}'` });
    expect(ids).toEqual([id]);
    expect(report.skipped.bloomFilters.rowGroups).toBe(3);
  }
});

test("the sink's option becomes Iceberg's properties, shows in inspect, and can be changed", async () => {
  const { write, json, varve, path } = workspace({
    'a.jsonl': jsonLines(range(100).map((id) => ({ id, host: `h${id % 4}` }))),
  });
  const run = (bloom_filters) => {
    write(
      'p.yaml',
      JSON.stringify({ name: 'p', source: { type: 'file', paths: ['*.jsonl'] }, sink: { table: 't', bloom_filters } }),
    );
    return varve('run', 'p.yaml', '--until-end');
  };
  const mistyped = await run(['host', 'di']);
  expect(mistyped).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('bloom filter for di: there is no such column'),
  });
  expect((await varve('check', 'p.yaml')).code).toBe(2);
  write('b.jsonl', jsonLines([{ id: 100, host: 'h9' }]));
  expect((await run('id')).code).toBe(0);
  const { properties, first } = await python(
    `
    table = readers.pyiceberg_table(input)
    result = {"properties": table.properties, "first": max(table.inspect.files().to_pylist(), key=lambda file: file["record_count"])["file_path"]}
    `,
    path('t'),
  );
  expect(properties).toMatchObject({
    'write.parquet.bloom-filter-enabled.column.host': 'false',
    'write.parquet.bloom-filter-enabled.column.id': 'true',
  });
  const { chunks } = (await json('inspect', first)).rowGroups[0];
  expect(chunks.find(({ column }) => column === 'host')).toMatchObject({ distinctCount: 4, bloomFilterBytes: 47 });
  expect(chunks.find(({ column }) => column === 'id').bloomFilterBytes).toBeUndefined();
});
