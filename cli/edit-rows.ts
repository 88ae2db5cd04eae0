import type { Command } from 'commander';
import { formatBytes, formatCount } from '../core/units.ts';
import type { Edit } from '../sinks/iceberg/changes/edit.ts';
import { editRows, type EditReport } from '../sinks/iceberg/changes/rows.ts';
import { bothConditions, TABLE_HELP } from './arguments.ts';
import { finishPending, withFamily, withWork } from './open-family.ts';
import type { Session } from './session.ts';

export interface EditFlags {
  where: string;
  dryRun?: boolean;
}

/** What `delete` and `update` share. */
export function defineEdit(command: Command): Command {
  return command
    .argument('<TABLE>', TABLE_HELP)
    .requiredOption(
      '--where <condition>',
      'the rows, such as "user_id = 42", or true for all; if repeated, all must hold',
      bothConditions,
    )
    .option('--dry-run', 'count the rows and files, and change nothing');
}

export async function runEdit(session: Session, target: string, flags: EditFlags, set?: Edit['set']): Promise<void> {
  const { where, dryRun = false } = flags;
  const tables = await withFamily(session, target, (family, opened) =>
    withWork(session, opened, async (work) => {
      const reports = await editRows(family, { where, set }, work, dryRun);
      if (!dryRun) await finishPending(family, work);
      return reports;
    }),
  );
  const lines = tables.map((report) => describe(report, set ? 'update' : 'delete', dryRun));
  session.output.result({ dryRun, tables }, [...lines, ...(dryRun ? ['Nothing was changed.'] : [])]);
}

function describe(report: EditReport, verb: 'delete' | 'update', dryRun: boolean): string {
  const { table, rowCount, filesRewritten, bytesRewritten, filesDropped } = report;
  if (rowCount === 0) return `${table}: no row matches.`;
  const ways = [
    ...(filesRewritten > 0
      ? [`rewriting ${formatCount(filesRewritten, 'file')} (${formatBytes(bytesRewritten)})`]
      : []),
    ...(filesDropped > 0 ? [`dropping ${formatCount(filesDropped, 'whole file')}`] : []),
  ];
  return `${table}: ${dryRun ? `would ${verb}` : `${verb}d`} ${formatCount(rowCount, 'row')}, by ${ways.join(' and ')}.`;
}
