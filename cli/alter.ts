import type { Command } from 'commander';
import { builtInComponents } from '../components.ts';
import type { Field } from '../core/columns/types.ts';
import { parsePartitionTerm, parseSortTerm } from '../core/config/table-terms.ts';
import { parseNamedField, splitAtCommas, unquoteName } from '../core/config/type-text.ts';
import { VarveError } from '../core/errors.ts';
import { allFields } from '../core/table/schema.ts';
import type { SinkTable } from '../core/table/table-sink.ts';
import { formatBytes, formatCount } from '../core/units.ts';
import { alterTable, previewAlteration, type Alteration, type AlterReport } from '../sinks/iceberg/alter/alter.ts';
import { TABLE_HELP } from './arguments.ts';
import type { JsonFormat } from '../sinks/iceberg/alter/refill.ts';
import { finishPending, withFamily, withWork } from './open-family.ts';
import { isPipelineFile, withTables } from './open-table.ts';
import { indent, shellWord } from './output/text.ts';
import { action, type Session } from './session.ts';

type Flags = Partial<Record<keyof Alteration, string[]>> & { dryRun?: boolean };

export function define(command: Command): void {
  // Each flag may come several times, and may hold a list with commas, in square brackets or not.
  const collect = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...splitAtCommas(text.trim().replace(/^\[(.*)\]$/s, '$1')),
  ];
  command
    .argument('<TABLE>', TABLE_HELP)
    .option('--partition-by <terms>', "such as 'day(ts), bucket(16, id)', or '' for none", collect)
    .option('--sort-by <terms>', "such as 'host, ts desc', or '' for none", collect)
    .option('--add <column>', "such as 'geo.city string'; takes its values back from _rest", collect)
    .option('--rename <old=new>', 'rename a column', collect)
    .option('--drop <name>', 'drop a column', collect)
    .option('--retype <column>', "such as 'price double'; rewrites the files if Iceberg cannot promote it", collect)
    .option('--dry-run', 'show the changes, and make none')
    .action(action(alter));
}

async function alter(session: Session, target: string, flags: Flags): Promise<void> {
  const { dryRun = false } = flags;
  const alteration = alterationOf(flags);
  const tables = await withTables(session, target, async (opened) => {
    const [main, ...others] = opened.tables;
    // The main table goes last, so that the same command can finish what a crash left.
    const work = [
      ...others.filter(({ role }) => role === 'route').map((route) => [route, partFor(route, alteration)] as const),
      [main, alteration] as const,
    ];
    const previews = await Promise.all(work.map(([table, part]) => previewAlteration(table, part)));
    if (dryRun) return previews;
    const json = await jsonFormatFor(session, target, alteration);
    return withWork(session, opened, async (threads) => {
      const reports: AlterReport[] = [];
      for (const [table, part] of work) reports.push(await alterTable(table, part, { ...threads, json }));
      if (others.some(({ role }) => role === 'view'))
        await withFamily(session, target, (family) => finishPending(family, threads));
      return reports;
    });
  });
  const isChanged = tables.some(({ changes }) => changes.length > 0);
  const movesRows = alteration.partitionBy ?? alteration.sortBy;
  const advice = [
    'Where a pipeline file names these columns or terms, make it match.',
    ...(movesRows ? [`Stored files keep their layout until: varve compact ${shellWord(target)} --full`] : []),
  ];
  const closing = dryRun || !isChanged ? ['Nothing was changed.'] : advice;
  session.output.result({ dryRun, tables }, [...tables.flatMap((report) => describe(report, dryRun)), ...closing]);
}

function alterationOf(flags: Flags): Alteration {
  const alteration = {
    partitionBy: flags.partitionBy?.map(parsePartitionTerm),
    sortBy: flags.sortBy?.map(parseSortTerm),
    add: flags.add?.map((text) => parseNamedField(text)),
    retype: flags.retype?.map((text) => parseNamedField(text)),
    drop: flags.drop?.map(unquoteName),
    rename: flags.rename?.map(parseRename),
  };
  if (Object.values(alteration).some(Boolean)) return alteration;
  const fix = 'give --partition-by, --sort-by, --add, --rename, --drop or --retype';
  throw new VarveError('config', 'there is nothing to change', { fix });
}

function parseRename(text: string): { from: string; to: string } {
  const [from, to, ...more] = text.split('=').map((name) => unquoteName(name.trim()));
  if (from && to && more.length === 0) return { from, to };
  throw new VarveError('config', `"${text}" is not an old and a new name`, { fix: 'write --rename old=new' });
}

/** A route has only the columns that its own rows needed. */
function partFor({ table }: SinkTable, alteration: Alteration): Alteration {
  const paths = new Set(allFields(table.layout().fields).map(({ path }) => path));
  const rename = alteration.rename?.filter(({ from }) => paths.has(from));
  for (const { to } of rename ?? []) paths.add(to);
  const hasParent = (name: string): boolean => !name.includes('.') || paths.has(name.replace(/\.[^.]*$/, ''));
  return {
    ...alteration,
    rename,
    drop: alteration.drop?.filter((name) => paths.has(name)),
    retype: alteration.retype?.filter(({ name }) => paths.has(name)),
    add: alteration.add?.filter(({ name }) => !paths.has(name) && hasParent(name)),
  };
}

async function jsonFormatFor(
  session: Session,
  target: string,
  { add = [], retype = [] }: Alteration,
): Promise<JsonFormat> {
  const { moduleUrl } = builtInComponents.find(({ kind, type }) => kind === 'format' && type === 'json')!;
  return { moduleUrl: moduleUrl!, timezone: await timezoneFor(session, target, [...add, ...retype]) };
}

/** Text with no zone must become the same instant as it would in a run. */
async function timezoneFor(session: Session, target: string, fields: readonly Field[]): Promise<string | undefined> {
  if (!isPipelineFile(target) || !allFields(fields).some(({ field }) => field.type.kind === 'timestamp'))
    return undefined;
  return ((await session.load(target)).format.options as { timezone?: string }).timezone;
}

function describe({ table, changes, ...work }: AlterReport, dryRun: boolean): string[] {
  const files = `${formatCount(work.filesRewritten, 'file')} (${formatBytes(work.bytesRewritten)})`;
  const rewrite = dryRun
    ? `would rewrite up to ${files}`
    : `rewrote ${files}, and took ${formatCount(work.valuesRecovered, 'value')} back from _rest`;
  const lines = [...changes, ...(work.filesRewritten > 0 ? [rewrite] : [])];
  return [`${table}:`, ...indent(lines.length > 0 ? lines : ['it is that way already'])];
}
