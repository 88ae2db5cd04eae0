import { partitionsOf } from '../../connectors/compaction/plan/partitions.ts';
import { planTasks } from '../../connectors/compaction/plan/planner.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { DAY_MS, formatBytes, KiB, MiB } from '../../core/units.ts';
import { layoutWith, listedFile, SETTINGS, simulateStream } from '../../test/compaction/planner-world.ts';
import type { Row, Suite } from '../harness/suite.ts';

const FILE_COUNT = 100_000;
const COMMIT_SIZES = [16 * KiB, MiB];

const scatter = (index: number): number => (index * 7919) % 100_003;
const SHAPES: Record<string, (index: number) => { low: number; high: number; sizeBytes: number; day?: number }> = {
  'small files, daily': (i) => ({ low: i, high: i + 4, sizeBytes: MiB, day: Math.floor(i / 5760) }),
  'small files, one partition': (i) => ({ low: i, high: i + 4, sizeBytes: MiB + scatter(i) }),
  'full files and a backfill': (i) =>
    i % 50 === 0 ? { low: 0, high: FILE_COUNT, sizeBytes: 256 * MiB } : { low: i, high: i + 1, sizeBytes: 256 * MiB },
  'random keys': (i) => ({ low: scatter(i), high: 1e9 - scatter(i + 1), sizeBytes: KiB * (1 + scatter(i)) }),
  'one file a partition': (i) => ({ low: i, high: i + 1, sizeBytes: MiB, day: i }),
};

export const planner: Suite = {
  description:
    'How often the policy rewrites a byte in 30 simulated days of one-minute commits from 4 writers, with 1% of rows ' +
    'up to 6 hours late and a round every 15 minutes. Then the time to plan 100,000 files.',
  cases: {
    rewrites: async () => async () => [true, false].flatMap((daily) => [simulate(daily, false), simulate(daily, true)]),
    planning: async () => async () => Object.keys(SHAPES).map(timePlanning),
  },
};

function simulate(partitioned: boolean, backfill: boolean): Row {
  const results = COMMIT_SIZES.map((commitBytes) =>
    simulateStream({ partitioned, backfill, commitBytes, days: 30, lateApart: true }),
  );
  const rewrites = results.map(({ rewritesPerByte }, index) => [
    `Commits of ${formatBytes(COMMIT_SIZES[index])}`,
    rewritesPerByte.toFixed(2),
  ]);
  return {
    Partitions: partitioned ? 'Daily' : 'None',
    'Weekly 2% backfill': backfill ? 'Yes' : 'No',
    ...Object.fromEntries(rewrites),
    'Depth after a round': Math.max(...results.map(({ depthAfterRound }) => depthAfterRound)),
    'Depth of closed days': Math.max(...results.map(({ closedDepth }) => closedDepth)),
  };
}

function timePlanning(shape: string): Row {
  const layout = layoutWith();
  const files = Array.from({ length: FILE_COUNT }, (_, index) => {
    const { low, high, sizeBytes, day = 0 } = SHAPES[shape](index);
    return listedFile(layout, [[BigInt(low), BigInt(high)]], { sizeBytes, partition: [day] });
  });
  const timeAt = (nowMs: number): string => {
    const startMs = performance.now();
    planTasks(partitionsOf(files, layout), tieredPolicy, { ...SETTINGS, nowMs });
    return `${Math.round(performance.now() - startMs)} ms`;
  };
  return { Files: shape, 'While rows come': timeAt(0), 'Once quiet': timeAt(DAY_MS) };
}
