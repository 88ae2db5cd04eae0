import { expect, test } from 'vitest';
import { jsonLines, workspace } from '../support/cli.ts';
import { python } from '../support/python.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';

const records = (from, to) =>
  Array.from({ length: to - from }, (_, index) => {
    const id = from + index;
    return { id, ts: `2026-01-0${1 + (id % 2)}T00:00:${String(id).padStart(2, '0')}Z`, host: `h${id % 3}` };
  });
const pairsOf = (rows) => rows.map(({ id, host }) => [id, host]).sort((a, b) => a[0] - b[0]);

function pipeline(sink, view) {
  const schema = { id: 'long', ts: 'timestamp', host: 'string' };
  const views = [{ table: view, sort_by: ['host'], columns: ['host', 'id'], where: 'id > 0' }];
  const terms = { partition_by: ['day(ts)'], sort_by: ['ts'], views };
  return JSON.stringify({
    name: 'logs',
    source: { paths: ['in/*.jsonl'] },
    schema,
    sink: { ...sink, ...terms },
    limits: { threads: 1 },
  });
}

/** Runs each command in turn, and returns what the table should hold after each, by snapshot. */
async function changeInEveryWay({ write, json }, cloneArguments: string[]) {
  const steps: { snapshot: string; time: string; rows: any[] }[] = [];
  let rows = records(0, 10);
  const done = async (...args: string[]) => {
    await json(...args);
    steps.push({ rows, command: args[0] } as any);
  };
  await json('run', 'p.yaml');
  await done('tag', 'p.yaml', 'create', 'first');
  write('in/b.jsonl', jsonLines(records(10, 20)));
  await json('run', 'p.yaml');
  rows = records(0, 20).filter(({ host }) => host !== 'h1');
  await done('delete', 'p.yaml', '--where', "host = 'h1'");
  rows = rows.map((row) => (row.id > 8 && row.id < 13 ? { ...row, host: 'a,b' } : row));
  await done('update', 'p.yaml', '--set', "host = 'a,b', ts = '2020-01-01'", '--where', 'id > 8', '--where', 'id < 13');
  const cloned = rows;
  await json('clone', 'p.yaml', ...cloneArguments);
  rows = records(0, 10);
  await done('rollback', 'p.yaml', '--to', 'first', '--rewind');
  await json('run', 'p.yaml');
  const { snapshots } = await json('history', 'p.yaml');
  const past = steps.map(({ command, rows: expected }: any) => {
    const found = snapshots.find(({ change, tags }) =>
      command === 'tag' ? tags.includes('first') : change.startsWith(command),
    );
    return { snapshot: found.snapshotId, timeMs: Date.parse(found.time), rows: pairsOf(expected) };
  });
  return { past, cloned: pairsOf(cloned), now: pairsOf(records(0, 20)), view: pairsOf(records(1, 20)) };
}

test('DuckDB and PyIceberg agree after each command, and about the past', async () => {
  const space = workspace({
    'p.yaml': pipeline({ table: 'logs' }, 'by_host'),
    'in/a.jsonl': jsonLines(records(0, 10)),
  });
  const { past, ...expected } = await changeInEveryWay(space, ['copy']);
  const tables = { now: space.path('logs'), cloned: space.path('copy'), view: space.path('by_host') };
  const seen = await python(
    `
    pairs = lambda rows: sorted([row["id"], row["host"]] for row in rows)
    main = input["tables"]["now"]
    table = readers.pyiceberg_table(main)
    def duck(id):
        return pairs(readers.duckdb().sql(f"SELECT * FROM iceberg_scan('{main}', snapshot_from_id = {id})").to_arrow_table().to_pylist())
    result = {
        "duckdb": {name: pairs(readers.duckdb_rows(place)) for name, place in input["tables"].items()},
        "pyiceberg": {name: pairs(readers.pyiceberg_rows(place)) for name, place in input["tables"].items()},
        "duckdbPast": [duck(step["snapshot"]) for step in input["past"]],
        "pyicebergPast": [pairs(table.scan(snapshot_id=table.snapshot_as_of_timestamp(step["timeMs"]).snapshot_id).to_arrow().to_pylist()) for step in input["past"]],
        "tagged": pairs(table.scan(snapshot_id=table.snapshot_by_name("first").snapshot_id).to_arrow().to_pylist()),
        "moved": pairs(readers.pyiceberg_rows(input["tables"]["cloned"], "ts < '2021-01-01T00:00:00+00:00'")),
    }`,
    { tables, past },
  );
  const then = past.map(({ rows }) => rows);
  const moved = [9, 11, 12].map((id) => [id, 'a,b']);
  expect(seen).toEqual({
    duckdb: expected,
    pyiceberg: expected,
    duckdbPast: then,
    pyicebergPast: then,
    tagged: then[0],
    moved,
  });

  expect((await space.json('views', 'logs')).views).toMatchObject([{ status: 'up to date', sortBy: 'host' }]);
  const cloneTag = (await space.json('tag', 'logs')).tags.find(({ clone }) => clone?.endsWith(tables.cloned));
  expect(await space.varve('tag', 'logs', 'drop', cloneTag.name)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--force'),
  });
});

test('Spark agrees on tables in a REST catalog', async () => {
  const [db, location] = [uniqueName('db'), s3Location()];
  const sink = { table: `${db}.logs`, location: `${location}/logs`, catalog: { type: 'rest', uri: services.restUri } };
  const space = workspace({ 'p.yaml': pipeline(sink, `${db}.logs_by_host`), 'in/a.jsonl': jsonLines(records(0, 10)) });
  const { past, now, cloned, view } = await changeInEveryWay(space, [`${db}.copy`, '--location', `${location}/copy`]);
  await space.json('tag', 'p.yaml', 'drop', 'first');
  const tables = ['logs', 'copy', 'logs_by_host', ...past.map(({ snapshot }) => `logs VERSION AS OF ${snapshot}`)];
  const seen = await python(
    `
    sql = lambda text: [list(row) for row in readers.spark().sql(text).collect()]
    result = [sql(f"SELECT id, host FROM rest.{input['db']}.{table} ORDER BY id") for table in input["tables"]]
    result.append(sql(f"SELECT name FROM rest.{input['db']}.logs.refs WHERE name = 'first'"))`,
    { db, tables },
  );
  expect(seen).toEqual([now, cloned, view, ...past.map(({ rows }) => rows), []]);
});
