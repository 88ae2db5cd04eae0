import { withService } from '../harness/service.ts';
import { casesOf, type Suite } from '../harness/suite.ts';

const SECONDS = 20;

const LOADS: Record<string, { rate: number; latencyMs?: number }> = {
  light: { rate: 1000 },
  heavy: { rate: 100_000 },
  distant: { rate: 1000, latencyMs: 50 },
};

interface Delays {
  recordCount: number;
  commitCount: number;
  median: number;
  p99: number;
}

export const latency: Suite = {
  description: `Time from produce until a reader sees the row, at \`commit_every: 1s\`, over ${SECONDS} s.`,
  cases: casesOf(LOADS, async (bench, { rate, latencyMs }) => async () => {
    const lake = await bench.lake();
    const delays = await withService(bench, { proxy: latencyMs ? { latencyMs } : undefined }, ({ stream, location }) =>
      lake.call<Delays>('live.delays', { ...stream, location, rate, seconds: SECONDS }),
    );
    return [
      {
        'Records a second': rate,
        'Latency added to the store': `${latencyMs ?? 0} ms`,
        Records: delays.recordCount,
        Commits: delays.commitCount,
        Median: `${delays.median.toFixed(2)} s`,
        p99: `${delays.p99.toFixed(2)} s`,
      },
    ];
  }),
};
