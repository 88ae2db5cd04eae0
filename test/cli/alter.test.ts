import { expect, test } from 'vitest';
import { builtInComponents as components } from '../../components.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { parseSortTerm } from '../../core/config/table-terms.ts';
import { parseNamedField } from '../../core/config/type-text.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { contextOf } from '../../core/pipeline/ends.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import { termsOf } from '../../core/table/terms.ts';
import { alterTable } from '../../sinks/iceberg/alter/alter.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';

/** A table that is fed files, in this process. */
function lake(extra: any = {}) {
  const space = workspace();
  const runtime = nodeRuntime();
  const config = { name: 'p', source: { paths: ['in'] }, ...extra, sink: { table: 't', ...extra.sink } };
  space.write('p.yaml', JSON.stringify(config));
  const load = () => loadPipeline(space.path('p.yaml'), { components });
  let files = 0;
  const tables = async () => {
    const pipeline = await load();
    return (
      (await pipeline.sink.definition.open(pipeline.sink.options, contextOf(pipeline, { runtime }))) as any
    ).tables();
  };
  return {
    ...space,
    tables,
    async ingest(...records) {
      space.write(`in/${files++}.jsonl`, jsonLines(records));
      return runPipeline(await load(), { runtime, inProcess: true });
    },
    async alter(alteration, wrap = (target) => target) {
      const workers = openWorkers({ runtime, limits: (await load()).limits, inProcess: true });
      const json = { moduleUrl: new URL('../../connectors/formats/json/format.ts', import.meta.url).href };
      return alterTable(wrap((await tables())[0]), alteration, { workers, json }).finally(() => workers.close());
    },
    async rows() {
      const [duckdb, pyiceberg] = await python(
        'result = [readers.duckdb_rows(input), readers.pyiceberg_rows(input)]',
        space.path('t'),
      );
      const byId = (a, b) => a.id - b.id;
      expect(pyiceberg.sort(byId)).toEqual(duckdb.sort(byId));
      return duckdb;
    },
  };
}

const columns = (...texts) => texts.map((text) => parseNamedField(text));

test('a retype rewrites the files, takes values back from _rest, and later records fit', async () => {
  const table = lake({ sink: { sort_by: ['v'] } });
  await table.ingest({ id: 1, v: 1 }, { id: 2, v: null });
  await table.ingest({ id: 3, v: 1.5 }, { id: 4, v: 'n/a' });
  const { tables } = await table.json('alter', 'p.yaml', '--retype', 'v double');
  expect(tables).toMatchObject([{ filesRewritten: 2, valuesRecovered: 1 }]);
  await table.ingest({ id: 5, v: 2.5 });
  expect(await table.rows()).toEqual([
    { id: 1, v: 1, _rest: null },
    { id: 2, v: null, _rest: null },
    { id: 3, v: 1.5, _rest: null },
    { id: 4, v: null, _rest: '{"v":"n/a"}' },
    { id: 5, v: 2.5, _rest: null },
  ]);
  expect(termsOf((await table.tables())[0].table.layout()).sortBy).toEqual([parseSortTerm('v')]);
});

test('an added column is filled from _rest, at any depth, and only files that hold it are rewritten', async () => {
  const table = lake({ max_columns: 2 });
  await table.ingest({ id: 1, geo: { country: 'SE' } });
  await table.ingest('{"id":2,"geo":{"country":"NO","city":"Oslo"},"big":9007199254740993,"at":1000}');
  await table.ingest({ id: 3, other: true });
  const report = await table.alter({ add: columns('geo.city string', 'at timestamp(ms)') });
  expect(report).toMatchObject({ filesRewritten: 1, valuesRecovered: 2 });
  await table.ingest({ id: 4, at: 2000 });
  const rows = await table.rows();
  expect(rows[1]).toMatchObject({ geo: { country: 'NO', city: 'Oslo' }, _rest: '{"big":9007199254740993}' });
  expect(rows.map((row) => row.at && Date.parse(row.at))).toEqual([null, 1000, null, 2000]);
});

