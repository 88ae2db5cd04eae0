import { expect, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts';
import { Lake, P0 } from '../changes/lake.ts';
import type { Machine } from './machine.ts';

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
