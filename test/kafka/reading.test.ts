import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { valueAt } from '../../core/columns/values.ts';
import { KiB, MiB } from '../../core/units.ts';
import { whole } from '../../testing/source-probe.ts';
import { eventually } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { classPath } from '../support/services.ts';
import { bothSources, kafka, numbered, probeOf, readAll, valuesOf } from './harness.ts';
import { API, startProxy } from './proxy.ts';

const padded = (prefix: string, count: number, length: number) =>
  numbered(prefix, count).map((value) => value.padEnd(length, '.'));

test('reads one partition that mixes every codec, from Java and from librdkafka', async () => {
  const codecs = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
  // Batches of this size span several of lz4's blocks and of Java's snappy blocks.
  const values = Array.from({ length: 3000 }, (_, index) => `${index} ${Math.sin(index)} ${'ab'.repeat(index % 60)}`);
  const topic = await kafka.createTopic();
  const folder = await mkdtemp(join(tmpdir(), 'varve-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'values'), values.join('\n'));
  const program = ['-XX:TieredStopAtLevel=1', '-cp', classPath('kafka'), join(import.meta.dirname, 'Produce.java')];
  await promisify(execFile)('java', [...program, kafka.brokers[0], topic, join(folder, 'values'), codecs.join()]);
  const code = `
    from confluent_kafka import Producer
    for codec in input["codecs"]:
        producer = Producer({"bootstrap.servers": readers.BROKER, "compression.type": codec, "linger.ms": 100})
        producer.list_topics(input["topic"])
        for value in input["values"]:
            producer.produce(input["topic"], value)
        producer.flush()`;
  await python(code, { topic, codecs, values });

  for (const source of bothSources) {
    expect(valuesOf(await readAll(probeOf({ topics: topic }, source)))).toEqual(
      [...codecs, ...codecs].flatMap(() => values),
    );
  }
});

describe.each(bothSources)('transactions through $type', (source) => {
  test('reaches the end past a long aborted transaction and the last marker', async () => {
    const topic = await kafka.createTopic();
    for (const [values, outcome] of [
      [numbered('a', 3), 'commit'],
      [numbered('lost', 5000), 'abort'],
      [numbered('b', 2), 'commit'],
    ] as const) {
      const transaction = await kafka.transaction();
      await transaction.produce(topic, values);
      await transaction[outcome]();
    }
    await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([5008]));
    expect(valuesOf(await readAll(probeOf({ topics: topic }, source)))).toEqual(['a0', 'a1', 'a2', 'b0', 'b1']);
  });

  test('gives only committed records from every offset, with keys like markers and fetches smaller than a transaction', async () => {
    const topic = await kafka.createTopic();
    const code = `
      from confluent_kafka import Producer
      def producer(**settings):
          made = Producer({"bootstrap.servers": readers.BROKER, "retry.backoff.ms": 10, **settings})
          made.list_topics(input)
          return made
      one, plain = producer(**{"transactional.id": input}), producer()
      one.init_transactions()
      for name in ("lost-a", "kept", "lost-b"):
          one.begin_transaction()
          for index in range(4):
              one.produce(input, f"{name}{index}".ljust(7000), key=bytes(4))
              one.flush()
              if index == 1:
                  plain.produce(input, f"beside {name}")
                  plain.flush()
          one.commit_transaction() if name == "kept" else one.abort_transaction()`;
    await python(code, topic);
    await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([18]));

    const committed = {
      2: 'beside lost-a',
      6: 'kept0',
      7: 'kept1',
      8: 'beside kept',
      9: 'kept2',
      10: 'kept3',
      14: 'beside lost-b',
    };
    const probe = probeOf({ topics: topic }, source);
    const [split] = await probe.discover();
    for (let from = 0; from < split.end; from++) {
      const found = await probe.read([{ split, from, until: split.end }], 16 * KiB);
      const expected = Object.entries(committed).filter(([offset]) => Number(offset) >= from);
      expect(found.map(({ offset, value }) => [String(offset), value!.trim()])).toEqual(expected);
    }
  });
});

