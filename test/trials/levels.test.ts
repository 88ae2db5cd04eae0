import { expect, test } from 'vitest';
import { judgeLevel } from '../../scripts/soak/levels.ts';

test.each([
  ['a saw-tooth', true, (at) => 200 + (at % 50)],
  ['a warm-up', true, (at) => Math.min(at, 250)],
  ['one late spike', true, (at) => (at === 800 ? 900 : 200)],
  ['a slow leak under a saw-tooth', false, (at) => 200 + (at % 50) + at / 20],
  ['a late step', false, (at) => (at < 700 ? 200 : 230)],
  ['samples that are missing', false, () => NaN],
])('of %s, that it has levelled off is %s', (_, expected, valueAt) => {
  const values = Array.from({ length: 900 }, (_, at) => valueAt(at));
  expect(judgeLevel({ name: 'memory', unit: 'MiB', values, share: 0.05, slack: 0 }).hasLevelledOff).toBe(expected);
});
