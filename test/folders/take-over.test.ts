import { existsSync } from 'node:fs';
import { Consumer } from '@platformatic/kafka';
import { afterAll, describe, expect, test } from 'vitest';
import { checkSeam } from '../../core/table/import/seam.ts';
import { workspace } from '../support/cli.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { uniqueName } from '../support/services.ts';
import { parquetOf } from './support.ts';

const kafka = new TestKafka();
afterAll(() => kafka.close());

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);
const recordsOf = (partition: number, offsets: number[]) =>
  offsets.map((offset) => ({ partition, value: JSON.stringify({ id: partition * 100 + offset }) }));

/** A topic, and what a connector left of it. A record's id is its partition times 100, plus its offset. */
async function connector(partitions: number) {
  const [topic, group] = [await kafka.createTopic({ partitions }), uniqueName('connect')];
  const source = { type: 'kafka', brokers: kafka.brokers, topics: [topic] };
  const file = { name: uniqueName(), source, schema: { id: 'int' }, sink: { table: 'table' }, limits: { threads: 1 } };
  const space = workspace({ 'p.json': JSON.stringify(file) });
  const upload = (hour: number, partition: number, offsets: number[]) => {
    const name = `${topic}+${partition}+${String(offsets[0]).padStart(10, '0')}.snappy.parquet`;
    const rows = offsets.map((offset) => ({ id: partition * 100 + offset }));
    space.write(`old/hour=0${hour}/${name}`, parquetOf({ id: 'int' }, rows));
  };
  const commit = (...offsets: number[]) => {
    const partitionOffsets = offsets.map((offset, partition) => ({ partition, offset: BigInt(offset) }));
    return kafka.admin.alterConsumerGroupOffsets({ groupId: group, topics: [{ name: topic, partitionOffsets }] });
  };
  const storedIds = async () => {
    await space.json('run', 'p.json', '--until-end');
    return (await space.json('scan', 'p.json')).map(({ id }: any) => id).sort((a: number, b: number) => a - b);
  };
  return {
    ...space,
    topic,
    group,
    upload,
    commit,
    storedIds,
    takeOver: ['import', 'old', 'p.json', '--take-over', group],
  };
}

test('each record is stored once, though files interleave and an upload after the last commit was cut short', async () => {
  const { topic, upload, commit, json, takeOver, storedIds } = await connector(3);
  await kafka.produce(topic, [
    ...recordsOf(0, range(0, 12)),
    ...recordsOf(1, range(0, 4)),
    ...recordsOf(2, range(0, 3)),
  ]);
  upload(1, 0, [0, 2, 5]);
  upload(2, 0, [1, 3, 4]);
  // The file with offsets 6 and 8 never arrived, and partition 2 was never committed.
  upload(2, 0, [7, 9]);
  upload(1, 1, [0, 1, 2, 3]);
  upload(1, 2, [0, 1]);
  await commit(6, 4);

  const takenOverAt = { [`${topic}/0`]: 6, [`${topic}/1`]: 4, [`${topic}/2`]: 0 };
  const report = await json(...takeOver);
  expect(report).toMatchObject({ filesAdded: 3, takenOverAt, leftOut: { length: 2 } });
  const all = [...range(0, 12), ...range(100, 104), ...range(200, 203)];
  expect(await storedIds()).toEqual(all);

  // Somebody starts the connector again.
  upload(3, 0, [10, 11]);
  const reruns = await Promise.all([json(...takeOver), json('import', 'old', 'table')]);
  expect(reruns).toMatchObject(Array(2).fill({ filesAdded: 0, importedBefore: 3, leftOut: { length: 3 } }));
});

test('offsets that markers and tombstones take are told from missing rows by counting in Kafka', async () => {
  const { topic, upload, commit, json, varve, takeOver, storedIds } = await connector(1);
  const transaction = await kafka.transaction();
  await transaction.produce(topic, recordsOf(0, [0, 1, 2]));
  await transaction.commit();
  await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([4]));
  await kafka.produce(topic, [{ value: null, key: 'gone' }, ...recordsOf(0, [5, 6, 7, 8])]);
  upload(1, 0, [0, 1, 2, 5]);
  await commit(8);
  expect(await varve(...takeOver)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/--trust-offsets.*4 rows for 6 records/),
  });
  expect(await json(...takeOver, '--trust-offsets', '--dry-run')).toMatchObject({ filesAdded: 1 });
  upload(2, 0, [6, 7]);
  await json(...takeOver);
  expect(await storedIds()).toEqual([0, 1, 2, 5, 6, 7, 8]);
});

