// What inference, processors and bad records add to a whole run, from files to a table: node bench/pipeline.ts [ROUNDS]
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatType } from '../core/columns/types.ts';
import { HOUR_MS } from '../core/units.ts';
import { DATASETS } from './data/datasets.ts';
import { median } from './median.ts';

const FILES = 50;
const RECORDS_PER_FILE = 200_000;
const ROWS = FILES * RECORDS_PER_FILE;
const BAD_EVERY = 100;
const ROUNDS = Number(process.argv[2] ?? 3);
const BIN = join(import.meta.dirname, '../bin/varve.js');
const REPORT_CPU = `data:text/javascript,process.on("exit",()=>console.log(JSON.stringify(process.cpuUsage())))`;

const { fields, record } = DATASETS.clicks;
const declared = Object.fromEntries(fields.map(({ name, type }) => [name, formatType(type)]));
const CASES: Record<string, { settings: object; rowCount?: number }> = {
  declared: { settings: {}, rowCount: ROWS },
  // No sample can tell that a number is a time.
  inferred: { settings: { schema: { ts: declared.ts } }, rowCount: ROWS },
  'filter, derive, lookup': {
    settings: {
      processors: [
        // It drops only a few rows, so that the sink's work stays the same and every column must be copied.
        { type: 'filter', where: "user_id % 1000 <> 0 and event <> 'ping'" },
        { type: 'derive', columns: { gross: 'round(price * 1.2, 2)', is_error: 'status >= 400' } },
        { type: 'lookup', file: 'countries.csv', on: 'country' },
      ],
    },
  },
  '1% bad records': { settings: { source: { paths: 'bad/*' } }, rowCount: ROWS - ROWS / BAD_EVERY },
};

const folder = mkdtempSync(join(tmpdir(), 'varve-bench-'));
try {
  writeInputs();
  const names = Object.keys(CASES);
  cpuSeconds('filter, derive, lookup');
  // The cases take turns, so that a busy moment on the machine does not fall on one alone.
  const rounds = Array.from({ length: ROUNDS }, () => names.map(cpuSeconds));
  const costs = names.map((_, index) => median(rounds.map((round) => round[index])));
  const rows = names.map((name, index) => ({
    case: name,
    'CPU-seconds per million': Number(((costs[index] / ROWS) * 1e6).toFixed(2)),
    'against declared': `${((costs[index] / costs[0] - 1) * 100).toFixed(1)}%`,
  }));
  console.table(rows);
} finally {
  rmSync(folder, { recursive: true });
}

function writeInputs(): void {
  const records = Array.from({ length: RECORDS_PER_FILE }, (_, index) => {
    const { ts, ...others } = record(index);
    return { ts: ts as number, tail: JSON.stringify(others).slice(1) };
  });
  for (const name of ['good', 'bad']) mkdirSync(join(folder, name));
  for (let file = 0; file < FILES; file++) {
    // Each file has its own hour, or sorting would put copies side by side and spare the codec its work.
    const good = records.map(({ ts, tail }) => `{"ts":${ts + file * HOUR_MS},${tail}`);
    const bad = good.map((line, index) => (index % BAD_EVERY === 1 ? line.slice(0, -1) : line));
    for (const [name, lines] of Object.entries({ good, bad }))
      writeFileSync(join(folder, name, `${file}.jsonl`), lines.join('\n'));
  }
  writeFileSync(join(folder, 'countries.csv'), 'country,region\nKR,Asia\nJP,Asia\nDE,Europe\nUS,America\n');
}

function cpuSeconds(name: string): number {
  const { settings, rowCount } = CASES[name];
  const sink = { table: 'lake/clicks', partition_by: ['day(ts)'], sort_by: ['ts'] };
  const file = join(folder, 'pipeline.yaml');
  writeFileSync(
    file,
    JSON.stringify({ name: 'bench', source: { paths: 'good/*' }, schema: declared, sink, ...settings }),
  );
  rmSync(join(folder, 'lake'), { recursive: true, force: true });
  const args = ['--import', REPORT_CPU, BIN, 'run', file, '--json'];
  const output = execFileSync(process.execPath, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] });
  const stored = Number(/"rowCount": ?(\d+)/.exec(output)?.[1]);
  if (rowCount === undefined ? !(stored > ROWS * 0.99) : stored !== rowCount) throw new Error(`${name}: ${output}`);
  const { user, system } = JSON.parse(output.trimEnd().split('\n').at(-1)!);
  return (user + system) / 1e6;
}
