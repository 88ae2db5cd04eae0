import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { MiB } from '../../core/units.ts';
import { REPORT_USAGE, usageIn, type Usage } from './usage.ts';

/** One way in which an input can grow. The work must grow in step with `size`. */
export interface Dimension {
  usual: number;
  /** Makes the input in the folder, runs commands on it and checks their results. */
  measure(size: number, folder: string): Promise<Steps>;
}

export type Steps = Record<string, Usage>;

/** The default for two threads. */
export const MEMORY_BYTES = 640 * MiB;

const BIN = join(import.meta.dirname, '../../bin/varve.js');

export async function writePipeline(folder: string, pipeline: object): Promise<string> {
  const file = join(folder, 'pipeline.yaml');
  await writeFile(file, stringify({ name: 'scale', limits: { threads: 2, memory: MEMORY_BYTES }, ...pipeline }));
  return file;
}

/** The real command, in a process of its own. */
export async function varve<Result = unknown>(...args: string[]): Promise<Usage & { result: Result }> {
  const command = ['--import', REPORT_USAGE, BIN, ...args, '--json'];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { maxBuffer: 256 * MiB });
  return { ...usageIn(stderr), result: JSON.parse(stdout) };
}
