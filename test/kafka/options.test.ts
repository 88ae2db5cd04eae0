import { Kafka } from 'kafkajs';
import { expect, test } from 'vitest';
import { kafkaSource } from '../../connectors/kafka/source.ts';
import { kafkajsSource } from '../../connectors/kafkajs/source.ts';
import { probeOf } from './harness.ts';

const parse = (options: object) => kafkaSource.options.safeParse({ brokers: 'a', topics: 't', ...options });
const problems = (options: object) => parse(options).error?.issues.map(({ message }) => message);

test.each([
  [['a:9092', 'b:9093']],
  ['a:9092,b:9093'],
  [' a:9092 , b:9093, '],
  ['a b:9093'],
  ['a:9092;b:9093'],
  [['a:9092, b:9093']],
  ['PLAINTEXT://a:9092,kafka://b:9093/'],
])('brokers may be typed as %j', (brokers) => {
  expect(parse({ brokers }).data?.brokers).toMatchObject([
    { host: 'a', port: 9092 },
    { host: 'b', port: 9093 },
  ]);
});

test('an IPv6 address goes in brackets', () => {
  expect(parse({ brokers: '[::1]:9093' }).data?.brokers).toMatchObject([{ host: '::1', port: 9093 }]);
});

test.each([
  [{ brokers: 'a:99999' }, '"a:99999" is not a broker address'],
  [{ brokers: 'a, 9092' }, '"9092" is not a broker address'],
  [{ brokers: 'ann:secret@a:9092' }, 'a broker address holds credentials'],
  [{ brokers: 'ann:sec ret@a:9092' }, 'a broker address holds credentials'],
  [{ brokers: 'SASL_SSL://a:9092' }, 'has an address that starts with sasl_ssl://, but ssl is off'],
  [{ topics: undefined }, 'names no topics'],
  [{ topic_pattern: 'a.*' }, 'has both topics and topic_pattern'],
  [{ topics: 'clicks-*' }, '"clicks-*" is not a topic name'],
  [{ topics: undefined, topic_pattern: '*' }, expect.stringContaining('Invalid regular expression')],
  [{ start_from: 'yesterday' }, '"yesterday" is not a place to start from'],
  [{ sasl: { mechanism: 'plain', username: 'ann' } }, 'lacks credentials'],
  [{ ssl: { cert: 'a.pem' } }, 'has only one of cert and key'],
  [{ session_timeout: '10ms' }, 'must be from 1s to 1h'],
  [{ columns: ['offest'] }, '"offest" is not a part of a record'],
  [{ columns: { offest: 'seq' } }, '"offest" is not a part of a record'],
  [{ columns: { offset: 'seq', partition: 'seq' } }, 'gives two columns the name seq'],
])('refuses %j', (options, message) => {
  expect(problems(options)).toEqual([message]);
});

test('parsed options are plain data, so lanes can run in threads', () => {
  const { data } = parse({ ssl: true, start_from: '2026-01-01', columns: ['key'] });
  expect(structuredClone(data)).toStrictEqual(data);
});

test('a key that is not PEM is never quoted', async () => {
  const probe = probeOf({ topics: 't', ssl: { cert: '-----BEGIN CERTIFICATE-----', key: 'c2VjcmV0' } });
  await expect(probe.discover()).rejects.toMatchObject({
    kind: 'config',
    message: 'the file that ssl.key names cannot be read (ENOENT)',
  });
});

test('the kafkajs source takes brokers or a client, not both', () => {
  const client = new Kafka({ brokers: ['127.0.0.1:1'] });
  const problem = (options: object) =>
    kafkajsSource.options.safeParse({ topics: 't', ...options }).error?.issues[0].message;
  expect([{ client }, {}, { client, brokers: 'a' }, { client: 'mine' }].map(problem)).toEqual([
    undefined,
    'names no brokers',
    'has both a client and connection settings',
    'is not a kafkajs client',
  ]);
});

test('a client that only looks like kafkajs is refused', async () => {
  const probe = probeOf({ topics: 't', brokers: undefined, client: { consumer: () => ({}) } }, kafkajsSource);
  await expect(probe.discover()).rejects.toMatchObject({
    kind: 'config',
    message: 'the client is not one that kafkajs 2 made',
  });
});
