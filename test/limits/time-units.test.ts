import { expect, test } from 'vitest';
import { World } from '../simulation/world.ts';

const SECONDS = 1_777_888_800;

function worldWith(schema: object, values: unknown[], more = {}) {
  const world = new World(1);
  world.settings = { schema: { id: 'string', ts: 'timestamp(ms)', ...schema }, ...more };
  world.produce('events/0', values.length, (offset) => ({ at: values[offset] }));
  return world;
}

test.each([
  ['timestamp(ms)', [SECONDS, null, 0, -1, SECONDS + 1], 'timestamp(s)'],
  ['timestamp_ntz(us)', [SECONDS * 1000], 'timestamp_ntz(ms)'],
  ['timestamp(ns)', [SECONDS * 1e6], 'timestamp(us)'],
  ['struct<all: list<timestamp(ms)>>', [{ all: [SECONDS] }], 'timestamp(s)'],
])('a new pipeline stores nothing while %s gets numbers in another unit', async (type, values, meant) => {
  const world = worldWith({ at: type }, values);
  for (const _ of ['first run', 'restart']) {
    await expect(world.runToEnd()).rejects.toMatchObject({
      message: expect.stringContaining('times such as 1970-01-'),
      fix: expect.stringContaining(`declare it as ${meant}`),
    });
  }
  expect([await world.rows(), (await world.offsets()).get('events/0')]).toEqual([[], 0]);
});

test('times in early 1970 are stored among others, and by a pipeline that has stored rows', async () => {
  const world = worldWith({ at: 'timestamp(ms)' }, [SECONDS, Date.UTC(1985, 0)]);
  await world.runToEnd();
  world.produce('events/0', 1, () => ({ at: SECONDS }));
  await world.runToEnd();
  expect((await world.rows()).filter(({ at }) => at === BigInt(SECONDS) * 1000n)).toHaveLength(2);
});

test('a column of nothing but such times can be derived', async () => {
  const processors = [{ type: 'derive', columns: { at: 'epoch_ms("at")' } }];
  const world = worldWith({ at: 'long' }, [SECONDS], { processors });
  await world.runToEnd();
  expect(await world.rows()).toMatchObject([{ at: BigInt(SECONDS) * 1000n }]);
});
