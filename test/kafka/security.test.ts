import { readFileSync } from 'node:fs';
import avro from 'avsc';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openTokens } from '../../connectors/kafka/client/tokens.ts';
import { kafkaOptions } from '../../connectors/kafka/options.ts';
import { RecordingMember } from '../../testing/source-probe.ts';
import { BIN, workspace } from '../support/cli.ts';
import { startProxy } from '../support/http-proxy.ts';
import { eventually } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { framed, TestRegistry } from '../support/registry.ts';
import { startSecuredCluster, tokenFor, type SecuredCluster } from '../support/secured-kafka.ts';
import { services } from '../support/services.ts';
import { bothSources, probeOf, readAll, valuesOf } from './harness.ts';

const TOKEN_SECONDS = 2;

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
  let cluster: SecuredCluster;
  let topic: string;
  const ann = { mechanism: 'scram-sha-512', username: 'ann', password: 'scram-secret' };
  const connection = () => ({ brokers: cluster.brokers[0].secureAddress, topics: topic, ssl: cluster.ssl });

  beforeAll(async () => {
    cluster = await startSecuredCluster({
      release,
      size: 1,
      users: { guest: 'guest-secret', reader: 'reader-secret' },
      scramPassword: ann.password,
      // Without it, a session outlives its token.
      settings: { 'listener.name.secure.connections.max.reauth.ms': 3_600_000 },
    });
    topic = await cluster.kafka.createTopic();
    await cluster.kafka.produce(topic, ['{"id":1}', '{"id":2}']);
    const code = `
      from confluent_kafka.admin import *
      admin = AdminClient({"bootstrap.servers": input["broker"]})
      rules = [AclBinding(kind, name, ResourcePatternType.LITERAL, "User:reader", "*", AclOperation.READ, AclPermissionType.ALLOW)
               for kind, name in [(ResourceType.TOPIC, input["topic"]), (ResourceType.GROUP, "allowed")]]
      for done in admin.create_acls(rules).values(): done.result()`;
    await python(code, { broker: cluster.brokers[0].address, topic });
  });

  afterAll(() => cluster?.stop());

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

  test.runIf(release === 'kafka')(
    "init drafts a pipeline that holds no secret, and follows the registry's types",
    async () => {
      const registry = await TestRegistry.start();
      onTestFinished(() => registry.close());
      registry.authorization = `Basic ${btoa('key:registry-secret')}`;
      const orders = await cluster.kafka.createTopic();
      const produce = (type: string, id: number) => {
        const schema: any = { type: 'record', name: 'Order', fields: [{ name: 'id', type }] };
        const schemaId = registry.register('orders-value', { schema: JSON.stringify(schema) });
        return cluster.kafka.produce(orders, [framed(schemaId, avro.Type.forSchema(schema).toBuffer({ id }))]);
      };
      const { node, path } = workspace();
      const env = {
        KAFKA_USERNAME: ann.username,
        KAFKA_PASSWORD: ann.password,
        REGISTRY_USERNAME: 'key',
        REGISTRY_PASSWORD: 'registry-secret',
      };
      const { ca, cert, key } = cluster.ssl;
      const source = ['--topic', orders, '--brokers', cluster.brokers[0].secureAddress, '--sasl', ann.mechanism];
      const init = (...more: string[]) =>
        node([BIN, 'init', ...source, '--ssl-ca', ca, '--ssl-cert', cert, '--ssl-key', key, ...more], env);

      await produce('int', 1);
      const refused = await init('--registry', registry.url.replace('//', '//key:registry-secret@'));
      expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--registry-login') });
      expect(await init('--registry', registry.url, '--registry-login')).toMatchObject({ code: 0 });
      expect(refused.stderr + readFileSync(path('pipeline.yaml'), 'utf8')).not.toContain('-secret');
      await produce('long', 2 ** 40);
      const { stdout } = await node([BIN, 'run', 'pipeline.yaml', '--until-end', '--json'], env);
      expect(JSON.parse(stdout)).toMatchObject({ rowCount: 2, rejectCount: 0 });
    },
  );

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
