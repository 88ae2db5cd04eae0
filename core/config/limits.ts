import { availableParallelism, tmpdir, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';
import { leastMemoryBytes } from '../pipeline/memory.ts';
import type { Limits } from '../pipeline/pipeline.ts';
import { formatBytes, MiB } from '../units.ts';
import { byteSizeBetween } from './options.ts';

const MOST_DEFAULT_THREADS = 8;
const DEFAULT_BYTES_PER_THREAD = 320 * MiB;
/** With less than this for each, more threads only make smaller files. */
const LEAST_BYTES_PER_THREAD = 160 * MiB;
/** The rest is for the kernel's buffers, and for garbage that is not yet collected. */
const SHARE_OF_MACHINE = 0.8;
const MOST_BYTES = 2 ** 50;

export const limitsOptions = z.strictObject({
  threads: z.int().min(1).max(256).optional().describe('Defaults to the cores available, at most 8.'),
  memory: byteSizeBetween(leastMemoryBytes(1), MOST_BYTES)
    .optional()
    .describe("For the whole process. Defaults to 320 MiB a thread, kept inside the container's limit."),
  spill_dir: z.string().min(1).optional().describe('Where large sorts spill. Defaults to the temporary folder.'),
  spill_size: byteSizeBetween(MiB, MOST_BYTES).prefault('16GiB').describe('The most that may be spilled at once.'),
});

/** What this process may use: the container's share where there is one. */
export interface Machine {
  cores: number;
  memoryBytes: number;
  tempFolder: string;
}

export function thisMachine(): Machine {
  const memoryBytes = Math.min(process.constrainedMemory() || Infinity, totalmem());
  return { cores: availableParallelism(), memoryBytes, tempFolder: tmpdir() };
}

export function resolveLimits(options: z.output<typeof limitsOptions>, machine: Machine, folder: string): Limits {
  const usableBytes = options.memory ?? Math.floor(machine.memoryBytes * SHARE_OF_MACHINE);
  const affordable = Math.max(Math.floor((usableBytes - leastMemoryBytes(0)) / LEAST_BYTES_PER_THREAD), 1);
  const threads = options.threads ?? Math.min(machine.cores, MOST_DEFAULT_THREADS, affordable);
  return {
    threads,
    memoryBytes: options.memory ?? Math.min(threads * DEFAULT_BYTES_PER_THREAD, usableBytes),
    spillFolder: resolve(folder, options.spill_dir ?? machine.tempFolder),
    spillBytes: options.spill_size,
  };
}

/** A budget that the machine cannot honour ends in a kill with no message, so it is refused at the start. */
export function memoryProblem(limits: Limits, machine: Machine): [cause: string, fix: string] | undefined {
  const leastBytes = leastMemoryBytes(limits.threads);
  if (limits.threads > 1 && limits.memoryBytes < leastBytes) {
    return [
      `${limits.threads} threads need ${formatBytes(leastBytes)} of memory`,
      'give more memory, or fewer threads',
    ];
  }
  if (limits.memoryBytes <= machine.memoryBytes) return undefined;
  const cause = `limits.memory is more than the ${formatBytes(machine.memoryBytes)} that this process may use`;
  return [cause, 'lower it, or leave it out'];
}
