import { statSync } from 'node:fs';
import type { Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import { MAGIC } from '../core/parquet/format.ts';
import { resolveLocation } from '../core/storage/locations.ts';
import type { ObjectStore } from '../core/storage/store.ts';
import { chooseTable } from './choose-table.ts';
import { renderHtml } from './inspect/html.ts';
import { reportOnParquet } from './inspect/parquet-report.ts';
import { pageOfParquet, pageOfTable } from './inspect/sections.ts';
import { reportOnTable, type TableReport } from './inspect/table-report.ts';
import { drawPage } from './inspect/terminal.ts';
import { withTables } from './open-table.ts';
import { shellWord } from './output/text.ts';
import { action, type Session } from './session.ts';

interface InspectFlags {
  column?: string;
  rowGroups?: boolean;
  table?: string;
  html?: string;
}

export function define(command: Command): void {
  command
    .argument('<TABLE>', 'a pipeline file, a folder, a URL or a Parquet file')
    .option('--column <name>', 'measure and draw this column in place of the sort key')
    .option('--row-groups', "draw a table's row groups in place of its files, which reads every footer")
    .option('--table <name>', 'in place of the main table: a view, a route, or rejects')
    .option('--html <file>', 'also write the report as one self-contained page')
    .action(action(inspect));
}

async function inspect(session: Session, target: string, flags: InspectFlags): Promise<void> {
  const { output, runtime } = session;
  const store = runtime.store();
  if (flags.html !== undefined && !/\.html?$/i.test(flags.html)) {
    // Swapped arguments would otherwise overwrite the pipeline file or the data.
    throw new VarveError('config', `--html would write to ${flags.html}`, { fix: 'give a name that ends in .html' });
  }
  const report = (await isParquetFile(target, store))
    ? await reportOnParquet(store, resolveLocation(target), flags.column)
    : await inspectTable(session, target, flags);
  const page = report.kind === 'table' ? pageOfTable(report) : pageOfParquet(report);
  if (flags.html !== undefined) await store.put(resolveLocation(flags.html), Buffer.from(renderHtml(page)));
  if (!output.isJson) output.sayStyled(drawPage(page));
  output.result(report, flags.html === undefined ? [] : ['', `Wrote ${flags.html}.`]);
}

function inspectTable(session: Session, target: string, flags: InspectFlags): Promise<TableReport> {
  return withTables(session, target, ({ tables }) => {
    const chosen = chooseTable(tables, target, flags.table);
    return reportOnTable(chosen, { ...flags, compact: `varve compact ${shellWord(target)}` });
  });
}

/** A local file is known by its content, and any other by its name. */
async function isParquetFile(target: string, store: ObjectStore): Promise<boolean> {
  const local = statSync(target, { throwIfNoEntry: false });
  if (local?.isDirectory()) return false;
  if (/\.(parquet|parq|pq)$/i.test(target)) return true;
  const start = local && (await store.read(resolveLocation(target), { start: 0, end: MAGIC.length }));
  return start !== undefined && Buffer.compare(start, MAGIC) === 0;
}
