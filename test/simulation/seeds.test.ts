import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { PLANTED_BUGS } from './seeded/planted.ts';

const SCRIPT = fileURLToPath(new URL('../../scripts/simulate.ts', import.meta.url));
const QUICK_BATCH = 150;
const MOST_SEEDS_FOR_A_BUG = 1000;

/** In a process of its own, since vitest's imports wait for the event loop, which a seed never gives a turn. */
async function simulate(...args) {
  const { promise, resolve } = Promise.withResolvers<string[]>();
  execFile(process.execPath, [SCRIPT, '--json', ...args.map(String)], (_error, ...output) => resolve(output));
  const [stdout, stderr] = await promise;
  expect(stdout, stderr).not.toBe('');
  return { ...JSON.parse(stdout), stderr };
}

test('a quick batch of seeds meets every fault and operation, breaks no guarantee, and replays exactly', async () => {
  const { violations, totals, traceHashes } = await simulate('--seeds', QUICK_BATCH);
  expect(violations).toEqual([]);
  expect(Object.keys(totals).filter((name) => totals[name] === 0)).toEqual([]);
  expect(new Set(Object.values(traceHashes)).size).toBe(QUICK_BATCH);

  const backwards = Array.from({ length: 15 }, (_, index) => QUICK_BATCH - 10 * index);
  const replayed = await simulate(...backwards);
  expect(replayed.traceHashes).toEqual(Object.fromEntries(backwards.map((seed) => [seed, traceHashes[seed]])));
});

test('each planted bug is caught, by a seed that passes without it', { timeout: 600_000 }, async () => {
  const seeds = [];
  for (const [bug, { caughtBy }] of Object.entries(PLANTED_BUGS)) {
    const { violations, stderr } = await simulate(
      '--plant',
      bug,
      '--from',
      caughtBy,
      '--seeds',
      MOST_SEEDS_FOR_A_BUG,
      '--bail',
    );
    expect(violations, bug).toHaveLength(1);
    const [{ seed, message }] = violations;
    expect(stderr).toContain(`replay: npm run simulate -- ${seed} --trace --plant ${bug}`);
    console.log(`${bug}: seed ${seed}: ${message}`);
    seeds.push(seed);
  }
  expect((await simulate(...seeds)).violations).toEqual([]);
});
