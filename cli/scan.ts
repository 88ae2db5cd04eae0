import { Option, type Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import { Scan } from '../core/table/scan/scan.ts';
import { snapshotAt } from '../core/table/time-travel.ts';
import { bothConditions, columnNames, TABLE_HELP, wholeNumber } from './arguments.ts';
import { chooseTable } from './choose-table.ts';
import { withTables } from './open-table.ts';
import { describeScan } from './scan/explain.ts';
import { FORMATS, jsonValue, type FormatName } from './scan/formats.ts';
import { action, type Session } from './session.ts';

interface ScanFlags {
  where?: string;
  columns?: string[];
  limit?: number;
  at?: string;
  table?: string;
  format?: FormatName;
  explain?: boolean;
  prune: boolean;
}

export function define(command: Command): void {
  const format = new Option('--format <format>', 'table on a terminal, and jsonl otherwise');
  command
    .argument('<TABLE>', TABLE_HELP)
    .option('--where <condition>', `a SQL condition, such as "ts >= '2026-01-01' and host = 'web-1'"`, bothConditions)
    .option('--columns <names>', 'the columns to show, with commas between', columnNames)
    .option('--limit <rows>', 'stop after this many rows', wholeNumber(0))
    .option('--at <when>', 'the table as it was at a time, a snapshot id or a tag')
    .option('--table <name>', 'in place of the main table: a view, a route, or rejects')
    .addOption(format.choices(Object.keys(FORMATS)))
    .option('--explain', 'run the scan, and in place of its rows show what each step skipped')
    .option('--no-prune', 'read every row and trust no statistics')
    .action(action(scanTable));
}

async function scanTable(session: Session, target: string, flags: ScanFlags): Promise<void> {
  const { output } = session;
  if (output.isJson && flags.format) {
    throw new VarveError('config', '--json and --format both choose the output', { fix: 'leave out one of them' });
  }
  await withTables(session, target, async ({ tables }) => {
    const { table } = chooseTable(tables, target, flags.table);
    const snapshot = flags.at === undefined ? undefined : snapshotAt(table.state, flags.at);
    const scan = new Scan(table, { ...flags, snapshot });
    if (flags.explain) {
      for await (const _ of scan.batches());
      return output.result(scan.report, describeScan(scan.report));
    }
    const { isTTY = false } = process.stdout;
    const format = output.isJson ? jsonValue : FORMATS[flags.format ?? (isTTY ? 'table' : 'jsonl')];
    await print(format(scan.fields, scan.batches(), isTTY));
  });
}

/** Waits for a slow reader, and stops when one that has seen enough, such as `head`, closes the pipe. */
async function print(pieces: AsyncIterable<string>): Promise<void> {
  for await (const piece of pieces) {
    const error = await new Promise((resolve) => process.stdout.write(piece, resolve));
    // `Output` listens for errors, and reports any but a closed pipe.
    if (error) return;
  }
}