test('renames, drops and new terms change no file, and old names do not come back', async () => {
  const table = lake();
  await table.ingest({ id: 1, a: 'x', b: 2 });
  const flags = ['--rename', 'a=name', '--drop', 'b', '--partition-by', 'bucket(4, id)', '--sort-by', '[name desc]'];
  const preview = await table.json('alter', 't', ...flags, '--dry-run');
  const { tables } = await table.json('alter', 't', ...flags);
  expect(tables).toEqual(preview.tables);
  expect(tables[0]).toMatchObject({
    changes: ['dropped b', 'renamed a to name', 'partitioned by [bucket(4, id)]', 'sorted by [name desc]'],
    filesRewritten: 0,
  });
  await table.ingest({ id: 2, name: 'y', b: 3 }, { id: 3, name: 7 });
  expect(await table.rows()).toEqual([
    { id: 1, name: 'x', _rest: null },
    { id: 2, name: 'y', _rest: '{"b":3}' },
    // A column that a person has named counts as declared, and a declared string takes a number as it is spelled.
    { id: 3, name: '7', _rest: null },
  ]);
});

test('a renamed column goes on being filled through a rename processor', async () => {
  const table = lake();
  await table.ingest({ id: 1, a: 'x' });
  await table.alter({ rename: [{ from: 'a', to: 'name' }] });
  const processors = [{ type: 'rename', columns: { a: 'name' } }];
  table.write('p.yaml', JSON.stringify({ name: 'p', source: { paths: ['in'] }, processors, sink: { table: 't' } }));
  await table.ingest({ id: 2, a: 'y' });
  expect(await table.rows()).toEqual([
    { id: 1, name: 'x' },
    { id: 2, name: 'y' },
  ]);
});

test('rows that are committed during a rewrite are converted too', async () => {
  const table = lake();
  await table.ingest({ id: 1, v: 1 });
  let hasRaced = false;
  const racing = (target) => {
    const commit = target.table.commit.bind(target.table);
    target.table.commit = (operation) =>
      commit(async (draft) => {
        const result = await operation(draft);
        if (!hasRaced) await table.ingest({ id: 2, v: 2, added: 'meanwhile' });
        hasRaced = true;
        return result;
      });
    return target;
  };
  expect(await table.alter({ retype: columns('v string') }, racing)).toMatchObject({ filesRewritten: 2 });
  expect(await table.rows()).toMatchObject([
    { id: 1, v: '1', added: null },
    { id: 2, v: '2', added: 'meanwhile' },
  ]);
});

test('a change that would lose a value or break readers is refused, and the table stays as it was', async () => {
  const table = lake({ sink: { partition_by: ['part'], sort_by: ['id'] } });
  await table.ingest('{"id":1,"part":7,"big":9007199254740993,"text":"secret","x":0.125}');
  const version = async () => (await table.tables())[0].table.state.metadata;
  const before = await version();
  const refusals: [object, string | RegExp][] = [
    [{ retype: columns('big double') }, 'does not fit double exactly'],
    [{ retype: columns('big int') }, 'does not fit int exactly'],
    [{ retype: columns('text long') }, /^(?!.*secret).*does not fit long/],
    [{ retype: columns('x decimal(5, 2)') }, 'does not fit decimal(5, 2)'],
    [{ retype: columns('x double not null') }, 'may already hold nulls'],
    [{ retype: columns('part string') }, 'partitioned by part'],
    [{ drop: ['id'] }, 'sorted by id'],
    [{ drop: ['txet'] }, 'no column txet'],
    [{ add: columns('TEXT string') }, 'already has text'],
    [{ rename: [{ from: 'x', to: 'big' }] }, 'already has big'],
  ];
  for (const [alteration, cause] of refusals) await expect(table.alter(alteration)).rejects.toThrow(cause);
  expect(await version()).toEqual(before);
});

test('routed tables change with the main one', async () => {
  const table = lake({ sink: { route: { by: 'kind', prefix: 'by_' } } });
  await table.ingest({ id: 1, kind: 'a', v: 1 }, { id: 2, kind: 'b', v: 2 });
  await table.json('alter', 'p.yaml', '--rename', 'v=w');
  const names = (await table.tables()).map((each) => each.table.layout().fields.map(({ name }) => name));
  expect(names).toEqual(Array(3).fill(['id', 'kind', 'w']));
  await expect(table.alter({ retype: columns('w double') })).rejects.toThrow('routed table');
});
