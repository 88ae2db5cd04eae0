import { type ChildProcessWithoutNullStreams, spawn, type SpawnOptionsWithoutStdio } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import { PYTHON, SERVICES_HOME } from '../services/install.ts';

const ROOT = join(import.meta.dirname, '../..');

export interface Ending<Result> {
  code: number | null;
  /** The last line of standard output, which is JSON. */
  result: Result | undefined;
}

export interface Program<Result> {
  child: ChildProcessWithoutNullStreams;
  ended: Promise<Ending<Result>>;
}

export type VarveResult = { error?: { kind: string; message: string } };

/** `varve run`, with its log added to `logFile`. */
export function startVarve(
  pipelineFile: string,
  logFile: string,
  onEvent: (event: PipelineEvent) => void,
  flags: string[] = [],
): Program<VarveResult> {
  const args = [join(ROOT, 'bin/varve.js'), 'run', pipelineFile, '--json', ...flags];
  const program = start<VarveResult>(process.execPath, args, logFile);
  createInterface(program.child.stderr).on('line', (line) => {
    if (!line.startsWith('{') || !line.endsWith('}')) return;
    const { event, ...fields } = JSON.parse(line);
    if (event) onEvent({ ...fields, type: event });
  });
  return program;
}

export interface PythonProgram<Result> {
  /** Resolves at its first line of output. */
  ready: Promise<unknown>;
  /** Closes its standard input, which asks it to end. */
  finish(): Promise<Result>;
}

/** Runs a file under scripts/, which can import the tests' `readers` and gets `input` as JSON in its one argument. */
export function startPython<Result>(script: string, input: unknown, folder: string): PythonProgram<Result> {
  const logFile = join(folder, `${script.replace('/', '-')}.log`);
  const modules = `${join(ROOT, 'test/python')}:${import.meta.dirname}`;
  const env = { ...process.env, SERVICES_HOME, TZ: 'UTC', PYTHONPATH: modules };
  const args = ['-B', '-u', join(ROOT, 'scripts', script), JSON.stringify(input)];
  const { child, ended } = start<Result>(PYTHON, args, logFile, { cwd: folder, env });
  const result = ended.then(({ code, result }) => {
    if (code !== 0) throw new Error(`${script} failed: see ${logFile}`);
    return result!;
  });
  return {
    ready: Promise.race([once(child.stdout, 'data'), result]),
    async finish() {
      child.stdin.end();
      return (await Promise.all([result, this.ready]))[0];
    },
  };
}

function start<Result>(
  command: string,
  args: string[],
  logFile: string,
  options?: SpawnOptionsWithoutStdio,
): Program<Result> {
  const child = spawn(command, args, options);
  const kill = (): boolean => child.kill('SIGKILL');
  process.setMaxListeners(0).once('exit', kill);
  child.stderr.pipe(createWriteStream(logFile, { flags: 'a' }));
  let lastLine = '';
  createInterface(child.stdout).on('line', (line) => (lastLine = line));
  const ended = once(child, 'close').then(([code]) => {
    process.off('exit', kill);
    return { code, result: lastLine.endsWith('}') ? JSON.parse(lastLine) : undefined };
  });
  return { child, ended };
}
