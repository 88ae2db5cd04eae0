// npm run soak: a steady run at half of full speed, on a Kafka and a MinIO of its own. It reads /proc, so it needs Linux.
import { Command } from 'commander';
import { formatCount } from '../core/units.ts';
import type { Level } from './soak/levels.ts';
import { runSoak, type SoakOptions, type SoakReport } from './soak/run.ts';
import { MOST_MINUTES, numberUpTo, runTrial } from './trial/trial.ts';

const flags = new Command('npm run soak --')
  .option(
    '--minutes <N>',
    'how long records are fed; under 30, varve may still be warming up',
    numberUpTo(MOST_MINUTES),
    30,
  )
  .option('--threads <N>', "varve's threads", numberUpTo(64), 1)
  .option('--full-speed <N>', 'records a second, in place of measuring it', numberUpTo(1e9))
  .option('--speed-only', 'only measure full speed')
  .option('--keep', 'keep the logs, samples and data, as a run that fails does')
  .option('--json', 'print the report as JSON')
  .parse()
  .opts<SoakOptions & { keep?: boolean; json?: boolean }>();

await runTrial({ ...flags, run: (site) => runSoak(site, flags), describe });

function describe({ fullSpeed, steady, problems }: SoakReport): string[] {
  const speed = `Full speed on ${formatCount(flags.threads, 'thread')}: ${formatCount(fullSpeed, 'record')} a second`;
  if (!steady) return [speed];
  const { recordsPerSecond, rowCount, commitCount, mergeCount, levels } = steady;
  return [
    speed,
    `Fed ${formatCount(recordsPerSecond, 'record')} a second for ${formatCount(flags.minutes, 'minute')}`,
    [formatCount(rowCount, 'row'), formatCount(commitCount, 'commit'), formatCount(mergeCount, 'merge')].join(', '),
    tableRow('Median by third', ['first', 'middle', 'last', 'limit', 'peak']),
    ...levels.map(describeLevel),
    ...(problems.length === 0 ? ['All levelled off, and the table is exact'] : []),
  ];
}

function describeLevel({ name, unit, medians, limit, peak }: Level): string {
  const cells = [...medians, limit, peak].map((value) => value.toFixed(1));
  return tableRow(`${name}, ${unit}`, cells);
}

function tableRow(label: string, cells: string[]): string {
  return label.padEnd(22) + cells.map((cell) => cell.padStart(9)).join('');
}
