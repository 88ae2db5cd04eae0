import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sortCompaction } from '../../connectors/compaction/compaction.ts';
import * as rewrite from '../../connectors/compaction/execute/rewrite.ts';
import { VarveError } from '../../core/errors.ts';
import { CREATED_BY } from '../../core/table/properties.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts';
import { folderWith } from '../support/files.ts';
import { LOCATION, tableWorld } from '../table/world.ts';
import { openLake, range, rowsWith } from './lake.ts';

/** A table with six overlapping files, on a simulated clock that starts at midnight. */
async function service(compaction = {}) {
  const { clock, runtime, run } = tableWorld();
  // Simulated time would run on while a real import is awaited.
  runtime.load = async (url) => (url === rewrite.REWRITE_MODULE_URL ? rewrite : import(url));
  const lake = await openLake({ runtime, compaction, sink: { table: LOCATION } });
  for (const index of range(6)) await lake.append(rowsWith(range(100, index * 100), (id) => id % 100));
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return {
    ...lake,
    stop: () => stop.abort(),
    start: ({ around = undefined, ...more }: any = {}) => {
      const context = { ...lake.contextWith(around, stop.signal), endsByItself: false, isLeader: () => true, ...more };
      return sortCompaction.serve(lake.options, context);
    },
    async fileCountAfter(ms: number) {
      await run(clock.sleep(ms));
      await lake.table.refresh();
      return (await lake.table.liveFiles()).length;
    },
  };
}

test('compacts every 15 minutes by default, and ends when told to', async () => {
  const { start, stop, fileCountAfter } = await service();
  const serving = start();
  expect(await fileCountAfter(14 * MINUTE_MS)).toBe(6);
  expect(await fileCountAfter(2 * MINUTE_MS)).toBe(1);
  stop();
  await expect(serving).resolves.toBeUndefined();
});

test('follows the schedule that it is given', async () => {
  const { start, fileCountAfter } = await service({ schedule: '7 3 * * *' });
  void start();
  expect(await fileCountAfter(3 * HOUR_MS + 6 * MINUTE_MS)).toBe(6);
  expect(await fileCountAfter(2 * MINUTE_MS)).toBe(1);
});

test('only the leader compacts', async () => {
  const { start, fileCountAfter } = await service();
  let leads = false;
  void start({ isLeader: () => leads });
  expect(await fileCountAfter(HOUR_MS + MINUTE_MS)).toBe(6);
  leads = true;
  expect(await fileCountAfter(15 * MINUTE_MS)).toBe(1);
});

test.each([
  [{}, 6],
  [{ schedule: '*/15 * * * *' }, 1],
])('with %o, a run that ends by itself and a table of another engine keep %i files', async (compaction, fileCount) => {
  const [short, foreign] = [await service(compaction), await service(compaction)];
  await foreign.table.commit((draft) => draft.removeProperties([CREATED_BY]));
  void short.start({ endsByItself: true });
  void foreign.start();
  expect(await short.fileCountAfter(HOUR_MS)).toBe(fileCount);
  expect(await foreign.fileCountAfter(HOUR_MS)).toBe(fileCount);
});

test('a failed round is logged, and the next one runs', async () => {
  const { start, fileCountAfter, calls, events } = await service();
  void start({ around: (run) => (calls.length === 1 ? Promise.reject(new VarveError('denied', 'disk full')) : run()) });
  expect(await fileCountAfter(16 * MINUTE_MS)).toBe(6);
  expect(events).toMatchObject([
    { level: 'warn', message: expect.stringContaining('disk full') },
    { type: 'roundEnded', failureCount: 1 },
  ]);
  expect(await fileCountAfter(15 * MINUTE_MS)).toBe(1);
});

test('with the schedule off, no file is merged and old snapshots still expire', async () => {
  const { start, fileCountAfter, table } = await service({ schedule: 'off', keep_history: '2h' });
  void start();
  await fileCountAfter(HOUR_MS);
  expect(table.snapshots).toHaveLength(6);
  expect(await fileCountAfter(DAY_MS / 4)).toBe(6);
  expect(table.snapshots).toHaveLength(1);
});

test("a user's policy decides in place of the default", async () => {
  const source = `export default (all) => all.length > 4 ? [{ candidates: all.slice(0, 3), reason: 'mine' }] : [];`;
  const { start, fileCountAfter, events } = await service({ policy: join(folderWith({ 'p.mjs': source }), 'p.mjs') });
  void start();
  await expect.poll(() => fileCountAfter(15 * MINUTE_MS)).toBe(4);
  expect(events.filter(({ type }) => type === 'filesCompacted')).toMatchObject([{ filesIn: 3 }]);
});

test('a policy that cannot be loaded stops the service at once', async () => {
  const { start } = await service({ policy: 'missing.ts' });
  await expect(start()).rejects.toMatchObject({ kind: 'config', message: expect.stringContaining('missing.ts') });
});
