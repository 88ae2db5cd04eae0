import { setTimeout } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { folderWith } from '../support/files.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { services, s3Location, uniqueName } from '../support/services.ts';
import { pipelineFile, startVarve, storedRowCount, varve } from './process.ts';

const kafka = new TestKafka();
afterAll(() => kafka.close());

const START_MS = Date.UTC(2026, 0, 1);
const record = (id) => JSON.stringify({ id, ts: START_MS + (id % 3) * 86_400_000 + id, note: `note ${id}` });
const records = (from, count) => Array.from({ length: count }, (_, index) => record(from + index));
const SCHEMA = { id: 'long', ts: 'timestamp(ms)', note: 'string' };

function kafkaPipeline(topic, table, commitEvery) {
  return {
    name: uniqueName('pipeline'),
    source: { type: 'kafka', brokers: [services.broker], topics: [topic], session_timeout: '2s' },
    schema: SCHEMA,
    sink: { table, partition_by: ['day(ts)'], sort_by: ['ts'], commit_every: commitEvery },
  };
}

/** Through DuckDB: the ids are 0 up to `count`, once each, and each row has its own values. */
async function expectExact(table, count) {
  const query = `SELECT count(*) AS rows, count(DISTINCT id) AS ids, max(id) AS last,
    count(*) FILTER (note = 'note ' || id AND epoch_ms(ts) = ${START_MS} + id % 3 * 86400000 + id) AS right FROM {table}`;
  const found = await python(`result = readers.duckdb_rows(*input)`, [table, query]);
  expect(found).toEqual([{ rows: count, ids: count, last: count - 1, right: count }]);
}

test('two replicas that are each killed four times under load leave the table exact', async () => {
  const topic = await kafka.createTopic({ partitions: 6 });
  const table = s3Location();
  const file = pipelineFile(kafkaPipeline(topic, table, '200ms'));
  let produced = 0;
  let badCount = 0;
  let isLoading = true;
  const load = (async () => {
    for (; isLoading; produced += 600, await setTimeout(40)) {
      const bad = produced > 0 ? [`bad ${badCount++}`] : [];
      await kafka.produce(topic, [...records(produced, 600), ...bad], { partitions: 6, compression: 'lz4' });
    }
  })();

  const replicas = [startVarve(['run', file]), startVarve(['run', file])];
  for (let kill = 0; kill < 8; kill++) {
    const before = await storedRowCount(table);
    await eventually(async () => expect(await storedRowCount(table)).toBeGreaterThan(before));
    await setTimeout(700 + ((kill * 170) % 600));
    replicas[kill % 2].child.kill('SIGKILL');
    expect(await replicas[kill % 2].ended).toMatchObject({ code: null });
    replicas[kill % 2] = startVarve(['run', file]);
  }
  isLoading = false;
  await load;
  await eventually(async () => expect(await storedRowCount(table)).toBeGreaterThanOrEqual(produced));
  for (const { child } of replicas) child.kill('SIGKILL');
  await varve(['run', file, '--until-end']);

  await expectExact(table, produced);
  const query = 'SELECT count(*) AS rows, count(DISTINCT value) AS values FROM {table}';
  expect(await python(`result = readers.duckdb_rows(*input)`, [`${table}_rejects`, query])).toEqual([
    { rows: badCount, values: badCount },
  ]);
});

test('SIGTERM commits what is buffered, copies the offsets to the group, and leaves it', async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const table = s3Location();
  const pipeline = kafkaPipeline(topic, table, '1h');
  await kafka.produce(topic, [...records(0, 1000), 'bad'], { partitions: 1 });
  const { child, ended } = startVarve(['run', pipelineFile(pipeline)]);
  // The rejects table is made when the last record is read.
  await eventually(async () =>
    expect(await python(`result = len(readers.pyiceberg_rows(input))`, `${table}_rejects`)).toBe(0),
  );
  expect(await storedRowCount(table)).toBe(0);
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0, result: { rowCount: 1000, rejectCount: 1 } });
  await expectExact(table, 1000);
  expect(await kafka.groupOffsets(pipeline.name)).toEqual({ [`${topic}/0`]: 1001, [`${topic}/1`]: 0 });
  expect((await kafka.admin.describeGroups({ groups: [pipeline.name] })).get(pipeline.name)!.members.size).toBe(0);
});

