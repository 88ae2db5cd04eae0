// Runs the seeded simulator that docs/guarantees.md describes.
import { Command, InvalidArgumentError, Option } from 'commander';
import { FAULTS, OPERATIONS } from '../test/simulation/seeded/counts.ts';
import { drawPlan } from '../test/simulation/seeded/plan.ts';
import { plant, PLANTED_BUGS } from '../test/simulation/seeded/planted.ts';
import { seededRandom } from '../test/support/random.ts';

const PROGRESS_EVERY = 250;

const command = new Command('npm run simulate --')
  .argument('[SEED...]', 'only these seeds')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 100)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--trace', 'print every write, fault and event')
  .option('--json', 'print the result as JSON')
  .option('--bail', 'stop at the first violation')
  .addOption(new Option('--plant <bug>', 'load the engine with this bug in it').choices(Object.keys(PLANTED_BUGS)))
  .parse();
const { seeds: count, from, trace, json, bail, plant: bug } = command.opts();
if (!command.args.every(isWholeNumber)) command.error('error: a seed is a whole number from 1 to 999999999');

// A bug must be planted before the engine is loaded.
const checkPlanted = bug && plant(bug);
const { simulate } = await import('../test/simulation/seeded/simulate.ts');
checkPlanted?.();
// Every fault and every abort would pay for a stack trace.
if (!trace) Error.stackTraceLimit = 0;

// An interrupted run still reports on the seeds that it has finished.
let isInterrupted = false;
process.once('SIGINT', () => (isInterrupted = true));

const totals: Record<string, number> = {};
const violations: { seed: number; message: string }[] = [];
const traceHashes = new Map<number, string>();
for (const seed of command.args.length > 0 ? command.args.map(Number) : seedsFrom(from).take(count)) {
  const { violation, counts, traceHash } = await simulate(seed, trace ? console.log : undefined);
  for (const [name, more] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + more;
  traceHashes.set(seed, traceHash);
  if (violation) {
    violations.push({ seed, message: violation.message });
    console.error(`seed ${seed}:`, trace ? violation : violation.message);
    console.error(`  replay: npm run simulate -- ${seed} --trace${bug ? ` --plant ${bug}` : ''}`);
  }
  if (isInterrupted || (violation && bail)) break;
  if (traceHashes.size % PROGRESS_EVERY === 0) console.error(progress());
}
console.log(json ? JSON.stringify({ violations, totals, traceHashes: Object.fromEntries(traceHashes) }) : report());
process.exitCode = violations.length > 0 || isInterrupted ? 1 : 0;

function* seedsFrom(first: number): Generator<number> {
  for (let seed = first; ; seed++) if (!bug || PLANTED_BUGS[bug].needs(drawPlan(seededRandom(seed)))) yield seed;
}

function progress(): string {
  const { user, system } = process.cpuUsage();
  const cpuSeconds = Math.round((user + system) / 1e6);
  return `${traceHashes.size} seeds, ${violations.length} with a violation, in ${cpuSeconds} CPU-seconds`;
}

function report(): string {
  const lineOf = (name: string): string => `${totals[name].toLocaleString('en-US').padStart(12)}  ${name}`;
  return ['Faults', ...FAULTS.map(lineOf), 'Operations', ...OPERATIONS.map(lineOf), progress()].join('\n');
}

function isWholeNumber(text: string): boolean {
  return /^[1-9]\d{0,8}$/.test(text);
}

function wholeNumber(text: string): number {
  if (isWholeNumber(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999999999.');
}
