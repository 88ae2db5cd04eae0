import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { builtInComponents } from '../../components.ts';
import type { Field } from '../../core/columns/types.ts';
import { batchOf } from '../../core/columns/values.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { setPosition } from '../../core/pipeline/reposition.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { GiB } from '../../core/units.ts';
import { auditPipeline } from '../../sinks/iceberg/audit/audit.ts';
import { EXPECTED, Ledger, STORED } from '../../sinks/iceberg/audit/ledger.ts';
import { hashRows } from '../../sinks/iceberg/audit/row-hashes.ts';
import { kafka } from '../kafka/harness.ts';
import { workspace } from '../support/cli.ts';
import { eventually, type TopicOptions } from '../support/kafka.ts';
import { services } from '../support/services.ts';

const runtime = nodeRuntime();
const records = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, at) => ({
    key: `k${from + at}`,
    value: JSON.stringify({ id: from + at, kind: ['a', 'b', null][at % 3], tags: [`t${at}`], geo: { lat: at / 2 } }),
  }));

async function pipelineOf(extra: Record<string, any> = {}, topicOptions: TopicOptions = {}) {
  const topic = await kafka.createTopic(topicOptions);
  const space = workspace();
  const settings = {
    name: topic,
    ...extra,
    source: { type: 'kafka', brokers: services.broker, topics: topic, ...extra.source },
    sink: { table: 'lake', ...extra.sink },
    limits: { threads: 1 },
  };
  space.write('p.yaml', JSON.stringify(settings));
  const load = (changes = {}) =>
    loadPipeline({ ...settings, ...changes }, { components: builtInComponents, folder: space.folder });
  return {
    ...space,
    topic,
    split: `${topic}/0`,
    run: async () => runPipeline(await load(), { runtime, untilEnd: true }),
    moveTo: async (to: number) => setPosition(await load(), { runtime, to, splitIds: 'all' }),
    audit: async (changes = {}, ignore?: string[]) => auditPipeline(await load(changes), { runtime, ignore }),
  };
}

test('names the offsets of a gap and of duplicates, with no offset column', async () => {
  const { topic, split, run, moveTo, audit, varve } = await pipelineOf();
  await kafka.produce(topic, records(0, 100));
  await run();
  expect(await audit()).toMatchObject({ agrees: true, records: 100, rows: 100 });
  await moveTo(98);
  await run();
  await kafka.produce(topic, records(100, 200));
  await moveTo(105);
  await run();
  await kafka.produce(topic, records(200, 210));
  expect(await audit()).toMatchObject({
    agrees: false,
    records: 200,
    missing: { count: 5, offsets: [{ split, from: 100, to: 104 }] },
    duplicated: { count: 2, offsets: [{ split, from: 98, to: 99 }] },
    unexpected: { count: 0 },
  });
  expect(await varve('audit', 'p.yaml')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`${split}: offsets 100 to 104`),
  });
});

test('allows for transactions, equal records, tombstones, filters, routes and rejects', async () => {
  const { topic, split, run, moveTo, audit } = await pipelineOf({
    schema: { id: 'long', kind: 'string' },
    processors: [{ type: 'filter', where: 'id <> 4' }],
    sink: { route: { by: 'kind', prefix: 'lake_' } },
  });
  for (const outcome of ['commit', 'abort'] as const) {
    const transaction = await kafka.transaction();
    await transaction.produce(topic, records(0, 10));
    await transaction[outcome]();
  }
  await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([22]));
  await kafka.produce(topic, ['{"id":50}', '{"id":50}', { value: null }, '{"id":"7x"}', '{"id":60}']);
  await run();
  expect(await audit()).toMatchObject({
    agrees: true,
    records: 15,
    rows: 12,
    filtered: 1,
    tombstones: 1,
    rejected: 1,
    unchecked: 0,
  });

  await moveTo(26);
  await run();
  await kafka.produce(topic, ['a bad record that is passed over']);
  await moveTo(28);
  expect(await audit()).toMatchObject({
    duplicated: { offsets: [{ split, from: 26, to: 26 }] },
    missing: { offsets: [{ split, from: 27, to: 27 }] },
  });
});

