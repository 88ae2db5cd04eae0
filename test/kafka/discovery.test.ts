import { describe, expect, test } from 'vitest';
import { uniqueName } from '../support/services.ts';
import { kafka, numbered, probeOf, readAll, valuesOf } from './harness.ts';

test('reads several topics, each once however often it is named', async () => {
  const topics = [await kafka.createTopic({ partitions: 2 }), await kafka.createTopic()];
  await kafka.produce(topics[0], ['a', 'b'], { partitions: 2 });
  await kafka.produce(topics[1], ['c']);
  expect(valuesOf(await readAll(probeOf({ topics: [...topics, topics[0]] }))).toSorted()).toEqual(['a', 'b', 'c']);
});

test('a pattern matches whole names, and follows topics as they come and go', async () => {
  const prefix = uniqueName();
  const probe = probeOf({ topic_pattern: `${prefix}-a|${prefix}-\\d` });
  const enumerator = await probe.openEnumerator();
  const ids = async () => (await enumerator.discover()).map(({ id }) => id);
  expect([await ids(), await ids()]).toEqual([[], []]);
  expect(probe.events).toMatchObject([{ level: 'warn', message: expect.stringContaining('topic_pattern matches') }]);

  for (const suffix of ['1', '22', 'a', 'ab']) await kafka.createTopic({ name: `${prefix}-${suffix}` });
  expect(await ids()).toEqual([`${prefix}-1/0`, `${prefix}-a/0`]);
  await kafka.deleteTopic(`${prefix}-1`);
  expect(await ids()).toEqual([`${prefix}-a/0`]);
});

test("a pattern leaves out Kafka's own topics", async () => {
  await kafka.groupOffsets(uniqueName());
  expect(await probeOf({ topic_pattern: '__consumer.*' }).discover()).toEqual([]);
});

test('a missing topic is a mistake in the pipeline, with the nearest name as the fix', async () => {
  const topic = await kafka.createTopic();
  await expect(probeOf({ topics: `${topic}x` }).discover()).rejects.toMatchObject({
    kind: 'config',
    message: `topic ${topic}x does not exist`,
    fix: expect.stringContaining(`did you mean ${topic}?`),
  });
});

test('a topic that is deleted during a run stops it', async () => {
  const topic = await kafka.createTopic();
  const enumerator = await probeOf({ topics: topic }).openEnumerator();
  await enumerator.discover();
  await kafka.deleteTopic(topic);
  await expect(enumerator.discover()).rejects.toMatchObject({
    kind: 'position',
    message: `topic ${topic} was deleted`,
  });
});

describe('start_from', () => {
  const TEN_O_CLOCK = Date.parse('2025-05-04T10:00:00Z');

  /** Partition 0 has offsets 1 to 4, a minute apart around ten o'clock. Partition 1 has two older records. */
  async function history() {
    const topic = await kafka.createTopic({ partitions: 2 });
    const timed = numbered('v', 5).map((value, index) => ({ value, timestampMs: TEN_O_CLOCK + (index - 3) * 60_000 }));
    await kafka.produce(topic, timed);
    await kafka.produce(
      topic,
      timed.slice(0, 2).map((record) => ({ ...record, partition: 1 })),
    );
    await kafka.deleteRecordsBefore(topic, 0, 1);
    return topic;
  }

  async function firstOffsets(topic: string, start_from: unknown) {
    const enumerator = await probeOf({ topics: topic, start_from }).openEnumerator();
    return enumerator.firstOffsets!(await enumerator.discover());
  }

  test.each([
    [undefined, [1, 0]],
    ['Latest', [5, 2]],
    ['2025-05-04T10:00:00Z', [3, 2]],
    ['2025-05-04 10:00:00.0001', [4, 2]],
    ['2025-05-04T19:00:00+09:00', [3, 2]],
    ['2025-05-04', [1, 0]],
    ['1969-12-31T23:59:59.999Z', [1, 0]],
  ])('%s', async (start, expected) => {
    expect(await firstOffsets(await history(), start)).toEqual(expected);
  });

  test("another group's offsets, and the beginning where it has none", async () => {
    const topic = await history();
    const groupId = uniqueName('group');
    const partitionOffsets = [{ partition: 1, offset: 1n }];
    await kafka.admin.alterConsumerGroupOffsets({ groupId, topics: [{ name: topic, partitionOffsets }] });
    expect(await firstOffsets(topic, { group: groupId })).toEqual([1, 1]);
    await expect(firstOffsets(topic, { group: `${groupId}x` })).rejects.toMatchObject({ kind: 'config' });
  });
});
