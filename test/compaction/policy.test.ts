import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bytesOf, clustersOf, depthOf, depthsOf, overlapCounts } from '../../connectors/compaction/plan/measures.ts';
import { DAY_MS, HOUR_MS, KiB, MiB } from '../../core/units.ts';
import { modelFile, runRound, SETTINGS, simulateStream } from './planner-world.ts';

const FULL = SETTINGS.fileBytes;
const live = SETTINGS;
const quiet = { ...SETTINGS, nowMs: HOUR_MS };
const full = { ...SETTINGS, full: true };
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const inOrder = (count: number, bytes = FULL) => times(count, (index) => modelFile(index * 10, index * 10 + 10, bytes));

describe('measures', () => {
  test('ranges that only touch do not overlap, and a single key inside a range does', () => {
    const span = (low: number, high: number) => ({ low, high });
    expect(depthOf([span(0, 5), span(5, 5), span(5, 5), span(5, 9)])).toBe(1);
    expect(depthsOf([span(0, 9), span(5, 5), span(5, 5), span(9, 12)])).toEqual([2, 2, 2, 1]);
  });

  test('agree with counting pair by pair', async () => {
    const key = fc.integer({ min: 0, max: 12 });
    const anySpan = fc.tuple(key, key).map(([a, b]) => ({ low: Math.min(a, b), high: Math.max(a, b) }));
    const check = fc.property(fc.array(anySpan, { maxLength: 20 }), (spans) => {
      const others = spans.map((a) => spans.filter((b) => a !== b && a.low < b.high && b.low < a.high));
      const across = (at: number) => spans.filter(({ low, high }) => low < at && at < high).length;
      const depthAt = (at: number) => across(at) + Number(spans.some(({ low, high }) => low === at && high === at));
      const depths = spans.map(({ low, high }) =>
        low === high ? depthAt(low) : Math.max(...times((high - low) * 2 - 1, (step) => depthAt(low + (step + 1) / 2))),
      );
      expect(overlapCounts(spans)).toEqual(others.map((list) => list.length));
      expect(depthsOf(spans)).toEqual(depths);
      for (const cluster of clustersOf(spans)) {
        expect(cluster).toEqual(expect.arrayContaining(cluster.flatMap((span) => others[spans.indexOf(span)])));
      }
    });
    await fc.assert(check, { seed: 1, endOnFailure: true, numRuns: 300 });
  });
});

