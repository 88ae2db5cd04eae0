import { expect, test } from 'vitest';
import { folderWith } from '../support/files.ts';
import { runBackfillCase } from './backfill-case.ts';

test('after compaction, a query touches no more row groups than if every row had come in order', async () => {
  const { inOrder, before, after } = await runBackfillCase(folderWith(), 100_000);
  expect([inOrder.rowCount, before.rowCount, after.rowCount]).toEqual([100_000, 100_000, 100_000]);
  expect(before.mostGroupsTouched).toBeGreaterThan(inOrder.mostGroupsTouched);
  expect(after.mostGroupsTouched).toBeLessThanOrEqual(inOrder.mostGroupsTouched);
  expect(after.groupsTouched).toBeCloseTo(inOrder.groupsTouched, 1);
  expect(after.fileCount).toBe(1);
});
