import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MiB } from '../../core/units.ts';
import { folderWith } from '../support/files.ts';
import { startProxy } from '../support/http-proxy.ts';
import { python } from '../support/python.ts';
import { seededRandom } from '../support/random.ts';
import { s3Location, services } from '../support/services.ts';
import { pipelineFile, varve } from './process.ts';

const RECORD_BYTES = 2000;
const ROW_COUNT = 1_000_000;
const PARTITION_COUNT = 5000;

test('a 2 GB backlog over 5,000 table partitions reaches a slow store within 512 MiB', async () => {
  const folder = folderWith();
  const { below } = seededRandom(1);
  const filler = 'x'.repeat(RECORD_BYTES - 60);
  for (let first = 0; first < ROW_COUNT; first += 10_000) {
    // In time order, but with 100 hours open at any moment.
    const hourOf = (id) => (Math.floor((id / ROW_COUNT) * PARTITION_COUNT) + below(100)) % PARTITION_COUNT;
    const line = (id) => `{"id":${id},"ts":${hourOf(id) * 3_600_000 + below(3_600_000)},"body":"${id} ${filler}"}\n`;
    appendFileSync(
      `${folder}/backlog.jsonl`,
      Array.from({ length: 10_000 }, (_, index) => line(first + index)).join(''),
    );
  }
  const slow = await startProxy(services.s3Endpoint, (_, forward) => setTimeout(20).then(() => forward()));
  const table = s3Location();
  const pipeline = {
    name: 'backlog',
    source: { paths: 'backlog.jsonl' },
    schema: { id: 'long', ts: 'timestamp(ms)', body: 'string' },
    sink: { table, partition_by: ['hour(ts)'], sort_by: ['ts'], s3: { endpoint: slow.url } },
    limits: { threads: 2, memory: '512MiB' },
  };
  // The package ships compiled. A checkout first strips types in every thread, which a run of one record gets done.
  appendFileSync(`${folder}/one.jsonl`, '{"id":0,"ts":0}');
  const warmUp = { ...pipeline, source: { paths: 'one.jsonl' }, sink: { ...pipeline.sink, table: s3Location() } };
  await varve(['run', pipelineFile(warmUp, folder)]);
  const { result, peakBytes } = await varve(['run', pipelineFile(pipeline, folder)]);
  expect(result.rowCount).toBe(ROW_COUNT);
  expect(peakBytes).toBeLessThan(512 * MiB);
  const listed = await python(
    `
    files = [task.file for task in readers.pyiceberg_table(input).scan().plan_files()]
    result = [sum(file.record_count for file in files), len({file.partition[0] for file in files})]
    `,
    table,
  );
  expect(listed).toEqual([ROW_COUNT, PARTITION_COUNT]);
});

test('a pipeline with many expressions stays within its budget', async () => {
  const folder = folderWith({ 'input.jsonl': '{"n":1}\n'.repeat(1_000_000) });
  const columns = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`m${index}`, `n * ${index} + 1`]));
  const processors = [{ type: 'derive', columns }];
  const pipeline = { name: 'derived', source: { paths: 'input.jsonl' }, processors, sink: { table: 'table' } };
  const { peakBytes } = await varve(['run', pipelineFile(pipeline, folder)]);
  expect(peakBytes).toBeLessThan(640 * MiB);
});
