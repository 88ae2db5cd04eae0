import { cpSync, globSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { relationOf, schemaOf, type Dataset } from '../data/dataset.ts';
import type { Bench } from './bench.ts';
import { fingerprintOf, warmFiles, writtenFiles, type FilesSpec } from './files.ts';
import { timedProgram, timedVarve, writePipeline, type Place, type Timing } from './timed.ts';

/** A command that runs beside `pipeline.yaml`, which takes the input's files to the table `lake/main`. */
export interface Step {
  /** varve's arguments or, after `library`, those of bench/programs/library.ts. `INPUT` is the input's folder. */
  command: string[];
  /** Over the usual pipeline, and over its sink. */
  pipeline?: object;
  sink?: object;
  /** Only these of the input's files. */
  pattern?: string;
}

export interface Feature extends Step {
  title: string;
  /** With the row count of the large case. */
  input: FilesSpec;
  /** Steps that are not timed. What they leave is kept, and features that begin alike share it. */
  before?: Step[];
  /** What the command must leave. */
  stored?: Stored[];
  /** Checks what it printed. */
  printed?(outputFile: string, rowCount: number): boolean;
}

export interface Stored {
  /** Patterns for tables, or for Parquet files, in `lake`. By default the main table. */
  pattern?: string;
  /** SQL for the rows that they hold between them, from those of the input. By default all. */
  rows?(input: string, rowCount: number): string;
  /** They form one run in this order. */
  sortBy?: string[];
}

interface Input {
  dataset: Dataset;
  files: string;
  format: string;
}

/** Returns the step that times the feature, and checks its result. */
export async function prepareFeature(bench: Bench, feature: Feature, rowCount: number): Promise<() => Promise<Timing>> {
  const lake = await bench.lake();
  const { before = [], stored = [], printed } = feature;
  const { dataset, extension = 'jsonl' } = feature.input;
  const files = await writtenFiles(lake, { ...feature.input, rowCount });
  const input = { dataset, files, format: extension.startsWith('jsonl') ? 'json' : extension };
  const checks: (Stored & { expected: string })[] = [];
  for (const check of stored) {
    const all = relationOf(dataset, rowCount);
    checks.push({ ...check, expected: await fingerprintOf(lake, check.rows ? `(${check.rows(all, rowCount)})` : all) });
  }
  // A table names its files by their full paths, so a copy works only where the original was.
  const home = await lake.keep(`steps-${dataset.name}-${rowCount}`, [files, before], async (kept) => {
    const folder = join(kept, 'work');
    mkdirSync(folder);
    for (const step of before) await runStep(step, input, { folder, env: lake.env });
    renameSync(folder, join(kept, 'saved'));
    return kept;
  });

  return async () => {
    const folder = join(home, 'work');
    rmSync(folder, { recursive: true, force: true });
    cpSync(join(home, 'saved'), folder, { recursive: true, preserveTimestamps: true });
    warmFiles(join(files, '*'));
    try {
      const timing = await runStep(feature, input, { folder, env: lake.env });
      if (printed && !printed(timing.outputFile, rowCount)) throw new Error('it printed a wrong result');
      for (const { pattern = 'main', expected, sortBy } of checks) {
        const found = globSync(join(folder, 'lake', pattern));
        if (pattern.endsWith('.parquet')) await lake.call('rows.check', { paths: found, expected });
        else await lake.call('tables.check', { tables: found, expected, sort_by: sortBy });
      }
      return timing;
    } finally {
      rmSync(folder, { recursive: true });
    }
  };
}

function runStep({ command, pipeline, sink, pattern = '*' }: Step, input: Input, place: Place): Promise<Timing> {
  writePipeline(place.folder, {
    name: 'bench',
    source: { type: 'file', paths: join(input.files, pattern) },
    format: input.format,
    schema: schemaOf(input.dataset),
    sink: { table: 'lake/main', sort_by: ['ts'], ...sink },
    limits: { threads: 2 },
    ...pipeline,
  });
  const args = command.map((word) => (word === 'INPUT' ? input.files : word));
  return args[0] === 'library' ? timedProgram('library.ts', args.slice(1), place) : timedVarve(args, place);
}
