import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MiB } from '../../core/units.ts';
import { PYTHON } from '../../scripts/services/install.ts';
import { PYTHON_FOLDER } from './lake.ts';

export const VARVE_BIN: string = join(import.meta.dirname, '../../bin/varve.js');
const POLL_MS = 250;

export interface Place {
  folder: string;
  env: NodeJS.ProcessEnv;
  /** Sends SIGTERM. */
  signal?: AbortSignal;
}

export interface Timing {
  seconds: number;
  cpuSeconds: number;
  peakMiB: number;
  /** The file that holds its standard output. */
  outputFile: string;
}

/**
 * Times a process from launch until it exits, or is killed because `isDone`. CPU time and peak resident memory are the
 * kernel's own counts.
 */
export async function timed(
  command: readonly string[],
  { folder, env, signal }: Place,
  isDone?: () => Promise<boolean>,
): Promise<Timing> {
  const [outputFile, logFile, usageFile] = ['output', 'log', 'usage'].map((name) => join(folder, `timed.${name}`));
  const files = [outputFile, logFile].map((file) => openSync(file, 'w'));
  const args = ['-I', '-S', join(PYTHON_FOLDER, 'usage.py'), usageFile, ...command];
  const child = spawn(PYTHON, args, { cwd: folder, env, stdio: ['ignore', ...files] });
  files.forEach(closeSync);
  const stop = (): void => void child.kill();
  process.once('exit', stop);
  signal?.addEventListener('abort', stop);
  const exited = once(child, 'exit').finally(() => process.off('exit', stop));
  if (isDone) await killWhen(child, isDone);
  const [code] = await exited;
  if (code !== 0) {
    const ending = [logFile, outputFile].map((file) => readFileSync(file).subarray(-3000)).join('');
    throw new Error(`${command.join(' ')} ended with ${code}:\n${ending}`);
  }
  const { seconds, cpuSeconds, peakBytes } = JSON.parse(readFileSync(usageFile, 'utf8'));
  return { seconds, cpuSeconds, peakMiB: Math.round(peakBytes / MiB), outputFile };
}

async function killWhen(child: ChildProcess, isDone: () => Promise<boolean>): Promise<void> {
  try {
    while (child.exitCode === null && child.signalCode === null && !(await isDone())) await sleep(POLL_MS);
  } finally {
    child.kill('SIGUSR1');
  }
}

export function timedVarve(args: readonly string[], place: Place): Promise<Timing> {
  return timed([process.execPath, VARVE_BIN, ...args], place);
}

/** Runs a file of bench/programs. */
export function timedProgram(name: string, args: readonly string[], place: Place): Promise<Timing> {
  return timed([process.execPath, join(import.meta.dirname, '../programs', name), ...args], place);
}

/** Has `varve run` serve the pipeline while `work` lasts. */
export async function whileServing<T>(pipeline: object, place: Place, work: () => Promise<T>): Promise<T> {
  const stopping = new AbortController();
  const args = ['run', writePipeline(place.folder, pipeline)];
  const serving = timedVarve(args, { ...place, signal: stopping.signal });
  const [served, worked] = await Promise.allSettled([serving, work().finally(() => stopping.abort())]);
  if (served.status === 'rejected') throw served.reason;
  if (worked.status === 'rejected') throw worked.reason;
  return worked.value;
}

/** Returns the file's path. JSON is YAML too. */
export function writePipeline(folder: string, pipeline: object): string {
  const file = join(folder, 'pipeline.yaml');
  writeFileSync(file, JSON.stringify(pipeline));
  return file;
}
