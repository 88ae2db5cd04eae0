import { expect, test } from 'vitest';
import { batchOf } from '../../core/columns/values.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { bloomColumnsIn } from '../../core/table/bloom-columns.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../../core/table/file-settings.ts';
import { Table } from '../../core/table/table.ts';
import { POSITION_FIELDS } from '../compaction/execute/lake.ts';
import { parquetOf } from '../folders/support.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';

const runtime = nodeRuntime();
const byId = (a, b) => a.id - b.id;

function lake(records: object[], sink: object = {}) {
  const space = workspace({ 'in.jsonl': jsonLines(records) });
  const configure = (given: object) => {
    const schema = { id: 'int', ts: 'timestamp', tag: 'string', n: 'string' };
    const settings = { name: 'p', source: { paths: ['in.jsonl'] }, schema, limits: { threads: 1 } };
    space.write('p.yaml', JSON.stringify({ ...settings, sink: { table: 't', ...given } }));
  };
  configure(sink);
  return {
    ...space,
    configure,
    table: (name = 't') => Table.open({ location: space.path(name) }, { runtime }),
    async scan(...args: string[]) {
      const { stdout } = await space.varve('scan', ...args, '--format', 'csv');
      return stdout.trim().split(/\r?\n/).slice(1).sort();
    },
  };
}

test("an imported file's values stay with their column when its name is used again", async () => {
  const { write, json, scan, path } = lake([]);
  write(
    'old/f.parquet',
    parquetOf({ id: 'int', a: 'string', s: 'string', n: 'string' }, [{ id: 1, a: 'A', s: 'S', n: '7' }]),
  );
  await json('import', 'old', 't');
  await json('tag', 't', 'create', 'imported');
  await json('alter', 't', '--rename', 'a=b', '--drop', 's');
  await json('alter', 't', '--add', 'a string, s string');
  expect(await scan('t', '--columns', 'id,b,a,s')).toEqual(['1,A,,']);
  const row = { id: 1, b: 'A', n: '7', a: null, s: null };
  expect(await python('result = [readers.duckdb_rows(input), readers.pyiceberg_rows(input)]', path('t'))).toEqual([
    [row],
    [row],
  ]);
  await json('alter', 't', '--retype', 'n long');
  expect(await scan('t', '--at', 'imported')).toEqual(['1,A,S,7']);
});

test('a clone does not import again the files that its rows came from', async () => {
  const { write, json } = lake([]);
  for (const id of [1, 2]) write(`old/${id}.parquet`, parquetOf({ id: 'int' }, [{ id }]));
  await json('import', 'old', 't');
  await json('compact', 't', '--full');
  await json('clone', 't', 'c');
  write('old/3.parquet', parquetOf({ id: 'int' }, [{ id: 3 }]));
  expect(await json('import', 'old', 'c')).toMatchObject({ filesAdded: 1 });
});

test("deletes and updates keep out the rows that another engine's delete files took", async () => {
  const records = Array.from({ length: 8 }, (_, id) => ({ id, tag: `t${id}` }));
  const {
    json,
    table: open,
    path,
    scan,
  } = lake(records, { sort_by: ['id'], views: [{ table: 'v', sort_by: ['tag'] }] });
  await json('run', 'p.yaml');
  const table = await open();
  async function addDeletes(fields, rows, kind) {
    const layout = { ...table.layout(), fields, order: { id: 0, keys: [] } };
    const options = { runtime, store: table.store, layout, partition: [], settings: DEFAULT_FILE_SETTINGS };
    const writer = new DataFileWriter({ ...options, footerMetadata: () => ({}) });
    await writer.write(batchOf(fields, rows));
    const added = (await writer.finish()).map((file) => ({ ...file, ...kind, metrics: new Map() }));
    await table.commit((draft) => draft.addSnapshot({ operation: 'delete', added }));
  }
  async function deleteFirstRowAnd(tag: string) {
    await table.refresh();
    const [{ file }] = await table.liveFiles();
    await addDeletes(POSITION_FIELDS, [{ file_path: file.location, pos: 0n }], { content: 'positionDeletes' });
    const field = table.layout().fields.find(({ name }) => name === 'tag')!;
    await addDeletes([field], [{ tag }], { content: 'equalityDeletes', equalityIds: [field.id] });
  }
  await deleteFirstRowAnd('t2');
  // The older equality delete must not take the row that gets its value.
  await json('update', 'p.yaml', '--set', "tag = 't2'", '--where', 'id in (0, 2, 3)');
  await deleteFirstRowAnd('t7');
  expect(await json('delete', 'p.yaml', '--where', 'id >= 0', '--dry-run')).toMatchObject({
    tables: [{ rowCount: 4 }],
  });
  await json('delete', 'p.yaml', '--where', 'id = 5');
  const left = ['3,t2', '4,t4', '6,t6'];
  const rows = await python('result = readers.duckdb_rows(input)', path('t'));
  expect(rows.sort(byId).map(({ id, tag }) => `${id},${tag}`)).toEqual(left);
  for (const name of ['t', 'v']) expect(await scan(name, '--columns', 'id,tag')).toEqual(left);
});

