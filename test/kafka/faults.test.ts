import { describe, expect, test } from 'vitest';
import { KiB } from '../../core/units.ts';
import { freePorts } from '../../scripts/services/servers.ts';
import { type ProbedRecord, RecordingMember, whole } from '../../testing/source-probe.ts';
import { eventually } from '../support/kafka.ts';
import { services } from '../support/services.ts';
import { bothSources, kafka, numbered, probeOf, readAll, valuesOf } from './harness.ts';
import { API, capVersions, startProxy } from './proxy.ts';

const [broker] = kafka.brokers;
const values = numbered('v', 600).map((value) => value.padEnd(200, '.'));

async function filledTopic() {
  const topic = await kafka.createTopic();
  await kafka.produce(topic, values, { perRequest: 50 });
  return topic;
}

/** In the reply to a fetch of one partition: the header, the topic's id, and the partition's number come before it. */
const PARTITION_ERROR_AT = 9 + 10 + 1 + 16 + 1 + 4;

/** Changes only the second reply to a fetch. */
function onSecondFetch(change: (reply: Buffer) => 'cut' | void) {
  let fetches = 0;
  return startProxy(broker, (apiKey, reply) => (apiKey === API.fetch && ++fetches === 2 ? change(reply) : undefined));
}

describe.each(bothSources)('$type', (source) => {
  async function readUntilFailure(proxy: { address: string }) {
    const topic = await filledTopic();
    const probe = probeOf({ topics: topic, brokers: proxy.address }, source);
    const [split] = await probe.discover();
    const found: ProbedRecord[] = [];
    const error = await probe
      .drain(await probe.openReader([whole(split)], 256 * KiB), [whole(split)], found)
      .catch((thrown) => thrown);
    return { topic, probe, split, found, error };
  }

  test('reports a false out-of-range answer without moving, so that reading resumes in place', async () => {
    const proxy = await onSecondFetch((reply) => void reply.writeInt16BE(1, PARTITION_ERROR_AT));
    const { probe, split, found, error } = await readUntilFailure(proxy);
    expect(error).toMatchObject({ kind: 'position', message: expect.stringContaining(`offset ${found.length}`) });
    const rest = await probe.read([{ split, from: found.length, until: split.end }]);
    expect(valuesOf([...found, ...rest])).toEqual(values);
  });

  test.each([
    ['a cut connection', () => 'cut' as const],
    ['a broker that is no longer the leader', (reply: Buffer) => void reply.writeInt16BE(6, PARTITION_ERROR_AT)],
  ])('reads on after %s', async (_, change) => {
    const proxy = await onSecondFetch(change);
    const found = await readAll(probeOf({ topics: await filledTopic(), brokers: proxy.address }, source), 256 * KiB);
    expect(valuesOf(found)).toEqual(values);
  });

  test('gives the records before a damaged batch, and then says where it is', async () => {
    const proxy = await startProxy(broker, (apiKey, reply) => {
      if (apiKey === API.fetch && reply.includes('v275.')) reply.write('V', reply.indexOf('v275.'));
    });
    const { topic, found, error } = await readUntilFailure(proxy);
    expect(valuesOf(found)).toEqual(values.slice(0, 250));
    expect(error).toMatchObject({
      kind: 'unreadable',
      message: `topic ${topic}, partition 0: the record batch at offset 250 is damaged: its checksum does not match`,
    });
  });

  test('never skips records that retention has removed', async () => {
    const topic = await filledTopic();
    const probe = probeOf({ topics: topic }, source);
    const [split] = await probe.discover();
    await kafka.deleteRecordsBefore(topic, 0, 120);
    await expect(probe.read([whole(split)])).rejects.toMatchObject({ kind: 'position' });
    expect(await probe.discover()).toMatchObject([{ earliest: 120, end: 600 }]);
    expect(valuesOf(await readAll(probe))).toEqual(values.slice(120));
  });

  test('notices a topic that is replaced while it is being read', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, ['old']);
    const probe = probeOf({ topics: topic }, source);
    const [split] = await probe.discover();
    const reader = await probe.openReader([{ split, from: 0, until: Infinity }]);
    await probe.drain(reader, [whole(split)]);
    await kafka.deleteTopic(topic);
    await kafka.produce(await kafka.createTopic({ name: topic }), values);
    await expect(probe.drain(reader, [{ split, from: 1, until: 600 }])).rejects.toMatchObject({ kind: 'position' });
  });

  test('uses the next broker in the list when one is down, and names it when all are', async () => {
    const down = `127.0.0.1:${await freePorts(1)}`;
    const topic = await kafka.createTopic();
    expect(await probeOf({ topics: topic, brokers: [down, broker] }, source).discover()).toHaveLength(1);
    await expect(probeOf({ topics: topic, brokers: down }, source).discover()).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringMatching(`no answer from Kafka at ${down}: .*ECONNREFUSED`),
    });
  });
});

test('says so when the port is not a broker', async () => {
  const probe = probeOf({ topics: 'any', brokers: services.restUri });
  await expect(probe.discover()).rejects.toThrow('does not answer as a Kafka broker does');
});

test.each([
  { release: '2.4', newest: { 1: 11, 2: 5, 3: 9, 8: 8, 9: 6, 10: 3, 11: 6, 12: 4, 13: 4, 14: 4, 15: 5 } },
  { release: '2.8', newest: { 1: 12, 2: 6, 3: 11, 8: 8, 9: 7, 10: 3, 11: 7, 12: 4, 13: 4, 14: 5, 15: 5 } },
])('works with only the request versions of Kafka $release', async ({ newest }) => {
  const proxy = await startProxy(broker, capVersions(newest));
  const topic = await filledTopic();
  const probe = probeOf({ topics: topic, brokers: proxy.address, group_id: topic, start_from: { group: topic } });
  expect(valuesOf(await readAll(probe))).toEqual(values);

  const enumerator = await probe.openEnumerator();
  const member = new RecordingMember();
  await enumerator.join!(member);
  await eventually(() => expect(member.owned).toEqual([`${topic}/0`]));
  await enumerator.committed!(new Map([[`${topic}/0`, 7]]));
  expect(await enumerator.firstOffsets!(await enumerator.discover())).toEqual([7]);
  expect(proxy.requests).toContainEqual({ apiKey: API.fetch, version: newest[1] });
});

test('refuses a broker that is too old', async () => {
  const proxy = await startProxy(broker, capVersions({ [API.fetch]: 10 }));
  const probe = probeOf({ topics: await filledTopic(), brokers: proxy.address });
  await expect(readAll(probe)).rejects.toMatchObject({ kind: 'config', fix: 'use Kafka 2.4 or later' });
});
