import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTokens } from '../../connectors/kafka/client/tokens.ts';
import { kafkaOptions } from '../../connectors/kafka/options.ts';
import { RecordingMember } from '../../testing/source-probe.ts';
import { workspace } from '../support/cli.ts';
import { startProxy } from '../support/http-proxy.ts';
import { eventually, startCluster } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { services } from '../support/services.ts';
import { bothSources, probeOf, readAll, valuesOf } from './harness.ts';

const TOKEN_SECONDS = 2;

/** The broker's validator for tests takes a token with no signature. */
function tokenFor(sub: string, seconds: number) {
  const parts = [{ alg: 'none' }, { sub, exp: Date.now() / 1000 + seconds }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}

async function startIssuer() {
  const issuer = await startProxy(services.restUri, ({ body }) => {
    const form = new URLSearchParams(String(body));
    const grant = { access_token: tokenFor(form.get('client_id')!, TOKEN_SECONDS), expires_in: TOKEN_SECONDS };
    return form.get('client_secret') === 'right-secret'
      ? { status: 200, body: JSON.stringify(grant) }
      : { status: 401, body: JSON.stringify({ error: `no client has ${form.get('client_secret')}` }) };
  });
  const sasl = (client_secret: string) => ({
    mechanism: 'oauthbearer',
    oauth2: { token_url: issuer.url, client_id: 'ann', client_secret },
    extensions: { logicalCluster: 'lkc-1' },
  });
  return { ...issuer, sasl };
}

describe.each(['kafka', 'kafka3'] as const)('a secured %s broker', (release) => {
  let folder: string;
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  let topic: string;
  const ann = { mechanism: 'scram-sha-512', username: 'ann', password: 'scram-secret' };
  const connection = () => ({
    brokers: cluster.brokers[0].secureAddress,
    topics: topic,
    ssl: { ca: join(folder, 'cert.pem'), cert: join(folder, 'cert.pem'), key: join(folder, 'key.pem') },
  });

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'varve-'));
    await python('import certificates; certificates.write_self_signed(input)', folder);
    const login = (mechanism: string, module: string) => ({
      [`listener.name.secure.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module};`,
    });
    cluster = await startCluster({
      release,
      size: 1,
      secureProtocol: 'SASL_SSL',
      settings: {
        'ssl.keystore.type': 'PEM',
        'ssl.keystore.location': join(folder, 'both.pem'),
        'ssl.truststore.type': 'PEM',
        'ssl.truststore.location': join(folder, 'cert.pem'),
        'listener.name.secure.ssl.client.auth': 'required',
        'listener.name.secure.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-512,OAUTHBEARER',
        // Without it, a session outlives its token.
        'listener.name.secure.connections.max.reauth.ms': 3_600_000,
        ...login('plain', 'plain.PlainLoginModule required user_guest="guest-secret" user_reader="reader-secret"'),
        ...login('scram-sha-512', 'scram.ScramLoginModule required'),
        ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'),
        'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
        'super.users': 'User:ANONYMOUS;User:ann',
      },
    });
    topic = await cluster.kafka.createTopic();
    await cluster.kafka.produce(topic, ['{"id":1}', '{"id":2}']);
    const code = `
      from confluent_kafka.admin import *
      admin = AdminClient({"bootstrap.servers": input["broker"]})
      scram = UserScramCredentialUpsertion("ann", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), b"scram-secret", b"salt" * 4)
      admin.alter_user_scram_credentials([scram])["ann"].result()
      rules = [AclBinding(kind, name, ResourcePatternType.LITERAL, "User:reader", "*", AclOperation.READ, AclPermissionType.ALLOW)
               for kind, name in [(ResourceType.TOPIC, input["topic"]), (ResourceType.GROUP, "allowed")]]
      for done in admin.create_acls(rules).values(): done.result()`;
    await python(code, { broker: cluster.brokers[0].address, topic });
  });

  afterAll(async () => {
    await cluster?.stop();
    await rm(folder, { recursive: true });
  });

  const pipelineWith = (name: string, sasl: object) =>
    workspace({
      'p.yaml': JSON.stringify({ name, source: { type: 'kafka', ...connection(), sasl }, sink: { table: 'lake' } }),
    });
  const plain = (username: string) => ({ mechanism: 'plain', username, password: `${username}-secret` });

  test('Read on the topic and the group is enough to run and to audit', async () => {
    const { json } = pipelineWith('allowed', plain('reader'));
    expect(await json('run', 'p.yaml', '--until-end')).toMatchObject({ rowCount: 2 });
    expect(await json('audit', 'p.yaml')).toMatchObject({ agrees: true, rows: 2 });
  });

  test.each([
    ['a wrong password', { ...ann, password: 'wrong-secret' }, 'refused the credentials'],
    ['no access to the topic', plain('guest'), 'TOPIC_AUTHORIZATION_FAILED'],
    ['no access to the group', plain('reader'), 'GROUP_AUTHORIZATION_FAILED'],
  ])('%s stops the service with one line', async (_, sasl, cause) => {
    const { code, stderr } = await pipelineWith('other', sasl).varve('run', 'p.yaml', '--log-level', 'warn');
    expect(code).toBe(1);
    expect(stderr.split('\n').filter((line) => line && !line.startsWith('  fix:'))).toEqual([
      expect.stringContaining(cause),
    ]);
    expect(stderr).not.toContain('-secret');
  });

  describe.each(bothSources)('$type', (source) => {
    const secured = (sasl: object, more = {}) => probeOf({ ...connection(), sasl, ...more }, source);

    test('signs in with SCRAM', async () => expect(await readAll(secured(ann))).toHaveLength(2));

    test('goes on reading, and keeps its share, past the end of its first token', async () => {
      const own = await cluster.kafka.createTopic();
      const probe = secured((await startIssuer()).sasl('right-secret'), { topics: own, group_id: own });
      const enumerator = await probe.openEnumerator();
      const [split] = await enumerator.discover();
      const member = new RecordingMember();
      await enumerator.join!(member);
      const reader = await probe.openReader([{ split, from: 0, until: Infinity }]);
      const reading = probe.drain(reader, [{ split, from: 0, until: 1 }]);
      await probe.context.runtime.sleep(TOKEN_SECONDS * 1000 + 500);
      await cluster.kafka.produce(own, ['late']);
      expect(valuesOf(await reading)).toEqual(['late']);
      expect(await enumerator.discover()).toMatchObject([{ end: 1 }]);
      expect([member.shares, member.failure]).toEqual([[[split.id]], undefined]);
    });

    test('a wrong client secret is denied after one try, and never quoted', async () => {
      const issuer = await startIssuer();
      await expect(secured(issuer.sasl('wrong-secret')).discover()).rejects.toMatchObject({
        kind: 'denied',
        message: expect.stringContaining('no client has ***'),
      });
      expect(issuer.requests).toHaveLength(1);
    });

    test('reads a token file again for each connection', async () => {
      const { path, write } = workspace({ token: `${tokenFor('ann', -60)}\n` });
      const enumerator = await secured({ mechanism: 'oauthbearer', token_file: path('token') }).openEnumerator();
      await expect(enumerator.discover()).rejects.toMatchObject({ kind: 'denied' });
      write('token', `${tokenFor('ann', 60)}\n`);
      expect(await enumerator.discover()).toHaveLength(1);
    });
  });

  describe('a static member', () => {
    async function replica(own: string, id: string) {
      const options = {
        ...connection(),
        sasl: ann,
        topics: own,
        group_id: own,
        group_instance_id: id,
        session_timeout: '60s',
      };
      const enumerator = await probeOf(options).openEnumerator();
      const member = new RecordingMember();
      await enumerator.join!(member);
      return { enumerator, member };
    }
    const owning = (count: number, { member }: { member: RecordingMember }) =>
      eventually(() => expect(member.owned).toHaveLength(count));

    test('gets its share back after a restart with no rebalance, and stops a twin', async () => {
      const own = await cluster.kafka.createTopic({ partitions: 2 });
      const [first, second] = [await replica(own, 'one'), await replica(own, 'two')];
      await Promise.all([owning(1, first), owning(1, second)]);
      const [share, rebalances] = [second.member.owned, first.member.shares.length];
      await second.enumerator.close();
      const restarted = await replica(own, 'two');
      await owning(1, restarted);
      expect([restarted.member.owned, first.member.shares.length]).toEqual([share, rebalances]);
      await replica(own, 'two');
      await eventually(() => expect(restarted.member.failure).toMatchObject({ kind: 'config' }));
    });

    test('reads partitions that were added while it was down', async () => {
      const own = await cluster.kafka.createTopic();
      const before = await replica(own, 'one');
      await owning(1, before);
      await before.enumerator.close();
      await cluster.kafka.addPartitions(own, 3);
      await owning(3, await replica(own, 'one'));
    });
  });
});