test('a renamed column keeps its bloom filter, in views and in files that the same command rewrites', async () => {
  const records = ['a', 'c'].map((tag, id) => ({ id, tag, n: '1' }));
  const { json, table, path } = lake(records, { bloom_filters: ['tag'], views: [{ table: 'v', sort_by: ['id'] }] });
  await json('run', 'p.yaml');
  await json('alter', 't', '--rename', 'tag=label', '--retype', 'n long');
  for (const name of ['t', 'v']) expect(bloomColumnsIn((await table(name)).properties)).toEqual(['label']);
  const code = `import duckdb
result = duckdb.sql(f"select path_in_schema from parquet_metadata('{input}') where bloom_filter_offset is not null").fetchall()`;
  const [{ file }] = await (await table()).liveFiles();
  expect(await python(code, file.location.replace('file://', ''))).toEqual([['label']]);
  expect((await json('history', path('t'))).snapshots[0]).toMatchObject({
    change: 'alter',
    summary: { operation: 'overwrite' },
  });
});

test('check refuses a view that a run would refuse', async () => {
  const view = (where: string) => ({ views: [{ table: 'v', sort_by: ['id'], where }] });
  const { varve, json, configure } = lake([{ id: 1 }], view('idd > 1'));
  const refusal = (text: string) => ({ code: 2, stderr: expect.stringContaining(text) });
  expect(await varve('check', 'p.yaml')).toMatchObject(refusal('idd'));
  configure(view('id > 1'));
  await json('run', 'p.yaml');
  await json('check', 'p.yaml');
  configure(view('id > 2'));
  expect(await varve('check', 'p.yaml')).toMatchObject(refusal('has another where'));
});

test('audit allows for retention, and names the edits that it cannot allow for', async () => {
  const times = ['2001-01-01T00:00:00Z', new Date().toISOString(), null];
  const { varve, json } = lake(
    times.map((ts, id) => ({ id, ts })),
    { sort_by: ['ts'], retain: '30d' },
  );
  await json('run', 'p.yaml');
  const agreement = { agrees: true, rows: 2, pastRetention: 1, edits: [] };
  expect(await json('audit', 'p.yaml', '--ignore', 'ts')).toMatchObject(agreement);
  await json('compact', 'p.yaml');
  expect(await json('audit', 'p.yaml')).toMatchObject(agreement);
  await json('delete', 'p.yaml', '--where', 'id = 1');
  expect(await varve('audit', 'p.yaml')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Missing: 1 row.*delete of 1 row.*those edits may explain/s),
  });
});

test('audit points to a renamed column that makes rows differ', async () => {
  const { varve, json } = lake([{ id: 1, x: 1 }]);
  await json('run', 'p.yaml');
  await json('alter', 'p.yaml', '--rename', 'x=z');
  expect((await varve('audit', 'p.yaml')).stdout).toMatch(/x was renamed.*--ignore z/);
  expect(await json('audit', 'p.yaml', '--ignore', 'z')).toMatchObject({ agrees: true, warnings: [] });
});
