import { execFileSync } from 'node:child_process';
import { range } from '../data/dataset.ts';
import type { Row, Suite } from '../harness/suite.ts';
import { VARVE_BIN } from '../harness/timed.ts';
import { median } from '../median.ts';

const RUNS = 15;

export const startup: Suite = {
  description: 'How much longer `varve --help` takes than a Node that does nothing.',
  cases: { help: async () => measure },
};

async function measure(): Promise<Row[]> {
  // In turns, so that a busy spell slows both.
  const pairs = range(RUNS).map(() => [timeOf(['-e', '']), timeOf([VARVE_BIN, '--help'])]);
  const [nodeMs, helpMs] = [0, 1].map((side) => Math.round(median(pairs.map((pair) => pair[side]))));
  return [{ 'Bare Node': `${nodeMs} ms`, '`varve --help`': `${helpMs} ms`, More: `${helpMs - nodeMs} ms` }];
}

function timeOf(args: string[]): number {
  const startMs = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - startMs;
}
