import { expect, test } from 'vitest';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts';
import { rollBack } from '../../sinks/iceberg/changes/rollback.ts';
import { Lake, P0 } from '../changes/lake.ts';
import { compactAll } from './commands.ts';
import type { Machine } from './machine.ts';
import { TABLE } from './world.ts';

/** Freezes the machine just before a request to the store that matches, once `skipped` others have. */
function freezeBefore(machine: Machine, method: 'read' | 'create', part: string, skipped = 0) {
  const send: any = machine.store[method];
  machine.store[method] = (location, ...rest) => {
    if (location.includes(part) && skipped-- === 0) machine.freeze();
    return machine.gated(() => send(location, ...rest)) as any;
  };
}

test.each([
  ['a manifest list that has expired', 'read', '/snap-', 0],
  ['its probe of the store, which has been swept', 'create', '_varve-probe-', 3],
] as const)('a replica that thaws days later, at %s, carries on', async (_, method, part, skipped) => {
  const lake = new Lake();
  await lake.ingest(5);
  const machine = lake.newMachine();
  freezeBefore(machine, method, part, skipped);
  const stalled = await lake.start({ machine, group: false });
  while (machine.state !== 'frozen') await lake.clock.step();
  await lake.ingest(5);
  for (let round = 0; round < 2; round++) {
    lake.clock.nowMs += 6 * DAY_MS;
    await lake.compact();
  }
  // Or the start would count as having waited for days, and be given up.
  machine.skewMs = -12 * DAY_MS - MINUTE_MS;
  machine.thaw();
  await lake.clock.pass(5000);
  machine.skewMs = 0;
  lake.add(5);
  await lake.clock.pass(10_000);
  expect(stalled.error).toBeUndefined();
  await lake.drain();
});

test('commits go on when the clock is set back', async () => {
  const lake = new Lake();
  const { machine } = await lake.start();
  await lake.clock.pass(5000);
  lake.add(5);
  // In the middle of a commit, when the time of the next has been set and the wait for it has not begun.
  machine.onRequest = (kind) => void (kind === 'commit' && (machine.skewMs = -HOUR_MS));
  await lake.drain();
  lake.add(5);
  await lake.drain(undefined, 10_000);
  expect(machine.skewMs).toBe(-HOUR_MS);
});

test('a replica that is told to stop, and then loses its records to another, ends with no error', async () => {
  const lake = new Lake();
  await lake.ingest(1);
  const loser = await lake.start({ group: false });
  const loseRace = async () => {
    await lake.clock.pass(15_000);
    lake.add(5);
    const { length } = lake.events;
    while (!lake.events.slice(length).some(({ type }) => type === 'recordsRead')) await lake.clock.step();
    loser.machine.freeze();
    await lake.runToEnd();
    await lake.clock.pass(15_000);
    loser.machine.thaw();
  };
  await loseRace();
  await loseRace();
  await lake.clock.until(loser.stop());
  expect(lake.events).toContainEqual({ type: 'lanesRewound', cause: `another writer moved ${P0} to offset 6` });
  await lake.drain();
});

test('a sweep that stalls for days deletes nothing that the table has gained meanwhile', async () => {
  const lake = new Lake();
  await lake.ingest(5);
  const machine = lake.newMachine();
  const { done } = await lake.begin(
    ({ family: { main } }) => {
      const refresh = main.refresh.bind(main);
      // This is asked just before the sweep loads the table, and the stall comes just after.
      const alsoLive = async () => ((main.refresh = () => refresh().finally(() => machine.freeze())), []);
      return runUpkeep(main, { alsoLive });
    },
    { machine },
  );
  while (machine.state !== 'frozen') await lake.clock.step();
  for (let run = 0; run < 2; run++) await lake.ingest(5);
  await lake.compact(lake.settings, { merges: false, keepHistoryMs: 0 });
  lake.clock.nowMs += 2 * HOUR_MS;
  machine.thaw();
  await lake.clock.until(done);
  await lake.checkExact();
});

test("a rollback that stalls until a route's files are swept does not land", async () => {
  const lake = new Lake(1, { route: { by: 'kind', prefix: `${TABLE}_` } });
  await lake.ingest(6);
  await lake.tag('good');
  await lake.ingest(6);
  const machine = lake.newMachine();
  freezeBefore(machine, 'create', `${TABLE}/metadata/v`);
  const { done } = await lake.begin(({ family }) => rollBack(family, { to: 'good', position: 'keep' }), { machine });
  while (machine.state !== 'frozen') await lake.clock.step();
  // The main table has nothing to merge or expire, so only the routes' upkeep can stop the rollback.
  const routesOnly = (opened) => ({ ...opened, sink: { tables: async () => (await opened.sink.tables()).slice(1) } });
  for (let round = 0; round < 2; round++) {
    await lake.command((opened) => compactAll(routesOnly(opened), { keepHistoryMs: 0 }));
    lake.clock.nowMs += 2 * HOUR_MS;
  }
  machine.thaw();
  await expect(lake.clock.until(done)).rejects.toThrow('does not reach back');
  await lake.checkExact();
});
