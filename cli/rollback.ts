import { Option, type Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import { withEnds } from '../core/pipeline/ends.ts';
import { formatCount } from '../core/units.ts';
import { rollBack, type RollbackReport, type RollbackRequest } from '../sinks/iceberg/changes/rollback.ts';
import { collect, TABLE_HELP } from './arguments.ts';
import { finishPending, withFamily, withWork } from './open-family.ts';
import { isPipelineFile } from './open-table.ts';
import { action, type Session } from './session.ts';

interface Flags {
  to: string;
  rewind?: boolean;
  keepPosition?: boolean;
  only?: string[];
  undoEdits?: boolean;
  dryRun?: boolean;
}

export function define(command: Command): void {
  command
    .argument('<TABLE>', TABLE_HELP)
    .requiredOption('--to <when>', 'a tag, a snapshot id or a time')
    .addOption(new Option('--rewind', 'have the pipeline read the undone records again').conflicts('keepPosition'))
    .option('--keep-position', 'have the pipeline go on without the undone records')
    .option('--only <pipeline>', "undo this pipeline's rows, and keep the others'; may be repeated", collect)
    .option('--undo-edits', 'with --only: also undo the deletes and updates since')
    .option('--dry-run', 'show what would be undone, and change nothing')
    .action(action(rollback));
}

async function rollback(session: Session, target: string, flags: Flags): Promise<void> {
  const { to, only, undoEdits: undoesEdits, dryRun = false } = flags;
  if (flags.rewind && !isPipelineFile(target)) {
    const fix = 'give the pipeline file in place of the table';
    throw new VarveError('config', '--rewind must ask the source whether it still has the records', { fix });
  }
  const run = (position: RollbackRequest['position']): Promise<RollbackReport> =>
    withFamily(session, target, async (family, opened) => {
      const report = await rollBack(family, { to, only, undoesEdits, dryRun, position });
      if (!dryRun) await withWork(session, opened, (work) => finishPending(family, work));
      return report;
    });
  const report = flags.rewind
    ? await withEnds(await session.load(target), session, ({ enumerator }) => run({ rewindWith: enumerator }))
    : await run(flags.keepPosition ? 'keep' : undefined);
  session.output.result({ dryRun, ...report }, describe(report, flags));
}

function describe(report: RollbackReport, { rewind, dryRun }: Flags): string[] {
  const { rowsBefore, rowsAfter, editsUndone } = report;
  const rows =
    rowsAfter === undefined ? '' : `: ${formatCount(rowsAfter, 'row')}, from ${rowsBefore?.toLocaleString('en-US')}`;
  const fate = rewind ? 'reads its undone records again' : 'goes on without its undone records';
  return [
    `${report.table} ${dryRun ? 'would go' : 'is'} back ${dryRun ? 'to' : 'at'} snapshot ${report.snapshotId}${rows}.`,
    ...report.undonePipelines.map((name) => `"${name}" ${fate}.`),
    ...report.keptPipelines.map((name) => `"${name}" keeps all its rows.`),
    ...report.sideTables.map((name) => `${name} follows.`),
    ...(editsUndone > 0
      ? [`That undoes ${formatCount(editsUndone, 'edit')}: deleted rows and old values come back.`]
      : []),
    ...(dryRun ? ['Nothing was changed.'] : []),
  ];
}
