// How much longer `varve --help` takes than a Node that does nothing. Usage: node bench/startup.ts
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { median } from './median.ts';

const RUNS = 15;
const ALLOWED_MS = 150;
const BIN = join(import.meta.dirname, '../bin/varve.js');

function timeOf(args: string[]): number {
  const startMs = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - startMs;
}

// In turns, so that a busy spell slows both.
const pairs = Array.from({ length: RUNS }, () => [timeOf(['-e', '']), timeOf([BIN, '--help'])]);
const [nodeMs, helpMs] = [0, 1].map((side) => Math.round(median(pairs.map((pair) => pair[side]))));
console.log(`node ${nodeMs} ms, varve --help ${helpMs} ms: ${helpMs - nodeMs} ms more, of ${ALLOWED_MS} allowed`);
process.exitCode = helpMs - nodeMs > ALLOWED_MS ? 1 : 0;
