import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RunSummary } from '../../core/pipeline/summary.ts';
import { jsonOf, range, schemaOf, type Dataset } from '../data/dataset.ts';
import { clicks } from '../data/headline.ts';
import type { Bench } from '../harness/bench.ts';
import { writtenFiles } from '../harness/files.ts';
import { signedPercent } from '../harness/markdown.ts';
import type { Measure, Suite } from '../harness/suite.ts';
import { timedVarve, writePipeline } from '../harness/timed.ts';
import { median } from '../median.ts';

const ROWS = 10e6;
const ROUNDS = 3;
const BAD_EVERY = 100;

/** A record that lacks its last byte is the costliest, because all the rest is decoded and then undone. */
const damagedClicks: Dataset = {
  ...clicks,
  name: 'damaged',
  json: `rtrim(${jsonOf(clicks)}, '}') || if(i % ${BAD_EVERY} = 1, '', '}')`,
};

const PROCESSORS = [
  // It drops only a few rows, so that the sink's work stays the same and every column must be copied.
  { type: 'filter', where: "user_id % 1000 <> 0 and event <> 'ping'" },
  { type: 'derive', columns: { gross: 'round(price * 1.2, 2)', is_error: 'status >= 400' } },
  { type: 'lookup', file: 'countries.csv', on: 'country' },
];

interface Variant {
  title: string;
  settings: object;
  rejectCount?: number;
}

export const pipeline: Suite = {
  description: `What inference, processors and bad records add to a run from files to a local table, as the median of ${ROUNDS}.`,
  cases: { variants: prepare },
};

async function prepare(bench: Bench): Promise<Measure> {
  const lake = await bench.lake();
  const rowCount = bench.rows(ROWS);
  const source = { paths: await writtenFiles(lake, { dataset: clicks, rowCount }) };
  const damaged = { paths: await writtenFiles(lake, { dataset: damagedClicks, rowCount }) };
  const variants: Variant[] = [
    { title: 'A declared schema', settings: { source } },
    // No sample can tell that a number is a time.
    { title: 'An inferred schema', settings: { source, schema: { ts: schemaOf(clicks).ts } } },
    { title: '`filter`, `derive` and `lookup`, which add three columns', settings: { source, processors: PROCESSORS } },
    {
      title: '1% bad records, written to the rejects table',
      settings: { source: damaged },
      rejectCount: Math.ceil((rowCount - 1) / BAD_EVERY),
    },
  ];
  return async () => {
    const samples = variants.map((): number[] => []);
    // The variants take turns, so that a busy moment on the machine does not fall on one alone.
    for (const _ of range(ROUNDS)) {
      for (const [index, variant] of variants.entries())
        samples[index].push(await cpuSeconds(bench, variant, rowCount));
    }
    const costs = samples.map(median);
    return variants.map(({ title }, index) => ({
      Pipeline: title,
      'CPU-seconds per million': ((costs[index] / rowCount) * 1e6).toFixed(2),
      'Against the first': index === 0 ? '' : signedPercent(costs[index] / costs[0] - 1),
    }));
  };
}

function cpuSeconds(bench: Bench, { title, settings, rejectCount = 0 }: Variant, recordCount: number): Promise<number> {
  return bench.inFolder(async (folder) => {
    writeFileSync(join(folder, 'countries.csv'), 'country,region\nKR,Asia\nJP,Asia\nDE,Europe\nUS,America\n');
    const sink = { table: 'lake/clicks', partition_by: ['day(ts)'], sort_by: ['ts'] };
    const file = writePipeline(folder, { name: 'bench', schema: schemaOf(clicks), sink, ...settings });
    const timing = await timedVarve(['run', file, '--json'], { folder, env: (await bench.lake()).env });
    const summary: RunSummary = JSON.parse(readFileSync(timing.outputFile, 'utf8'));
    if (summary.rejectCount !== rejectCount || summary.rowCount + summary.filteredCount + rejectCount !== recordCount) {
      throw new Error(`${title}: ${JSON.stringify(summary)}`);
    }
    return timing.cpuSeconds;
  });
}