test("an MSK token is the URL that AWS's own Python library presigns", async () => {
  const aws = { access_key_id: 'ID', secret_access_key: 'secret', session_token: 'a+b/c=' };
  const options = {
    brokers: 'b-1.demo.c2.kafka.eu-west-1.amazonaws.com:9098',
    topics: 'a',
    sasl: { mechanism: 'AWS_MSK_IAM', aws },
  };
  expect(kafkaOptions.safeParse(options).error?.message).toContain('needs TLS');
  // Only the token is made: nothing connects.
  const { sasl, brokers } = kafkaOptions.parse({ ...options, ssl: true });
  const tokens = await openTokens(sasl, brokers, probeOf({ topics: 'a' }).context);
  const url = new URL(Buffer.from(await tokens!(), 'base64url').toString());
  url.searchParams.delete('User-Agent');
  const code = `
    from botocore.auth import SigV4QueryAuth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials
    from datetime import datetime
    from unittest.mock import patch
    request = AWSRequest("GET", "https://kafka.eu-west-1.amazonaws.com/", params={"Action": "kafka-cluster:Connect"})
    with patch("botocore.auth.get_current_datetime", return_value=datetime.strptime(input, "%Y%m%dT%H%M%SZ")):
        SigV4QueryAuth(Credentials("ID", "secret", "a+b/c="), "kafka-cluster", "eu-west-1", 900).add_auth(request)
    result = request.url`;
  const expected = new URL(await python(code, url.searchParams.get('X-Amz-Date')));
  for (const each of [url, expected]) each.searchParams.sort();
  expect(url.href).toBe(expected.href);
});
