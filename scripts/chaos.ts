// npm run chaos: real replicas under real faults, on loopback servers of its own. The tables must come out exact.
import { Command } from 'commander';
import { sumOf } from '../core/sum.ts';
import { formatCount, MINUTE_MS } from '../core/units.ts';
import { type ChaosReport, runChaos } from './chaos/run.ts';
import { MOST_MINUTES, numberUpTo, runTrial } from './trial/trial.ts';

const FAULTS_PER_MINUTE = 8;
const MOST_FAULTS = 20_000;

const flags = new Command('npm run chaos --')
  .option('--minutes <N>', 'how long faults are injected', numberUpTo(MOST_MINUTES), 5)
  .option('--faults <N>', `the most to inject, by default ${FAULTS_PER_MINUTE} a minute`, numberUpTo(MOST_FAULTS))
  .option('--seed <N>', 'chooses faults and records, though timing differs from run to run', numberUpTo(2 ** 32), 1)
  .option('--keep', 'keep the logs and data, as a run that fails does')
  .option('--json', 'print the report as JSON')
  .parse()
  .opts<{ minutes: number; faults?: number; seed: number; keep?: boolean; json?: boolean }>();

const { minutes, seed, faults: count = minutes * FAULTS_PER_MINUTE } = flags;
await runTrial({ ...flags, run: (site) => runChaos(site, { seed, count, durationMs: minutes * MINUTE_MS }), describe });

function describe(report: ChaosReport): string[] {
  const { work, transactions, spark } = report;
  const rows = (counts: Record<string, number>): string[] =>
    Object.entries(counts).map(([name, number]) => `${number.toLocaleString('en-US').padStart(11)}  ${name}`);
  const faultCount = sumOf(Object.values(report.faults), Number);
  return [
    `${formatCount(faultCount, 'fault')} in ${formatCount(minutes, 'minute')}, seed ${seed}`,
    ...rows(report.faults),
    'How replicas ended',
    ...rows(report.exits),
    'Meanwhile',
    ...Object.entries(work).flatMap(([name, { commits, merges }]) =>
      rows({ [`commits by ${name}`]: commits, [`merges by ${name}`]: merges }),
    ),
    ...rows({
      'transactions committed': transactions.committed,
      'transactions aborted': transactions.aborted,
      'inserts by Spark': spark.inserts,
      'deletes by Spark': spark.deletes,
      'statements that failed in Spark': spark.failures,
    }),
    report.problems.length === 0 ? 'Both tables are exact' : 'Expected',
    ...rows({ rows: report.rowCount, rejects: report.rejectCount, "Spark's rows": report.sparkRowCount }),
  ];
}