describe('the default policy', () => {
  test('chooses full-size files that all span the same keys, even while they are fresh', () => {
    const round = runRound(
      times(6, (index) => modelFile(0, 999, FULL + index)),
      live,
    );
    expect(round.merges.map((merge) => merge.candidates.length)).toEqual([6]);
    expect(depthOf(round.files)).toBe(1);
  });

  test('leaves several files of one key alone', () => {
    const files = [modelFile(0, 5, FULL), ...times(9, () => modelFile(5, 5, FULL)), modelFile(5, 9, FULL)];
    expect(runRound(files, full).merges).toEqual([]);
  });

  test('merges a backfill once its range is quiet', () => {
    const files = [...inOrder(10), modelFile(0, 100, FULL / 4)];
    expect(runRound(files, live).merges).toEqual([]);
    expect(depthOf(runRound(files, quiet).files)).toBe(1);
  });

  test('rewrites only the files that a backfill touches', () => {
    expect(runRound([...inOrder(10), modelFile(25, 35, FULL / 4)], quiet).bytes).toBe(2.25 * FULL);
  });

  test('does not rewrite a large file for each of a trickle of stray rows, but does once they stop', () => {
    let files = inOrder(1);
    let bytes = 0;
    for (let nowMs = 0; nowMs < 30 * DAY_MS; nowMs += HOUR_MS) {
      if (nowMs % (3 * HOUR_MS) === 0) files.push(modelFile(1, 9, 2 * KiB, { changedMs: nowMs }));
      const round = runRound(files, { ...SETTINGS, nowMs });
      expect(depthOf(round.files)).toBeLessThanOrEqual(SETTINGS.maxDepth);
      [files, bytes] = [round.files, bytes + round.bytes];
    }
    expect(bytes).toBeLessThan(FULL / 10);
    expect(depthOf(runRound(files, { ...SETTINGS, nowMs: 31 * DAY_MS }).files)).toBe(1);
  });

  test('rewrites soon for many deleted rows, and late for a few', () => {
    const few = [modelFile(0, 9, FULL, { deletedBytes: FULL / 10_000 })];
    expect(runRound([modelFile(0, 9, FULL, { deletedBytes: FULL / 10 })], quiet).merges).toHaveLength(1);
    expect(runRound(few, quiet).merges).toEqual([]);
    expect(runRound(few, { ...SETTINGS, nowMs: 10 * DAY_MS }).merges).toMatchObject([{ reason: 'deletes' }]);
    expect(runRound(few, full).merges).toHaveLength(1);
  });

  test.each(['unsorted', 'oldSpec'] as const)('rewrites a lone file that is %s', (flaw) => {
    expect(runRound([modelFile(0, 9, FULL, { flaw })], quiet).files).toMatchObject([{ flaw: undefined }]);
  });

  test('packs small files on each side of a large one, never across it', () => {
    const files = inOrder(5, MiB).with(2, modelFile(20, 30, FULL));
    expect(runRound(files, quiet).files.map(({ low, high }) => [low, high])).toEqual([
      [20, 30],
      [0, 20],
      [30, 50],
    ]);
  });

  test('packs an unsorted table by size alone', () => {
    const files = [MiB, FULL, MiB, FULL, MiB].map((bytes) => modelFile(0, 0, bytes));
    const round = runRound(files, { ...quiet, sorted: false });
    expect(round.files.map((file) => file.sizeBytes)).toEqual([FULL, FULL, 3 * MiB]);
  });

  test('cuts a backfill over a huge table into bounded tasks, and rewrites the table about once', () => {
    const files = [...inOrder(1000), ...times(20, () => modelFile(0, 10_000, FULL))];
    const round = runRound(files, full);
    expect(Math.max(...round.merges.map((merge) => bytesOf(merge.candidates)))).toBeLessThanOrEqual(full.maxTaskBytes);
    expect(depthOf(round.files)).toBe(1);
    expect(round.bytes / bytesOf(files)).toBeLessThan(1.3);
  });

  test('always finishes, within the depth and the task limits, with nothing left for a second round', async () => {
    const anyFile = fc.record({
      low: fc.nat(1000),
      width: fc.oneof(fc.nat(30), fc.nat(1000)),
      bytes: fc.oneof(fc.integer({ min: KiB, max: MiB }), fc.integer({ min: MiB, max: FULL })),
      changedMs: fc.constantFrom(0, 9 * DAY_MS, 10 * DAY_MS),
      flaw: fc.constantFrom(undefined, undefined, undefined, 'unsorted' as const),
    });
    const limits = fc.record({ full: fc.boolean(), maxDepth: fc.constantFrom(1, 3, 8) });
    const check = fc.property(
      fc.array(anyFile, { minLength: 1, maxLength: 150, size: 'max' }),
      limits,
      (specs, own) => {
        const settings = { ...SETTINGS, ...own, nowMs: 10 * DAY_MS, maxTaskFiles: 40 };
        const files = specs.map(({ low, width, bytes, ...more }) => modelFile(low, low + width, bytes, more));
        const round = runRound(files, settings);
        expect(bytesOf(round.files) / bytesOf(files)).toBeCloseTo(1, 3);
        expect(depthOf(round.files)).toBeLessThanOrEqual(own.full ? 1 : own.maxDepth);
        for (const { candidates } of round.merges) {
          expect(bytesOf(candidates)).toBeLessThanOrEqual(settings.maxTaskBytes);
          expect(candidates.length).toBeLessThanOrEqual(settings.maxTaskFiles);
        }
      },
    );
    await fc.assert(check, { seed: 2, endOnFailure: true, numRuns: 200 });
  });
});

test.each([
  { commitBytes: 16 * KiB, lateApart: false },
  { commitBytes: MiB, lateApart: true },
])('30 days of $commitBytes-byte commits are rewritten at most 5 times, and closed days are one run', (stream) => {
  const result = simulateStream({ ...stream, days: 30, partitioned: true, backfill: false });
  expect(result.rewritesPerByte).toBeLessThanOrEqual(5);
  expect(result.depthAfterRound).toBeLessThanOrEqual(8);
  expect(result.closedDepth).toBe(1);
});
