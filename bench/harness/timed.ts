import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MiB, MINUTE_MS } from '../../core/units.ts';
import { PYTHON } from '../../scripts/services/install.ts';
import { PYTHON_FOLDER } from './lake.ts';

export const VARVE_BIN: string = join(import.meta.dirname, '../../bin/varve.js');
const TIME_LIMIT_MS = 5 * MINUTE_MS;

export interface Place {
  folder: string;
  env: NodeJS.ProcessEnv;
}

export interface Timing {
  seconds: number;
  cpuSeconds: number;
  peakMiB: number;
  /** The file that holds its standard output. */
  outputFile: string;
}

/** Times a process from launch to exit. CPU time and peak resident memory are the kernel's own counts. */
export async function timed(command: readonly string[], { folder, env }: Place): Promise<Timing> {
  const [outputFile, logFile, usageFile] = ['output', 'log', 'usage'].map((name) => join(folder, `timed.${name}`));
  const files = [outputFile, logFile].map((file) => openSync(file, 'w'));
  const args = ['-I', '-S', join(PYTHON_FOLDER, 'usage.py'), usageFile, ...command];
  const child = spawn(PYTHON, args, { cwd: folder, env, stdio: ['ignore', ...files], timeout: TIME_LIMIT_MS });
  files.forEach(closeSync);
  const stop = (): void => void child.kill();
  process.once('exit', stop);
  const [code] = await once(child, 'exit').finally(() => process.off('exit', stop));
  if (code !== 0) {
    const ending = [logFile, outputFile].map((file) => readFileSync(file).subarray(-3000)).join('');
    throw new Error(`${command.join(' ')} ${child.killed ? 'ran out of time' : `ended with ${code}`}:\n${ending}`);
  }
  const { seconds, cpuSeconds, peakBytes } = JSON.parse(readFileSync(usageFile, 'utf8'));
  return { seconds, cpuSeconds, peakMiB: Math.round(peakBytes / MiB), outputFile };
}

export function timedVarve(args: readonly string[], place: Place): Promise<Timing> {
  return timed([process.execPath, VARVE_BIN, ...args], place);
}

/** Returns the file's path. JSON is YAML too. */
export function writePipeline(folder: string, pipeline: object): string {
  const file = join(folder, 'pipeline.yaml');
  writeFileSync(file, JSON.stringify(pipeline));
  return file;
}
