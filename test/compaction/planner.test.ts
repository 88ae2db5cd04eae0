import { describe, expect, test } from 'vitest';
import { compactionOptions, nextRoundMs } from '../../connectors/compaction/options.ts';
import { evenCuts, mayTouch, rangesBetween } from '../../connectors/compaction/plan/key-ranges.ts';
import { partitionsOf } from '../../connectors/compaction/plan/partitions.ts';
import { planTasks, previewRound, shapeOf } from '../../connectors/compaction/plan/planner.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { ascending, layoutWith, listedFile, SETTINGS } from './planner-world.ts';

const full = { ...SETTINGS, full: true };
const field = (name, id, kind) => ({ name, id, type: { kind }, required: false });
const byTime = layoutWith();
const byText = layoutWith([field('url', 1, 'string')]);
const depth = (layout, files) => shapeOf(partitionsOf(files, layout)).depth;
const depthOfBounds = (layout, ...bounds) =>
  depth(
    layout,
    bounds.map((own) => listedFile(layout, own)),
  );
const plan = (layout, files, policy = tieredPolicy) => planTasks(partitionsOf(files, layout), policy, full);

describe('depth from manifests', () => {
  const cutOff = (run, file = {}) => listedFile(byText, [['https://example.', 'https://example/']], file, { run });

  test("one merge's outputs are one run though their cut-off bounds seem to overlap", () => {
    expect(depth(byText, [cutOff('a'), cutOff('a'), cutOff('a')])).toBe(1);
    expect(plan(byText, [cutOff('a'), cutOff('a'), cutOff('a')])).toEqual([]);
    expect(plan(byText, [cutOff('a'), cutOff('a'), cutOff('b')]).map((task) => task.files.length)).toEqual([3]);
  });

  test('a run written under an earlier sort order is no run', () => {
    expect(depth(byText, [cutOff('a', { sortOrderId: 0 }), cutOff('a', { sortOrderId: 0 })])).toBe(2);
  });

  test('the second key counts where the first is constant', () => {
    const layout = layoutWith([field('region', 1, 'string'), field('n', 2, 'int')], [ascending(1), ascending(2)]);
    const eu = (low, high) => [
      ['eu', 'eu'],
      [low, high],
    ];
    expect(depthOfBounds(layout, eu(0, 10), eu(5, 20))).toBe(2);
    expect(
      depthOfBounds(layout, eu(0, 10), eu(10, 20), [
        ['eu', 'us'],
        [0, 99],
      ]),
    ).toBe(1);
  });

  test('keys follow their direction and transform', () => {
    const descending = layoutWith(undefined, [{ ...ascending(1), descending: true }]);
    const daily = layoutWith(undefined, [{ ...ascending(1), transform: { kind: 'day' } }]);
    const bucketed = layoutWith(undefined, [{ ...ascending(1), transform: { kind: 'bucket', count: 4 } }]);
    expect(depthOfBounds(descending, [[0n, 9n]], [[5n, 20n]], [[20n, 30n]])).toBe(2);
    expect(depthOfBounds(daily, [[0n, 9n]], [[5n, 20n]])).toBe(1);
    expect(depthOfBounds(bucketed, [[0n, 9n]], [[10n, 20n]])).toBe(2);
  });

  test('a file without bounds overlaps everything, and one of only nulls overlaps nothing', () => {
    expect(depthOfBounds(byTime, [[0n, 9n]], [{}])).toBe(2);
    expect(depthOfBounds(byTime, [[0n, 9n]], [{ nullCount: 1000 }])).toBe(1);
  });
});

describe('planning', () => {
  const wide = (file = {}, more = {}) => listedFile(byTime, [[0n, 999n]], file, more);

  test('never mixes partitions, and takes the deepest first', () => {
    const files = [1, 1, 2, 2, 2, 3].map((day) => wide({ partition: [day] }));
    expect(plan(byTime, files).map((task) => task.files.map(({ file }) => file.partition[0]))).toEqual([
      [2, 2, 2],
      [1, 1],
    ]);
  });

  test('takes lone files of an old spec or with deletes', () => {
    const deletes = [{ ...wide().file, content: 'positionDeletes', rowCount: 1 }];
    expect(plan(byTime, [wide()])).toEqual([]);
    expect(plan(byTime, [wide({ specId: 7 }), wide({}, { deletes })])).toHaveLength(2);
  });

  test('a preview counts the passes that follow the cutting of a wide file', () => {
    const narrow = Array.from({ length: 100 }, (_, at) => listedFile(byTime, [[BigInt(at * 10), BigInt(at * 10 + 9)]]));
    const partitions = partitionsOf([...narrow, wide()], byTime);
    const [cutting, ...others] = planTasks(partitions, tieredPolicy, full);
    expect(others).toEqual([]);
    expect(cutting.cuts.slice(0, 2)).toEqual([70n, 150n]);
    const { tasks, after } = previewRound(partitions, tieredPolicy, full);
    expect(tasks.reduce((sum, task) => sum + task.sizeBytes, 0) / SETTINGS.fileBytes).toBeCloseTo(102);
    expect(after.depth).toBe(1);
  });

  test.each([
    ['names a file twice', (all) => [{ candidates: all }, { candidates: all }]],
    ['invents a file', (all) => [{ candidates: [{ ...all[0] }] }]],
    ['returns nothing', () => undefined],
    ['is async', async () => []],
  ])('refuses a policy that %s', (_, policy) => {
    expect(() => plan(byTime, [wide()], policy)).toThrow(/policy must return a list of merges/);
  });
});

describe('splitting a merge by key', () => {
  const block = (lower, upper, sizeBytes = 100) => ({ bounds: { lower, upper, blanks: 'none' as const }, sizeBytes });

  test('parts the bytes evenly, at the start of a block where one is near', () => {
    expect(evenCuts([block(0n, 1000n), block(0n, 1000n)], 4)).toEqual([250n, 500n, 750n]);
    expect(evenCuts([block(0, 10), block(11, 20), block(21, 30), block(31, 9000), block(0, 30, 5)], 2)).toEqual([21]);
    expect(evenCuts([block('a', 'c'), block('d', 'f'), block('g', 'm'), block('n', 'z')], 2)).toEqual(['g']);
    expect(evenCuts([block(5, 5), block(5, 5)], 2)).toEqual([]);
  });

  test('a descending key gives ranges from high to low, and a file goes only to those it may touch', () => {
    const key = { ...ascending(1), descending: true };
    const ranges = rangesBetween([10n, 20n, 10n], key);
    expect(ranges).toEqual([{ to: 20n }, { from: 20n, to: 10n }, { from: 10n }]);
    expect(ranges.map((range) => mayTouch(block(11n, 20n).bounds, range, key))).toEqual([false, true, false]);
    expect(ranges.every((range) => mayTouch({ lower: 11n, upper: 20n, blanks: 'some' }, range, key))).toBe(true);
  });
});

describe('the schedule', () => {
  test('is in UTC', () => {
    expect(nextRoundMs('0 3 * * *', Date.parse('2026-03-29T00:00:00Z'))).toBe(Date.parse('2026-03-29T03:00:00Z'));
  });

  test.each(['off', 'OFF', false])('%s turns it off', (schedule) => {
    expect(compactionOptions.parse({ schedule }).schedule).toBe('off');
  });

  test.each(['15m', '* * *', '0 0 31 2 *', ''])('"%s" is refused, with a fix', (schedule) => {
    expect(compactionOptions.safeParse({ schedule }).error?.issues).toMatchObject([
      { params: { fix: expect.stringContaining('five cron fields') } },
    ]);
  });
});
