// What the compaction policy costs over 30 simulated days, and how fast it plans: node bench/planner.ts
import { partitionsOf } from '../connectors/compaction/plan/partitions.ts';
import { planTasks } from '../connectors/compaction/plan/planner.ts';
import { tieredPolicy } from '../connectors/compaction/plan/tiered-policy.ts';
import { DAY_MS, formatBytes, KiB, MiB } from '../core/units.ts';
import { layoutWith, listedFile, SETTINGS, simulateStream } from '../test/compaction/planner-world.ts';

const FILE_COUNT = 100_000;

const streams = [true, false].flatMap((partitioned) =>
  [false, true].flatMap((backfill) => [16 * KiB, MiB].map((commitBytes) => ({ partitioned, backfill, commitBytes }))),
);
console.log('30 days, 4 writers, a commit a minute, 1% of rows up to 6 hours late, a round every 15 minutes');
console.table(
  streams.map(({ partitioned, backfill, commitBytes }) => {
    const result = simulateStream({ partitioned, backfill, commitBytes, days: 30, lateApart: true });
    return {
      partitions: partitioned ? 'daily' : 'none',
      'weekly 2% backfill': backfill,
      commit: formatBytes(commitBytes),
      'rewrites a byte': Number(result.rewritesPerByte.toFixed(2)),
      'depth after a round': result.depthAfterRound,
      'depth of closed days': result.closedDepth,
      files: result.fileCount,
    };
  }),
);

const layout = layoutWith();
const scatter = (index: number): number => (index * 7919) % 100_003;
const shapes: Record<string, (index: number) => { low: number; high: number; sizeBytes: number; day?: number }> = {
  'small files, daily': (i) => ({ low: i, high: i + 4, sizeBytes: MiB, day: Math.floor(i / 5760) }),
  'small files, one partition': (i) => ({ low: i, high: i + 4, sizeBytes: MiB + scatter(i) }),
  'full files and a backfill': (i) =>
    i % 50 === 0 ? { low: 0, high: FILE_COUNT, sizeBytes: 256 * MiB } : { low: i, high: i + 1, sizeBytes: 256 * MiB },
  'random keys': (i) => ({ low: scatter(i), high: 1e9 - scatter(i + 1), sizeBytes: KiB * (1 + scatter(i)) }),
  'one file a partition': (i) => ({ low: i, high: i + 1, sizeBytes: MiB, day: i }),
};
console.log(`Planning ${FILE_COUNT.toLocaleString('en-US')} files, from their manifest entries`);
console.table(
  Object.entries(shapes).flatMap(([shape, fileAt]) => {
    const files = Array.from({ length: FILE_COUNT }, (_, index) => {
      const { low, high, sizeBytes, day = 0 } = fileAt(index);
      return listedFile(layout, [[BigInt(low), BigInt(high)]], { sizeBytes, partition: [day] });
    });
    return [0, DAY_MS].map((nowMs) => {
      const startMs = performance.now();
      const tasks = planTasks(partitionsOf(files, layout), tieredPolicy, { ...SETTINGS, nowMs });
      return { shape, quiet: nowMs > 0, tasks: tasks.length, ms: Math.round(performance.now() - startMs) };
    });
  }),
);
