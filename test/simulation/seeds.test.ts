import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SCRIPT = fileURLToPath(new URL('../../scripts/simulate.ts', import.meta.url));
const QUICK_BATCH = 150;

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
