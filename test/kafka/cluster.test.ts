import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sumOf } from '../../core/sum.ts';
import { KiB } from '../../core/units.ts';
import { type ProbedRecord, RecordingMember, whole } from '../../testing/source-probe.ts';
import { eventually } from '../support/kafka.ts';
import { startSecuredCluster, tokenFor, type SecuredCluster } from '../support/secured-kafka.ts';
import { bothSources, numbered, probeOf, readAll, valuesOf } from './harness.ts';

const PASSWORD = 'pässword, with=signs';
const REAUTHENTICATE_MS = 1500;

let cluster: SecuredCluster;
let topic: string;

beforeAll(async () => {
  cluster = await startSecuredCluster({
    users: { ann: 'plain-secret', guest: 'guest-secret' },
    scramPassword: PASSWORD,
    settings: {
      'listener.name.secure.connections.max.reauth.ms': REAUTHENTICATE_MS,
      'broker.heartbeat.interval.ms': 300,
      'broker.session.timeout.ms': 4000,
    },
  });
  topic = await cluster.kafka.createTopic({ partitions: 3, replicas: 3 });
  await cluster.kafka.produce(topic, ['a', 'b', 'c'], { partitions: 3 });
});

afterAll(() => cluster?.stop());

describe.each(bothSources)('$type on a secured listener', (source) => {
  const ann = { mechanism: 'plain', username: 'ann', password: 'plain-secret' };
  const secured = (options: object) =>
    probeOf(
      { brokers: cluster.brokers[0].secureAddress, topics: topic, ssl: cluster.ssl, sasl: ann, ...options },
      source,
    );

  test.each([
    ann,
    { mechanism: 'scram-sha-256', username: 'ann', password: PASSWORD },
    { mechanism: 'SCRAM-SHA-512', username: 'ann', password: PASSWORD },
    { mechanism: 'oauthbearer', token: tokenFor('ann', 3600) },
  ])('signs in to every broker with $mechanism', async (sasl) => {
    expect(valuesOf(await readAll(secured({ sasl }))).toSorted()).toEqual(['a', 'b', 'c']);
  });

  test('takes certificates as text, also with their line breaks spelled out', async () => {
    const ca = (await readFile(cluster.ssl.ca, 'utf8')).replaceAll('\n', '\\n');
    expect(
      await secured({ ssl: { ...cluster.ssl, ca, key: await readFile(cluster.ssl.key, 'utf8') } }).discover(),
    ).toHaveLength(3);
  });

  test.each([
    { ...ann, password: 'wrong-secret' },
    { mechanism: 'scram-sha-512', username: 'ann', password: 'wrong-secret' },
    { mechanism: 'oauthbearer', token: tokenFor('ann', -3600) },
  ])('wrong $mechanism credentials are denied, and never quoted', async (sasl: any) => {
    const error = await secured({ sasl })
      .discover()
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'denied', message: expect.stringContaining('refused the credentials') });
    expect(error.message).not.toContain(sasl.password ?? sasl.token);
  });

  test('a reader is denied too, and does not keep trying', async () => {
    const splits = await secured({}).discover();
    await expect(secured({ sasl: { ...ann, password: 'wrong' } }).read(splits.map(whole))).rejects.toMatchObject({
      kind: 'denied',
    });
  });

  test('a user who may not read the topic is told what to allow', async () => {
    await expect(
      secured({ sasl: { ...ann, username: 'guest', password: 'guest-secret' } }).discover(),
    ).rejects.toMatchObject({
      kind: 'denied',
      fix: 'allow this user Describe and Read on the topic',
    });
  });

  test.each([
    ['from an unknown authority', () => ({ ...cluster.ssl, ca: undefined })],
    ['for another name', () => ({ ...cluster.ssl, servername: 'other.test' })],
  ])('refuses a certificate %s', async (_, ssl) => {
    await expect(secured({ ssl: ssl() }).discover()).rejects.toMatchObject({
      kind: 'denied',
      fix: expect.stringContaining('ssl.ca'),
    });
  });

  test('points at ssl when the listener expects it', async () => {
    await expect(secured({ ssl: false, sasl: undefined }).discover()).rejects.toMatchObject({
      fix: expect.stringContaining('ssl'),
    });
  });

  test('goes on reading and keeps its share when its sign-in runs out', async () => {
    const own = await cluster.kafka.createTopic();
    const probe = secured({ topics: own });
    const enumerator = await probe.openEnumerator();
    const [split] = await enumerator.discover();
    const member = new RecordingMember();
    await enumerator.join!(member);
    const reader = await probe.openReader([{ split, from: 0, until: Infinity }]);
    await probe.context.runtime.sleep(REAUTHENTICATE_MS + 700);
    await cluster.kafka.produce(own, ['late']);
    expect(valuesOf(await probe.drain(reader, [{ split, from: 0, until: 1 }]))).toEqual(['late']);
    expect(await enumerator.discover()).toMatchObject([{ end: 1 }]);
    expect([member.shares, probe.events]).toEqual([[[split.id]], []]);
  });
});

test('reads every record once while leaders move off a stopped broker and a killed one', async () => {
  const { kafka, brokers } = cluster;
  const own = await kafka.createTopic({ partitions: 6, replicas: 3 });
  const values = numbered('v', 9000).map((value) => value.padEnd(300, '.'));
  await kafka.produce(own, values, { partitions: 6, perRequest: 300 });

  // Its only seed is among the brokers that go.
  const probe = probeOf({ brokers: brokers[1].address, topics: own });
  const enumerator = await probe.openEnumerator();
  const splits = await enumerator.discover();
  const member = new RecordingMember();
  await enumerator.join!(member);
  await eventually(() => expect(member.owned).toHaveLength(6));

  // On a busy machine the producer may send a request twice, so the topic itself says what once is.
  const stored = valuesOf(await probe.read(splits.map(whole)));
  expect(stored).toHaveLength(sumOf(await kafka.endOffsets(own), Number));
  expect(new Set(stored)).toEqual(new Set(values));

  const reader = await probe.openReader(splits.map(whole), 512 * KiB);
  const stops = new Map([
    [5, () => cluster.stopBroker(2, 'SIGTERM')],
    [15, () => cluster.stopBroker(3, 'SIGKILL')],
  ]);
  let batches = 0;
  const disturbed = {
    close: () => reader.close(),
    async read() {
      const raw = await reader.read();
      const stop = raw && stops.get(++batches);
      if (stop) await stop();
      return raw;
    },
  };
  const found: ProbedRecord[] = await probe.drain(disturbed, splits.map(whole));
  expect(batches).toBeGreaterThan(30);
  expect(valuesOf(found).toSorted()).toEqual(stored.toSorted());

  expect(await enumerator.discover()).toEqual(splits);
  await eventually(() => enumerator.committed!(new Map([[splits[0].id, 1500]])));
  expect(member.failure).toBeUndefined();
});
