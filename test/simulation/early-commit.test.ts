import { expect, test } from 'vitest';
import { World } from './world.ts';

test('a commit comes early once many files wait for it, and sooner under a wide schema', async () => {
  const world = new World(1);
  const wide = Object.fromEntries(Array.from({ length: 998 }, (_, index) => [`c${index}`, 'boolean']));
  world.settings = {
    schema: { id: 'string', ts: 'timestamp(ms)', ...wide },
    limits: { threads: 1, memory: '248MiB', spill_dir: '/spill' },
    sink: { commit_every: '1h', partition_by: ['bucket(120, id)'] },
  };
  await world.start();
  world.produce('events/0', 8000);
  const find = () => world.events.findIndex(({ type }) => type === 'epochsCommitted');
  for (let second = 0; second < 120 && find() < 0; second++) await world.clock.pass(1000);
  expect(find()).toBeGreaterThan(0);
  const early = world.events
    .slice(0, find())
    .filter((event) => event.type === 'fileWritten' && event.reason !== 'commit');
  expect(early.length).toBeGreaterThanOrEqual(50);
  const { summary } = (await world.table())!.currentSnapshot!;
  expect(Number(summary['total-records'])).toBe((await world.offsets()).get('events/0'));
});
