import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { lookupProcessor } from '../../connectors/processors/lookup.ts';
import { batchOf, rowsOf } from '../../core/columns/values.ts';
import { parseType } from '../../core/config/type-text.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { processorContract } from '../../testing/processor-contract.ts';
import { pipelineFile, varve } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';

const { fields } = parseType('struct<id: long, geo: struct<country: string>>') as any;
const rows = [
  { id: 1n, geo: { country: 'KR' } },
  { id: 9007199254740993n, geo: { country: 'US' } },
  { id: 9007199254740992n, geo: null },
];

describe('lookup', () => {
  processorContract(test, {
    definition: lookupProcessor,
    options: { file: 'test/fixtures/countries.csv', on: { 'geo.country': 'code' } },
    fields,
    rows,
    expected: [
      { ...rows[0], region: 'Asia' },
      { ...rows[1], region: null },
      { ...rows[2], region: null },
    ],
  });
});

test('a record whose key went to _rest is rejected, and not stored as if it had no match', async () => {
  const options = lookupProcessor.options.parse({ file: 'test/fixtures/countries.csv', on: { 'geo.country': 'code' } });
  const processor = await lookupProcessor.open(options, { folder: '.', runtime: nodeRuntime(), emit() {} });
  const input = [...fields, { name: '_rest', type: { kind: 'json' }, required: false }];
  const batch = batchOf(input, [{ _rest: '{"id":1.5}' }, { _rest: '{"geo":{"Country":"KR"}}' }]);
  const rejected = [];
  processor.bind(input).process({ ...batch, origins: Int32Array.of(0, 1) }, ({ record }) => rejected.push(record));
  expect(rejected).toEqual([1]);
});

async function open(folder, options) {
  const world = { nowMs: 0, events: [] as any[] };
  const context = {
    pipelineName: 'test',
    folder,
    runtime: { ...nodeRuntime(), now: () => world.nowMs },
    emit: (event) => world.events.push(event),
  };
  const processor = await lookupProcessor.open(lookupProcessor.options.parse(options), context);
  const step = processor.bind(fields);
  async function tiers() {
    await processor.prepare!();
    return rowsOf(step.process(batchOf(fields, rows), () => {})).map((row) => row.tier);
  }
  return { world, tiers };
}

test('keys past 2^53 match exactly, also when the file holds them as text', async () => {
  const folder = folderWith({
    'users.jsonl': '{"id":"9007199254740993","tier":"gold"}\n{"id":"1","tier":"free"}\n{"id":null}',
  });
  expect(await (await open(folder, { file: 'users.jsonl', on: 'id' })).tiers()).toEqual(['free', 'gold', null]);
});

test('a key may have several columns', async () => {
  const folder = folderWith({ 'tiers.csv': 'id,code,tier\n1,US,wrong\n1,KR,right\n' });
  const { tiers } = await open(folder, { file: 'tiers.csv', on: { id: 'id', 'geo.country': 'code' } });
  expect(await tiers()).toEqual(['right', null, null]);
});

test('a new version is taken up at the interval, and a broken one is not', async () => {
  const folder = folderWith({ 'users.csv': 'id,tier\n1,free\n' });
  const { world, tiers } = await open(folder, { file: 'users.csv', on: 'id', refresh_every: '1m' });
  writeFileSync(`${folder}/users.csv`, 'id,tier\n1,gold\n');
  expect(await tiers()).toEqual(['free', null, null]);
  world.nowMs += 60_000;
  expect(await tiers()).toEqual(['gold', null, null]);
  writeFileSync(`${folder}/users.csv`, 'id,tier\n1,a\n1,b\n');
  world.nowMs += 60_000;
  expect(await tiers()).toEqual(['gold', null, null]);
  expect(world.events).toMatchObject([
    { level: 'warn', message: expect.stringContaining('row 2: it has the same key as row 1') },
  ]);
});

test('a table serves as well as a file', async () => {
  const folder = folderWith({ 'users.csv': 'id,tier\n1,free\n' });
  await varve([
    'run',
    pipelineFile(
      { name: 'users', source: { paths: 'users.csv' }, format: { type: 'csv' }, sink: { table: 'users' } },
      folder,
    ),
  ]);
  expect(await (await open(folder, { table: 'users', on: 'id' })).tiers()).toEqual(['free', null, null]);
});

test.each([
  ['id,tier\n1.5,a\n', {}, 'row 1'],
  ['id,geo\n1,a\n', {}, 'two columns would be named "geo"'],
  ['id,tier\n1,a\n', { columns: 'teir' }, 'there is no column "teir"'],
  [`id\n${'1\n'.repeat(1_000_001)}`, {}, 'larger than 1,000,000 rows'],
])('a lookup that cannot give one right answer is refused (%#)', async (content, options, message) => {
  await expect(open(folderWith({ 'a.csv': content }), { file: 'a.csv', on: 'id', ...options })).rejects.toThrow(
    message,
  );
});