test('a split ends before an open transaction, and reading goes on once it commits', async () => {
  const topic = await kafka.createTopic();
  await kafka.produce(topic, ['before']);
  const transaction = await kafka.transaction();
  await transaction.produce(topic, ['inside']);
  await kafka.produce(topic, ['after']);

  const probe = probeOf({ topics: topic });
  const [split] = await probe.discover();
  expect(split.end).toBe(1);
  const reader = await probe.openReader([{ split, from: 0, until: Infinity }]);
  expect(valuesOf(await probe.drain(reader, [whole(split)]))).toEqual(['before']);
  expect(await reader.read()).toBeUndefined();
  await transaction.commit();
  expect(valuesOf(await probe.drain(reader, [{ split, from: 1, until: 4 }]))).toEqual(['inside', 'after']);
});

test('crosses the holes that compaction leaves, from and until any offset', async () => {
  const config = { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
  const topic = await kafka.createTopic({ config });
  // Each batch is a second later than the last, so it gets a segment of its own.
  let timestampMs = Date.now();
  const batchOf = (keys: string) => {
    timestampMs += 1000;
    return [...keys].map((key) => ({ key, value: key, timestampMs }));
  };
  await kafka.produce(topic, batchOf('abc')); // Loses its tail.
  await kafka.produce(topic, batchOf('de')); // Goes altogether.
  const transaction = await kafka.transaction();
  await transaction.produce(topic, batchOf('f')); // Stays as an empty batch, to remember its producer.
  await transaction.commit();
  await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([7]));
  await kafka.produce(topic, batchOf('bcdef'));
  await kafka.produce(topic, batchOf('z'));
  const survivors = [0, 7, 8, 9, 10, 11, 12];
  const probe = probeOf({ topics: topic });
  await eventually(async () => expect((await readAll(probe)).map(({ offset }) => offset)).toEqual(survivors));

  const [split] = await probe.discover();
  for (let cut = 0; cut < split.end; cut++) {
    const before = await probe.read([{ split, from: 0, until: cut }]);
    const after = await probe.read([{ split, from: cut, until: split.end }]);
    expect([...before, ...after].map(({ offset }) => offset)).toEqual(survivors);
  }
});

describe('columns', () => {
  const bytes = (text: string) => new Uint8Array(Buffer.from(text));

  test("hold each record's place, time, key and headers, and tell null from empty", async () => {
    const topic = await kafka.createTopic({ partitions: 2 });
    const code = `
      from confluent_kafka import Producer
      producer = Producer({"bootstrap.servers": readers.BROKER, "linger.ms": 200})
      producer.list_topics(input)
      headers = [("trace", b"1"), ("trace", b""), ("é", None)]
      producer.produce(input, "one", key="k", partition=1, timestamp=1700000000123, headers=headers)
      producer.produce(input, None, key="", partition=1, timestamp=5)
      producer.produce(input, "", partition=1, timestamp=1700000000124)
      producer.flush()`;
    await python(code, topic);

    const found = await readAll(
      probeOf({ topics: topic, columns: 'topic, partition, offset, timestamp, key, headers' }),
    );
    const place = { kafka_topic: topic, kafka_partition: 1 };
    const headers = [
      { key: 'trace', value: bytes('1') },
      { key: 'trace', value: bytes('') },
      { key: 'é', value: null },
    ];
    expect(valuesOf(found)).toEqual(['one', null, '']);
    expect(found.map(({ columns }) => columns)).toEqual([
      { ...place, kafka_offset: 0n, kafka_timestamp: 1700000000123000n, kafka_key: bytes('k'), kafka_headers: headers },
      { ...place, kafka_offset: 1n, kafka_timestamp: 5000n, kafka_key: bytes(''), kafka_headers: [] },
      { ...place, kafka_offset: 2n, kafka_timestamp: 1700000000124000n, kafka_key: null, kafka_headers: [] },
    ]);
    expect(found[0]).toMatchObject({
      place: `topic ${topic}, partition 1, offset 0`,
      timestampMs: 1700000000123,
      key: bytes('k'),
      headers: headers.map(({ key, value }) => ({ key, value: value ?? undefined })),
    });
  });

  test('decode keys in their format, and report those that do not fit it', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, [
      { key: Buffer.from('ffffffffffffff85', 'hex'), value: 'a' },
      { value: 'b' },
      { key: 'odd', value: 'c' },
    ]);
    const probe = probeOf({ topics: topic, columns: 'key', key_format: 'long' });
    const reader = await probe.openReader((await probe.discover()).map(whole));
    const raw = await eventually(async () => (await reader.read()) ?? expect.unreachable());
    const bad: unknown[] = [];
    const [keys] = raw.columns!((record) => bad.push(record));
    expect([0, 1].map((row) => valueAt(keys, { kind: 'long' }, row))).toEqual([-123n, null]);
    expect(bad).toMatchObject([{ record: 2, cause: expect.stringContaining('the key cannot be read') }]);
  });

  test("take the broker's time on a topic with log-append time", async () => {
    const topic = await kafka.createTopic({ config: { 'message.timestamp.type': 'LogAppendTime' } });
    const startedMs = Date.now();
    await kafka.produce(
      topic,
      [1000, 9_000_000].map((timestampMs) => ({ value: 'v', timestampMs })),
    );
    const [first, second] = await readAll(probeOf({ topics: topic, columns: { timestamp: 'at' } }));
    expect(first.timestampMs).toBeGreaterThanOrEqual(startedMs);
    expect(first.timestampMs).toBeLessThanOrEqual(Date.now());
    expect([first.columns, second.columns]).toEqual(Array(2).fill({ at: BigInt(first.timestampMs!) * 1000n }));
  });
});

