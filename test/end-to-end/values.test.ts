import { afterAll, expect, test } from 'vitest';
import { probeOf, readAll } from '../kafka/harness.ts';
import { folderWith } from '../support/files.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { avroEncoder, avroRecord } from '../support/schemas.ts';
import { services, uniqueName } from '../support/services.ts';
import { pipelineFile, varve } from './process.ts';

const kafka = new TestKafka();
afterAll(() => kafka.close());

const sourceOf = (topic) => ({ type: 'kafka', brokers: [services.broker], topics: [topic] });
const column = (table, name) =>
  python(`result = [str(row[input[1]]) for row in readers.pyiceberg_rows(input[0])]`, [table, name]);

const LONGS = [-(2n ** 63n), -(2n ** 52n + 3n), 2n ** 53n + 1n, 2n ** 63n - 1n];
const ROW = avroRecord({ n: 'long' });

test.each([
  [{ type: 'json' }, (n) => `{"n":${n}}`],
  [{ type: 'avro', schema_file: 'row.avsc' }, (n) => avroEncoder(ROW)({ n })],
])('the largest longs keep every digit through compaction, from %j', async (format, encode) => {
  const topic = await kafka.createTopic();
  const folder = folderWith({ 'row.avsc': JSON.stringify(ROW) });
  const sink = { table: 'table', sort_by: ['n'] };
  const pipeline = { name: uniqueName(), source: sourceOf(topic), format, sink, limits: { threads: 1 } };
  const file = pipelineFile(pipeline, folder);
  for (const overlapping of [LONGS.filter((_, at) => at % 2 === 0), LONGS.filter((_, at) => at % 2 === 1)]) {
    await kafka.produce(topic, overlapping.map(encode));
    await varve(['run', file, '--until-end']);
  }
  const { result } = await varve(['compact', file, '--full']);
  expect(result.tables).toMatchObject([{ compaction: { filesIn: 2, filesOut: 1 } }]);
  expect(await column(`${folder}/table`, 'n')).toEqual(LONGS.map(String));
});

test("an instant is stored the same whatever the process's time zone", async () => {
  const texts = ['2026-05-04T10:00:00.123456+05:30', '2026-05-04 04:30:00.123456'];
  const folder = folderWith({ 'input.jsonl': texts.map((ts) => JSON.stringify({ ts })).join('\n') });
  const sink = { table: 'table', partition_by: ['day(ts)'] };
  const pipeline = { name: 'zones', source: { paths: 'input.jsonl' }, schema: { ts: 'timestamp' }, sink };
  await varve(['run', pipelineFile(pipeline, folder)], { TZ: 'America/Los_Angeles' });
  const found = await python(
    `result = readers.pyiceberg_rows(input, "ts >= '2026-05-04T00:00:00+00:00'")`,
    `${folder}/table`,
  );
  expect(found).toEqual(texts.map(() => ({ ts: '2026-05-04T04:30:00.123456+00:00' })));
});

test('a pipeline whose position log compaction has put in a hole reads on, and reports no loss', async () => {
  const config = { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
  const topic = await kafka.createTopic({ config });
  const folder = folderWith();
  const source = { ...sourceOf(topic), columns: { offset: 'n' } };
  const sink = { table: 'table' };
  const file = pipelineFile({ name: uniqueName(), source, format: 'raw', sink, limits: { threads: 1 } }, folder);
  // Each batch is a second later than the last, so it gets a segment of its own.
  let timestampMs = Date.now();
  const produce = (keys) => {
    timestampMs += 1000;
    return kafka.produce(
      topic,
      [...keys].map((key) => ({ key, value: key, timestampMs })),
    );
  };
  await produce('ab');
  await varve(['run', file, '--until-end']);
  for (const keys of ['cd', 'bcd', 'z']) await produce(keys);
  await eventually(async () =>
    expect((await readAll(probeOf({ topics: topic }))).map(({ offset }) => offset)).toEqual([0, 4, 5, 6, 7]),
  );
  expect((await varve(['run', file, '--until-end'])).log).not.toContain('warn');
  expect((await column(`${folder}/table`, 'n')).sort()).toEqual(['0', '1', '4', '5', '6', '7']);
});
