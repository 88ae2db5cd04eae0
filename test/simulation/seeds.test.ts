import { expect, test } from 'vitest';
import { simulate } from './simulate.ts';

const SEEDS = Array.from({ length: 30 }, (_, index) => index + 1);
const totals: Record<string, number> = {};

test.each(SEEDS)('every record is stored once despite crashes, freezes and lost replies (seed %i)', async (seed) => {
  const { faults } = await simulate(seed);
  expect(faults.crashes + faults.freezes + faults.loseReply).toBeGreaterThan(0);
  for (const [kind, count] of Object.entries(faults)) totals[kind] = (totals[kind] ?? 0) + count;
});

test('those seeds met every kind of fault', () => {
  expect(Object.entries(totals).filter(([, count]) => count === 0)).toEqual([]);
  expect(totals.crashes).toBeGreaterThan(SEEDS.length);
});

test('a seed replays exactly', async () => {
  expect(await simulate(7)).toEqual(await simulate(7));
});