test('rows whose records retention took are not checked, and the rest are', async () => {
  const { topic, split, run, moveTo, audit } = await pipelineOf();
  await kafka.produce(topic, records(0, 50));
  await run();
  await kafka.deleteRecordsBefore(topic, 0, 20);
  await kafka.produce(topic, records(50, 60));
  await run();
  expect(await audit()).toMatchObject({ agrees: true, records: 40, unchecked: 20 });
  await moveTo(59);
  await run();
  expect((await audit()).duplicated.offsets).toEqual([{ split, from: 59, to: 59 }]);
});

test('rows whose records were compacted away are no fault', async () => {
  const config = { 'cleanup.policy': 'compact', 'segment.ms': 100, 'min.cleanable.dirty.ratio': 0.01 };
  const { topic, run, audit } = await pipelineOf({}, { config });
  await kafka.produce(topic, records(0, 20));
  await run();
  await kafka.produce(topic, [{ key: 'k5', value: '{"id":500}' }]);
  let id = 1000;
  await eventually(async () => {
    await kafka.produce(topic, records(id, ++id));
    expect(await audit()).toMatchObject({ agrees: true, records: 19, unchecked: 1 });
  });
});

test('records from before the first run are no gap', async () => {
  const { topic, run, audit } = await pipelineOf({ source: { start_from: 'latest' }, schema: { id: 'long' } });
  await kafka.produce(topic, records(0, 10));
  await run();
  await kafka.produce(topic, records(10, 15));
  await run();
  expect(await audit()).toMatchObject({ agrees: true, splits: [{ from: 10, until: 15 }] });
});

test('a column that differs is a disagreement until it is ignored', async () => {
  const derive = (value: string) => ({ processors: [{ type: 'derive', columns: { version: value } }] });
  const { topic, run, audit } = await pipelineOf(derive('1'));
  await kafka.produce(topic, records(0, 5));
  await run();
  expect(await audit(derive('2'))).toMatchObject({ agrees: false, missing: { count: 5 }, unexpected: { count: 5 } });
  expect(await audit(derive('2'), ['version'])).toMatchObject({ agrees: true });
});

test('rows that differ in any way hash differently', () => {
  const text: Field = { name: 'element', type: { kind: 'string' }, required: false };
  const fields: Field[] = [
    { ...text, name: 'a' },
    { ...text, name: 'b' },
    { ...text, name: 'n', type: { kind: 'long' } },
    { ...text, name: 'list', type: { kind: 'list', element: text } },
  ];
  const odd = [
    {},
    { a: '' },
    { b: '' },
    { a: '\0' },
    { a: 'x', b: 'y' },
    { a: 'y', b: 'x' },
    { a: 'xy' },
    { n: 1n << 32n },
    ...[[], [null], [''], ['x', 'y'], ['y', 'x'], ['xy']].map((list) => ({ list })),
  ];
  const rows: any[] = [...odd, ...Array.from({ length: 300_000 }, (_, n) => ({ n: BigInt(n) }))];
  expect(new Set(new BigInt64Array(hashRows(batchOf(fields, rows)).buffer)).size).toBe(rows.length);
});

test('a ledger that outgrows memory stays exact, cleans up, and keeps to its disk limit', async () => {
  const { folder } = workspace();
  const limits = { threads: 1, memoryBytes: GiB, spillFolder: folder, spillBytes: GiB };
  const ledger = new Ledger(runtime, limits);
  const count = 400_000;
  for (let n = 0; n < count; n++) ledger.add(Math.imul(n, 0x9e3779b1), n, EXPECTED, 3, 2 ** 40 + n);
  await ledger.flush();
  for (const n of [7, ...Array(count).keys()]) if (n !== 9) ledger.add(Math.imul(n, 0x9e3779b1), n, STORED, 0, 0);
  const reports: unknown[] = [];
  await ledger.settle(
    (...report) => reports.push(report),
    async () => {},
  );
  expect(reports).toEqual([
    ['duplicated', 3, 2 ** 40 + 7, 1],
    ['missing', 3, 2 ** 40 + 9, 1],
  ]);
  expect(readdirSync(folder)).not.toEqual([]);
  await ledger.close();
  expect(readdirSync(folder)).toEqual([]);
  expect(() => new Ledger(runtime, { ...limits, spillBytes: 1000 }).checkRoom(count)).toThrow('spill_size');
});
