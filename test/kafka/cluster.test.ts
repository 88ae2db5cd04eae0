import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { KiB } from '../../core/units.ts';
import { type ProbedRecord, RecordingMember, whole } from '../../testing/source-probe.ts';
import { eventually, startCluster } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { bothSources, numbered, probeOf, readAll, valuesOf } from './harness.ts';

const PASSWORD = 'pässword, with=signs';
const REAUTHENTICATE_MS = 1500;

let folder: string;
let cluster: Awaited<ReturnType<typeof startCluster>>;
let topic: string;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'varve-'));
  await python('import certificates; certificates.write_self_signed(input)', folder);
  const login = (mechanism: string, module: string) => ({
    [`listener.name.secure.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module};`,
  });
  cluster = await startCluster({
    secureProtocol: 'SASL_SSL',
    settings: {
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': join(folder, 'both.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': join(folder, 'cert.pem'),
      'listener.name.secure.ssl.client.auth': 'required',
      'listener.name.secure.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.secure.connections.max.reauth.ms': REAUTHENTICATE_MS,
      ...login('plain', 'plain.PlainLoginModule required user_ann="plain-secret" user_guest="guest-secret"'),
      ...login('scram-sha-256', 'scram.ScramLoginModule required'),
      ...login('scram-sha-512', 'scram.ScramLoginModule required'),
      ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'),
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:ann',
      'broker.heartbeat.interval.ms': 300,
      'broker.session.timeout.ms': 4000,
    },
  });
  topic = await cluster.kafka.createTopic({ partitions: 3, replicas: 3 });
  await cluster.kafka.produce(topic, ['a', 'b', 'c'], { partitions: 3 });
  const code = `
    from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
    admin = AdminClient({"bootstrap.servers": input["broker"]})
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        change = UserScramCredentialUpsertion("ann", ScramCredentialInfo(mechanism, 4096), input["password"].encode(), b"salt" * 4)
        admin.alter_user_scram_credentials([change])["ann"].result()`;
  await python(code, { broker: cluster.brokers[0].address, password: PASSWORD });
});

afterAll(async () => {
  await cluster?.stop();
  await rm(folder, { recursive: true });
});

describe.each(bothSources)('$type on a secured listener', (source) => {
  const ann = { mechanism: 'plain', username: 'ann', password: 'plain-secret' };
  const files = () => ({ ca: join(folder, 'cert.pem'), cert: join(folder, 'cert.pem'), key: join(folder, 'key.pem') });
  const secured = (options: object) =>
    probeOf({ brokers: cluster.brokers[0].secureAddress, topics: topic, ssl: files(), sasl: ann, ...options }, source);
  const tokenFor = (claims: object) =>
    `${[{ alg: 'none' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;

  test.each([
    ann,
    { mechanism: 'scram-sha-256', username: 'ann', password: PASSWORD },
    { mechanism: 'SCRAM-SHA-512', username: 'ann', password: PASSWORD },
    { mechanism: 'oauthbearer', token: tokenFor({ sub: 'ann', exp: Date.now() / 1000 + 3600 }) },
  ])('signs in to every broker with $mechanism', async (sasl) => {
    expect(valuesOf(await readAll(secured({ sasl }))).toSorted()).toEqual(['a', 'b', 'c']);
  });

  test('takes certificates as text, also with their line breaks spelled out', async () => {
    const ca = (await readFile(files().ca, 'utf8')).replaceAll('\n', '\\n');
    expect(
      await secured({ ssl: { ...files(), ca, key: await readFile(files().key, 'utf8') } }).discover(),
    ).toHaveLength(3);
  });

  test.each([
    { ...ann, password: 'wrong-secret' },
    { mechanism: 'scram-sha-512', username: 'ann', password: 'wrong-secret' },
    { mechanism: 'oauthbearer', token: tokenFor({ sub: 'ann', exp: 1 }) },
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
    ['from an unknown authority', () => ({ ...files(), ca: undefined })],
    ['for another name', () => ({ ...files(), servername: 'other.test' })],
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
  expect(valuesOf(found).toSorted()).toEqual(values.toSorted());

  expect(await enumerator.discover()).toEqual(splits);
  await eventually(() => enumerator.committed!(new Map([[splits[0].id, 1500]])));
  expect(member.failure).toBeUndefined();
});
