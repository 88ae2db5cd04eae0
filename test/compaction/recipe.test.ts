import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { Table } from '../../core/table/table.ts';
import { startVarve, storedRowCount, varve } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';
import { TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { range } from './lake.ts';

const SEAM = { id: 2880, ms: Date.UTC(2026, 0, 3) };
// Live files all span the same hour, so that a round soon has reason to merge them.
const record = (id) => JSON.stringify({ id, ts: SEAM.ms + ((id - SEAM.id) % 60) * 60_000 - Number(id < SEAM.id) });

test("the manual's backfill is exact across the seam, while live ingest commits and compacts", async () => {
  const manual = readFileSync(join(import.meta.dirname, '../../docs/compaction.md'), 'utf8');
  const [live, backfill] = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map((match) => match[1]);
  const folder = folderWith({
    'live.yaml': live.replace('name: clicks', `name: ${uniqueName()}`),
    'backfill.yaml': backfill,
    'archive/old.jsonl': range(SEAM.id + 500)
      .map(record)
      .join('\n'),
  });
  const kafka = new TestKafka();
  onTestFinished(() => kafka.close());
  const [TOPIC, TABLE] = [await kafka.createTopic({ partitions: 2 }), s3Location()];
  const env = { TOPIC, TABLE, BROKERS: services.broker, COMMIT_EVERY: '100ms', SCHEDULE: '* * * * * *' };

  // The topic starts before the seam, and the archive ends after it.
  let next = SEAM.id - 500;
  let isLive = true;
  const load = (async () => {
    for (; isLive; next += 100, await setTimeout(50)) {
      await kafka.produce(TOPIC, range(100, next).reverse().map(record), { partitions: 2 });
    }
  })();
  onTestFinished(() => ((isLive = false), load));
  const service = startVarve(['run', join(folder, 'live.yaml')], env);
  await expect.poll(() => storedRowCount(TABLE)).toBeGreaterThan(0);
  await varve(['run', join(folder, 'backfill.yaml')], env);
  const table = await Table.open({ location: TABLE }, { runtime: nodeRuntime() });
  const hasCompacted = async () =>
    (await table.refresh()).snapshots.some(({ summary }) => Number(summary['deleted-data-files']) > 0);
  await expect.poll(hasCompacted).toBe(true);
  await varve(['compact', join(folder, 'backfill.yaml'), '--full'], env);
  isLive = false;
  await load;
  await expect.poll(() => storedRowCount(TABLE)).toBeGreaterThanOrEqual(next);
  service.child.kill('SIGTERM');
  expect((await service.ended).code).toBe(0);

  const query = 'SELECT count(*) AS rows, count(DISTINCT id) AS ids, max(id) AS last FROM {table}';
  const found = await python('result = readers.duckdb_rows(*input)', [TABLE, query]);
  expect(found).toEqual([{ rows: next, ids: next, last: next - 1 }]);
});
