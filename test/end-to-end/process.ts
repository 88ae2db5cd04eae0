import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { Table } from '../../core/table/table.ts';
import { REPORT_USAGE, usageIn } from '../../scripts/scale/usage.ts';
import { folderWith } from '../support/files.ts';

const BIN = join(import.meta.dirname, '../../bin/varve.js');

export function pipelineFile(pipeline: object, folder = folderWith(), name = 'pipeline.yaml'): string {
  writeFileSync(join(folder, name), stringify({ limits: { threads: 2 }, ...pipeline }));
  return join(folder, name);
}

/** The real command, in a process of its own. `wrapper` is a command that runs the rest of its arguments. */
export function startVarve(args: string[], env = {}, wrapper: string[] = []) {
  const [command, ...rest] = [...wrapper, process.execPath, '--import', REPORT_USAGE, BIN, ...args, '--json'];
  const child = spawn(command, rest, { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]).then(
    ([[code], stdout, log]) => ({
      code,
      log,
      result: code === 0 ? JSON.parse(stdout) : undefined,
      error: code && stdout ? JSON.parse(stdout).error : undefined,
      ...usageIn(log),
    }),
  );
  return { child, ended };
}

export async function varve(args: string[], env = {}) {
  const ended = await startVarve(args, env).ended;
  if (ended.code !== 0) throw new Error(`varve ${args[0]} ended with ${ended.code}: ${ended.log}`);
  return ended;
}

export async function storedRowCount(location: string): Promise<number> {
  const table = await Table.find({ location }, { runtime: nodeRuntime() });
  return Number(table?.currentSnapshot?.summary['total-records'] ?? 0);
}