test('a run to the end passes aborted records and markers, and exits with no lag', async () => {
  const topic = await kafka.createTopic();
  for (const [values, ending] of [
    [records(0, 3), 'commit'],
    [records(100, 5000), 'abort'],
    [records(3, 2), 'commit'],
  ] as const) {
    const transaction = await kafka.transaction();
    await transaction.produce(topic, values);
    await transaction[ending]();
  }
  await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([5008]));
  const table = s3Location();
  const pipeline = kafkaPipeline(topic, table, '1h');
  await varve(['run', pipelineFile(pipeline), '--until-end']);
  await expectExact(table, 5);
  expect(await kafka.groupOffsets(pipeline.name)).toEqual({ [`${topic}/0`]: 5008 });
});

test('deleted records and a topic that was created again each stop a run, which names the way out', async () => {
  const topic = await kafka.createTopic();
  const table = s3Location();
  const file = pipelineFile(kafkaPipeline(topic, table, '1h'));
  const run = () => startVarve(['run', file, '--until-end']).ended;
  await kafka.produce(topic, records(0, 100));
  await run();
  await kafka.produce(topic, [...records(1000, 300), ...records(100, 50)]);
  await kafka.deleteRecordsBefore(topic, 0, 400);
  expect(await run()).toMatchObject({ code: 1, log: expect.stringMatching(/offsets 100 to 399.*skip-gap/s) });
  await varve(['position', file, 'skip-gap']);
  await run();

  await kafka.deleteTopic(topic);
  await kafka.createTopic({ name: topic });
  await kafka.produce(topic, records(150, 500));
  expect(await run()).toMatchObject({ code: 1, log: expect.stringMatching(/created again.*--to earliest/s) });
  await varve(['position', file, 'set', '--to', 'earliest']);
  await run();
  await expectExact(table, 650);
});

test('a file run that is killed resumes in the middle of the file, and a rerun adds nothing', async () => {
  const count = 1_500_000;
  const folder = folderWith({ 'input.jsonl': records(0, count).join('\n') });
  const sink = { table: 'table', sort_by: ['ts'], commit_every: '10ms' };
  const file = pipelineFile(
    { name: 'files', source: { paths: 'input.jsonl' }, schema: SCHEMA, sink, limits: { threads: 1 } },
    folder,
  );
  const { child, ended } = startVarve(['run', file]);
  await eventually(async () => expect(await storedRowCount(`${folder}/table`)).toBeGreaterThan(0));
  child.kill('SIGKILL');
  await ended;
  const stored = await storedRowCount(`${folder}/table`);
  expect(stored).toBeLessThan(count);
  expect((await varve(['run', file])).result).toMatchObject({ rowCount: count - stored, recordsRead: count - stored });
  expect((await varve(['run', file])).result).toMatchObject({ recordsRead: 0, commitCount: 0 });
  await expectExact(`${folder}/table`, count);
});

test("the position outlives compaction, Spark's commit, the expiry of every snapshot that set it, and the group", async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const name = `${uniqueName('db')}.events`;
  const pipeline = kafkaPipeline(topic, name, '1h');
  const file = pipelineFile({
    ...pipeline,
    sink: { ...pipeline.sink, catalog: { type: 'rest', uri: services.restUri } },
  });
  for (const from of [0, 100]) {
    await kafka.produce(topic, records(from, 100), { partitions: 2 });
    await varve(['run', file, '--until-end']);
  }
  await varve(['compact', file, '--full']);
  const snapshotCount = await python(
    `
    spark = readers.spark()
    spark.sql(f"INSERT INTO rest.{input} VALUES (-1, TIMESTAMP '2026-01-01 00:00:00', 'from Spark')")
    spark.sql(f"CALL rest.system.expire_snapshots(table => '{input}', older_than => TIMESTAMP '2999-01-01 00:00:00', retain_last => 1)")
    result = spark.table(f"rest.{input}.snapshots").count()
    `,
    name,
  );
  expect(snapshotCount).toBe(1);
  await kafka.admin.deleteGroups({ groups: [pipeline.name] });
  await kafka.produce(topic, records(200, 100), { partitions: 2 });
  await varve(['run', file, '--until-end']);
  const ids = await python(
    `result = sorted(readers.pyiceberg_catalog().load_table(input).scan().to_arrow()["id"].to_pylist())`,
    name,
  );
  expect(ids).toEqual(Array.from({ length: 301 }, (_, index) => index - 1));
});