describe('fetching', () => {
  test('gathers many small partitions into one batch', async () => {
    const topic = await kafka.createTopic({ partitions: 20 });
    await kafka.produce(topic, numbered('v', 100), { partitions: 20 });
    const probe = probeOf({ topics: topic });
    const reader = await probe.openReader((await probe.discover()).map(whole));
    const raw = await eventually(async () => (await reader.read()) ?? expect.unreachable());
    expect([raw.spans.length, raw.length]).toEqual([20, 100]);
  });

  test('takes turns among partitions with backlogs, in batches that fit its memory', async () => {
    const topic = await kafka.createTopic({ partitions: 4 });
    await kafka.produce(topic, padded('v', 8000, 500), { partitions: 4, perRequest: 200 });
    const probe = probeOf({ topics: topic });
    const splits = await probe.discover();
    const reader = await probe.openReader(splits.map(whole), MiB);
    const reached = new Map(splits.map(({ id }) => [id, 0]));
    while (Math.min(...reached.values()) < 2000) {
      const raw = await reader.read();
      for (const { splitId, to } of raw?.spans ?? []) reached.set(splitId, to);
      expect(raw?.bytes.buffer.byteLength ?? 0).toBeLessThan(MiB / 2);
      expect(Math.max(...reached.values()) - Math.min(...reached.values())).toBeLessThanOrEqual(400);
    }
  });

  test('stops fetching while nothing is read', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, padded('v', 4000, 500), { perRequest: 50 });
    const proxy = await startProxy(kafka.brokers[0]);
    const probe = probeOf({ topics: topic, brokers: proxy.address });
    const [split] = await probe.discover();
    const reader = await probe.openReader([whole(split)], MiB);
    const fetches = () => proxy.requests.filter(({ apiKey }) => apiKey === API.fetch).length;
    await eventually(() => expect(fetches()).toBe(2));
    await probe.context.runtime.sleep(300);
    expect(fetches()).toBe(2);
    expect(await probe.drain(reader, [whole(split)])).toHaveLength(4000);
  });

  test.each(bothSources)(
    '$type waits on the broker while idle, with no busy timers and no warnings',
    async (source) => {
      const topic = await kafka.createTopic();
      const { stdout, stderr } = await promisify(execFile)(process.execPath, [
        join(import.meta.dirname, 'replica.ts'),
        JSON.stringify({ type: source.type, options: { brokers: kafka.brokers, topics: topic }, idleReads: 3 }),
      ]);
      expect(stderr).toBe('');
      expect(JSON.parse(stdout.trim().split('\n').at(-1)!).timersSet).toBeLessThan(100);
    },
  );
});
