import type { Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import { formatCount } from '../core/units.ts';
import { auditPipeline, type AuditReport } from '../sinks/iceberg/audit/audit.ts';
import type { PastEdit } from '../sinks/iceberg/audit/edits.ts';
import type { Finding } from '../sinks/iceberg/audit/findings.ts';
import { columnNames } from './arguments.ts';
import { indent } from './output/text.ts';
import { action, type Session } from './session.ts';

const PLACES_SHOWN = 10;

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file')
    .option('--ignore <columns>', 'columns to leave out of the comparison, with commas between them', columnNames)
    .action(action(audit));
}

async function audit(session: Session, file: string, flags: { ignore?: string[] }): Promise<void> {
  const { runtime, emit, output } = session;
  const pipeline = await session.load(file);
  const signal = session.stopSignal();
  const progress = output.progress('auditing');
  const report = await auditPipeline(pipeline, {
    runtime,
    emit,
    signal,
    ignore: flags.ignore,
    onProgress: (done, total) => progress.update(done, total, ''),
  })
    .catch((error: unknown) => {
      throw signal.aborted ? new VarveError('unavailable', 'the audit was stopped before its end') : error;
    })
    .finally(() => progress.end());
  output.result(report, describe(report));
  if (!report.agrees) process.exitCode = 1;
}

function describe(report: AuditReport): string[] {
  const { missing, duplicated, perhapsDuplicated, unexpected } = report;
  const when = (count: number, ...lines: string[]): string[] => (count > 0 ? lines : []);
  const rows = (count: number): string => formatCount(count, 'row');
  const records = (count: number): string => formatCount(count, 'record');
  return [
    `Compared ${records(report.records)} in ${formatCount(report.splits.length, 'split')} with ${rows(report.rows)}.`,
    ...when(
      report.filtered + report.tombstones,
      `Filtered, or tombstones: ${records(report.filtered + report.tombstones)}.`,
    ),
    ...when(report.rejected, `In the rejects table: ${records(report.rejected)}.`),
    ...when(
      report.unchecked,
      `Not checked, since the source no longer gives their records: ${rows(report.unchecked)}.`,
    ),
    ...when(report.pastRetention, `Not checked, since they are older than retain: ${rows(report.pastRetention)}.`),
    ...report.warnings.map((warning) => `Warning: ${warning}.`),
    ...when(missing.count, `Missing: ${rows(missing.count)}.`, ...places(missing)),
    ...when(duplicated.count, `Duplicated: ${rows(duplicated.count)} too many.`, ...places(duplicated)),
    ...when(
      perhapsDuplicated.count,
      `Duplicated, unless identical records have left the source: ${rows(perhapsDuplicated.count)}.`,
      ...places(perhapsDuplicated),
    ),
    ...when(
      unexpected.count,
      `Given by no record: ${rows(unexpected.count)}.`,
      ...indent(unexpected.files.slice(0, PLACES_SHOWN)),
    ),
    ...when(
      Math.min(missing.count, unexpected.count + report.unchecked),
      'A row that differs from its record also counts as missing. If a column depends on now(), a lookup or a changed',
      'pipeline file, leave it out with --ignore.',
    ),
    ...(report.agrees ? [] : describeEdits(report.edits)),
    verdictOf(report),
  ];
}

function describeEdits(edits: readonly PastEdit[]): string[] {
  if (edits.length === 0) return [];
  const lines = edits.slice(0, PLACES_SHOWN).map(({ time, change, rowCount, table }) => {
    return `${time} ${change}${rowCount === undefined ? '' : ` of ${formatCount(rowCount, 'row')}`} in ${table}`;
  });
  return [
    'Rows were edited after they were stored. A removed one counts as missing, and an updated one as given by no record too:',
    ...indent(edits.length > PLACES_SHOWN ? [...lines, 'and more'] : lines),
  ];
}

function verdictOf({ agrees, records, perhapsDuplicated, edits }: AuditReport): string {
  if (!agrees) return `The table and its source disagree${edits.length > 0 ? ', which those edits may explain' : ''}.`;
  if (records === 0) return "The source holds no record below the table's position, so nothing was checked.";
  return perhapsDuplicated.count > 0 ? 'No gaps, and no certain duplicates.' : 'No gaps and no duplicates.';
}

function places({ offsets, isComplete }: Finding): string[] {
  const lines = offsets
    .slice(0, PLACES_SHOWN)
    .map(({ split, from, to }) => (from === to ? `${split}: offset ${from}` : `${split}: offsets ${from} to ${to}`));
  return indent(offsets.length > PLACES_SHOWN || !isComplete ? [...lines, 'and more'] : lines);
}
