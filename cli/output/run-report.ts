import type { PipelineEvent } from '../../core/pipeline/events.ts';
import type { RunSummary } from '../../core/pipeline/summary.ts';
import { formatBytes, formatCount, SECOND_MS } from '../../core/units.ts';
import type { Session } from '../session.ts';
import { formatDuration, shellWord } from './text.ts';

/** Gives `run` an `emit` that logs each event, and shows on a terminal how much of the backlog is read. */
export async function withProgress<T>(
  session: Session,
  label: string,
  run: (emit: (event: PipelineEvent) => void) => Promise<T>,
): Promise<T> {
  const progress = session.output.progress(label);
  let records = 0;
  let offsets = 0;
  let total: number | undefined;
  try {
    return await run((event) => {
      session.emit(event);
      if (event.type === 'backlogMeasured') total = offsets + event.offsets;
      if (event.type === 'recordsRead') {
        records += event.count;
        offsets += event.offsets;
      }
      progress.update(offsets, total, formatCount(records, 'record'));
    });
  } finally {
    progress.end();
  }
}

export function describeRun(summary: RunSummary, file: string): string[] {
  const { rowCount, durationMs } = summary;
  const perSecond = Math.round((rowCount * SECOND_MS) / Math.max(durationMs, 1)).toLocaleString('en-US');
  const files = `${formatCount(summary.fileCount, 'file')}, ${formatBytes(summary.bytesWritten)}`;
  const idle = summary.recordsRead === 0 ? 'Nothing new to read.' : 'Stored no rows.';
  const stored = `Stored ${formatCount(rowCount, 'row')} (${files}) in ${formatDuration(durationMs)}: ${perSecond} a second.`;
  const path = shellWord(file);
  const onRejects = `\`varve scan ${path} --table rejects\` shows why. Mend the pipeline, then run \`varve replay ${path}\`.`;
  const asides: [count: number, line: (count: number) => string][] = [
    [summary.rejectCount, (n) => `Rejected ${formatCount(n, 'record')}. ${onRejects}`],
    [summary.setAsideCount, (n) => `Kept values of ${formatCount(n, 'row')} in the column _rest.`],
    [summary.filteredCount, (n) => `Filtered out ${formatCount(n, 'record')}.`],
    [summary.tombstoneCount, (n) => `Skipped ${formatCount(n, 'tombstone')}.`],
  ];
  return [rowCount > 0 ? stored : idle, ...asides.filter(([count]) => count > 0).map(([count, line]) => line(count))];
}