test('a group that is unknown, active or behind retention is refused, and no table is made', async () => {
  const { topic, group, upload, commit, varve, takeOver, path } = await connector(1);
  const refusal = async () => {
    const { code, stderr } = await varve(...takeOver);
    return code === 1 && stderr;
  };
  await kafka.produce(topic, recordsOf(0, range(0, 6)));
  upload(1, 0, [0, 1]);
  expect(await refusal()).toMatch(/has no offsets in the pipeline's topics/);
  await commit(2);
  const task = new Consumer({ clientId: 'connector', groupId: group, bootstrapBrokers: kafka.brokers });
  task.topics.trackAll(topic);
  await task.joinGroup({});
  expect(await refusal().finally(() => task.close(true))).toMatch(/is still active, with 1 member[^]*stop or delete/);
  await kafka.deleteRecordsBefore(topic, 0, 4);
  expect(await refusal()).toMatch(/Kafka has deleted offsets 2 to 3/);
  expect(existsSync(path('table'))).toBe(false);
});

describe('the rows below a committed offset of 10', () => {
  /** Files are a start and a row count. Kafka has a record at every offset from `earliest`, but for the markers. */
  const check = (files: number[][], { earliest = 0, markers = [] as number[], trusts = false } = {}) => {
    const split = { id: 't/0', label: 't/0', identity: '', earliest, end: 20, details: undefined };
    const count = async (_: unknown, offsets: readonly number[]) =>
      offsets.slice(1).map((to, index) => range(offsets[index], to).filter((at) => !markers.includes(at)).length);
    const named = files.map(([start, rowCount]) => ({ location: `file${start}`, start, rowCount }));
    return checkSeam({ split, offset: 10, files: named }, trusts ? undefined : count);
  };

  test.each<[string, number[][], object?]>([
    [
      'they fill every offset, long after Kafka has deleted them',
      [
        [0, 6],
        [1, 4],
      ],
      { earliest: 10 },
    ],
    ['the files begin later than the topic', [[4, 6]]],
    ['there are none, and Kafka has none either', [], { earliest: 10 }],
    [
      'they match what Kafka still has',
      [
        [0, 4],
        [2, 1],
        [6, 3],
      ],
      { earliest: 1, markers: [5, 9] },
    ],
  ])('pass when %s', (_, files, options) => expect(check(files, options)).resolves.toBeUndefined());

  test.each<[string, number[][], object, RegExp]>([
    [
      'a file reaches past the commit',
      [
        [0, 5],
        [5, 8],
      ],
      { trusts: true },
      /from file5 on, files hold 8 rows for 5 offsets/,
    ],
    [
      'a restart cut files elsewhere',
      [
        [0, 4],
        [4, 6],
        [6, 3],
      ],
      { trusts: true },
      /from file4 on.*overlap/,
    ],
    [
      'a restart wrote the same records to another folder',
      [
        [0, 2],
        [0, 2],
      ],
      { trusts: true },
      /overlap/,
    ],
    [
      'markers hide an overlap',
      [
        [0, 4],
        [4, 4],
        [6, 1],
      ],
      { markers: [3, 8, 9] },
      /5 rows for 4 records/,
    ],
    [
      'a file is missing',
      [
        [0, 3],
        [6, 4],
      ],
      {},
      /7 rows for 10 records/,
    ],
    [
      'the last file is missing, and Kafka has lost the first',
      [
        [0, 3],
        [3, 3],
      ],
      { earliest: 2 },
      /3 rows for 7 records/,
    ],
    ['some are missing, and Kafka has lost them too', [[0, 6]], { earliest: 10 }, /Kafka has deleted those records/],
    ['there are no files', [], {}, /no file holds the 10 records/],
  ])('are refused when %s', (_, files, options, message) => expect(check(files, options)).rejects.toThrow(message));
});
