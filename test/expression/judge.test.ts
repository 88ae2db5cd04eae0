import { expect, test } from 'vitest';
import { rowsOf } from '../../core/columns/values.ts';
import { orderOf } from '../../core/expression/compare.ts';
import { compileCondition, matchingRows } from '../../core/expression/compile.ts';
import { judge } from '../../core/expression/judge.ts';
import { batchFromTexts, FIELDS, randomExpressions, randomTexts } from './generate.ts';

function boundsIn(batch) {
  const rows = rowsOf(batch);
  return ([name]) => {
    const values = rows
      .map((row) => row[name] as any)
      .filter((value) => value !== null)
      .sort(orderOf);
    const mayHold = (wanted) => values.some((value) => orderOf(value, wanted) === 0);
    return {
      lower: values[0],
      upper: values.at(-1),
      mayBeNull: values.length < rows.length,
      mayHaveValue: values.length > 0,
      mayHold,
    };
  };
}

test('a verdict from bounds never disagrees with the rows', () => {
  const blocks = Array.from({ length: 30 }, (_, seed) => batchFromTexts(randomTexts(seed, 1 + (seed % 3))));
  const verdicts = { none: 0, some: 0, all: 0 };
  for (const text of randomExpressions(3, 1500, ['bool'])) {
    const condition = compileCondition(text, FIELDS);
    for (const block of blocks) {
      const verdict = judge(condition, boundsIn(block) as any);
      const matches = matchingRows(condition, block, { nowMs: 0, fail: () => {} }).length;
      verdicts[verdict]++;
      if (verdict !== 'some') expect(matches, text).toBe(verdict === 'none' ? 0 : block.length);
    }
  }
  expect(Math.min(verdicts.none, verdicts.all)).toBeGreaterThan(3000);
});

test.each([
  ["ts >= '2026-01-02'", 'none'],
  ["ts between '2026-01-01' and '2026-01-01 12:00:00'", 'some'],
  ["cast(ts as date) = '2026-01-01'", 'all'],
  ["date_trunc('day', ts) + interval '1 day' < '2026-01-02'", 'none'],
  ['ts is null or j = 1', 'some'],
])('for a block of one day, %s holds for %s', (text, verdict) => {
  const day = { lower: 1767225600000000n, upper: 1767311999999999n, mayBeNull: false, mayHaveValue: true };
  expect(judge(compileCondition(text, FIELDS), ([name]) => (name === 'ts' ? day : undefined))).toBe(verdict);
});
