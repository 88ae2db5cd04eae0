// npm run bench -- --help
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../core/errors.ts';
import { SECOND_MS } from '../core/units.ts';
import { installReaders } from '../scripts/services/install.ts';
import { startServices, type Services } from '../scripts/services/start.ts';
import { Bench, PEERS, type Peer } from './harness/bench.ts';
import { markdownTables } from './harness/markdown.ts';
import { choose, type Chosen } from './harness/choose.ts';
import type { Measure, Row } from './harness/suite.ts';
import { SUITES } from './suites/all.ts';

interface Flags {
  rows?: number;
  against?: Peer[];
  prepare?: boolean;
}

await new Command('npm run bench --')
  .description('Prints the tables of docs/performance.md. Inputs are kept for as long as `npm run services up` lasts.')
  .argument('[names...]', 'suites and cases, or one part of a case such as "clicks"; by default all')
  .option('--rows <count>', "in place of each case's own count, such as 1e6", parseRows)
  .option('--against <peers>', `some of ${PEERS.join(',')}, or none; by default all`, parsePeers)
  .option('--prepare', 'install the peers and make the inputs, but measure nothing; it leaves the services up')
  .addHelpText('after', describeSuites)
  .action(main)
  .parseAsync();

async function main(names: string[], flags: Flags, command: Command): Promise<void> {
  const { chosen, unknown } = choose(SUITES, names);
  if (unknown.length > 0) command.error(`No suite or case is named ${unknown.join(' or ')}. --help lists them.`);
  // Inputs last only as long as the services do.
  const openServices = (): Promise<Services> => installReaders().then(() => startServices({ keep: flags.prepare }));
  const bench = new Bench({ rows: flags.rows, peers: flags.against ?? PEERS, openServices });
  // Servers and contenders end with this process only if it exits in order.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  try {
    for (const suite of chosen) {
      const measures = await prepare(bench, suite);
      if (!flags.prepare) await report(suite, measures);
    }
  } finally {
    await bench.close();
  }
}

async function prepare(bench: Bench, { name, cases }: Chosen): Promise<Map<string, Measure>> {
  const measures = new Map<string, Measure>();
  for (const [caseName, prepareCase] of cases) {
    const measure = await attempt(`${name} ${caseName}`, () => prepareCase(bench));
    if (measure) measures.set(caseName, measure);
  }
  return measures;
}

async function report({ name, description }: Chosen, measures: Map<string, Measure>): Promise<void> {
  const startMs = performance.now();
  const rows: Row[] = [];
  for (const [caseName, measure] of measures) {
    const measured = (await attempt(`${name} ${caseName}`, measure)) ?? [];
    for (const row of measured) console.error(`${name} ${caseName}: ${Object.values(row).join(' | ')}`);
    rows.push(...measured);
  }
  console.error(`${name} took ${Math.round((performance.now() - startMs) / SECOND_MS)} s`);
  console.log(`## ${name}\n\n${description}\n\n${markdownTables(rows)}\n`);
}

/** One failed case must not cost the rest of a long run. */
async function attempt<T>(label: string, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    console.error(`${label} FAILED: ${messageOf(error)}`);
    process.exitCode = 1;
    return undefined;
  }
}

function describeSuites(): string {
  const describe = ([name, { description, cases }]: [string, (typeof SUITES)[string]]): string =>
    `\n${name}: ${description}\n  ${Object.keys(cases).join(' ')}`;
  return Object.entries(SUITES).map(describe).join('\n');
}

function parseRows(text: string): number {
  const rows = Number(text);
  if (!Number.isSafeInteger(rows) || rows < 1000) throw new InvalidArgumentError('Give a whole number from 1000 up.');
  return rows;
}

function parsePeers(text: string): Peer[] {
  const names = text === 'none' ? [] : text.split(',');
  const peers = PEERS.filter((peer) => names.includes(peer));
  if (peers.length < names.length) throw new InvalidArgumentError(`Give some of ${PEERS.join(',')}, or none.`);
  return peers;
}
