// Runs the real commands on an input and on one ten times its size. It fails if CPU time grows faster than that, or if
// a process passes its memory budget.
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { alignColumns } from '../cli/output/text.ts';
import { MiB } from '../core/units.ts';
import { MEMORY_BYTES, type Dimension, type Steps } from './scale/dimension.ts';
import { columns, kafkaPartitions, recordBytes } from './scale/records.ts';
import { tableFiles } from './scale/table-files.ts';
import { removeFolder } from './services/start.ts';

const DIMENSIONS: Record<string, Dimension> = {
  partitions: kafkaPartitions,
  columns,
  'record-bytes': recordBytes,
  files: tableFiles,
};
const FACTOR = 10;
const INTERRUPTED = 130;

await new Command()
  .addArgument(new Argument('[dimensions...]', 'all by default').choices(Object.keys(DIMENSIONS)))
  .action(async (names: string[]) => {
    // A broker ends with this process only if it exits in the ordinary way.
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(INTERRUPTED));
    for (const name of names.length > 0 ? names : Object.keys(DIMENSIONS)) await compare(name, DIMENSIONS[name]);
  })
  .parseAsync();

async function compare(name: string, { usual, measure }: Dimension): Promise<void> {
  const inFolder = async (size: number): Promise<Steps> => {
    const folder = await mkdtemp(join(tmpdir(), 'varve-scale-'));
    return measure(size, folder).finally(() => removeFolder(folder));
  };
  const small = await inFolder(usual);
  const large = await inFolder(usual * FACTOR);
  const rows = Object.keys(small).map((step) => {
    const both = [small[step], large[step]];
    const growth = large[step].cpuSeconds / small[step].cpuSeconds;
    const faults = [
      growth > FACTOR && 'TOO SLOW',
      both.some(({ peakBytes }) => peakBytes > MEMORY_BYTES) && 'TOO LARGE',
    ];
    if (faults.some(Boolean)) process.exitCode = 1;
    const cells = both.map(
      ({ cpuSeconds, peakBytes }) => `${cpuSeconds.toFixed(1)} s, ${Math.round(peakBytes / MiB)} MiB`,
    );
    return [step, ...cells, `${growth.toFixed(1)}x`, faults.filter(Boolean).join(', ')];
  });
  console.log(`${alignColumns([[name, String(usual), String(usual * FACTOR), 'CPU time', ''], ...rows]).join('\n')}\n`);
}
