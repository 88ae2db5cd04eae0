import type { Caps } from '../../connectors/compaction/caps.ts';
import type { Preview, Shape } from '../../connectors/compaction/plan/planner.ts';
import type { RoundReport } from '../../connectors/compaction/round.ts';
import type { UpkeepReport } from '../../core/table/upkeep/upkeep.ts';
import { formatBytes, formatCount } from '../../core/units.ts';
import { alignColumns, formatDuration, indent } from './text.ts';

const MAX_TASK_LINES = 50;

interface TableResult<Compaction> {
  table: string;
  /** Undefined for a table that gets upkeep only. */
  compaction: Compaction | undefined;
  capReached: Caps['reached'];
  upkeep: UpkeepReport | undefined;
}

export type TableRound = TableResult<RoundReport> & { durationMs: number };
export type TablePreview = TableResult<{
  tasks: (Omit<Preview['tasks'][number], 'partition'> & { partition: string })[];
  bytesToRewrite: number;
  before: Shape;
  after: Shape;
}>;

export function describeCompaction({ table, compaction, capReached, upkeep, durationMs }: TableRound): string[] {
  const lines = compaction ? describeRound(compaction, capReached, durationMs) : [];
  return titled(table, [...lines, ...describeUpkeep('Upkeep', upkeep)]);
}

export function describePreview({ table, compaction, capReached, upkeep }: TablePreview): string[] {
  const lines = compaction ? describeTasks(compaction, capReached) : [];
  return titled(table, [...lines, ...describeUpkeep('Upkeep due', upkeep)]);
}

function describeRound(round: RoundReport, capReached: Caps['reached'], durationMs: number): string[] {
  const { taskCount, failures, finished, before, after } = round;
  if (taskCount === 0 && finished && failures.length === 0) return describeIdle(after);
  const from = `${formatCount(round.filesIn, 'file')} (${formatBytes(round.bytesIn)})`;
  const into = `${round.filesOut.toLocaleString('en-US')} (${formatBytes(round.bytesOut)})`;
  const stop = capReached ? `Stopped at --max-${capReached}` : 'Stopped early';
  return [
    `Merged ${from} into ${into}: ${formatCount(taskCount, 'task')} in ${formatDuration(durationMs)}.`,
    describeChange(before, after),
    ...(round.conflictCount > 0 ? [`Dropped ${formatCount(round.conflictCount, 'task')} after a conflict.`] : []),
    ...(failures.length > 0 ? [`${formatCount(failures.length, 'task')} failed. Their files are unchanged.`] : []),
    ...(finished ? [] : [`${stop}, with work left for the next round.`]),
  ];
}

function describeTasks(preview: NonNullable<TablePreview['compaction']>, capReached: Caps['reached']): string[] {
  const { tasks, bytesToRewrite, before, after } = preview;
  const capped = capReached ? [`--max-${capReached} leaves work for a later round.`] : [];
  if (tasks.length === 0) return capReached ? capped : describeIdle(before);
  const rows = tasks
    .slice(0, MAX_TASK_LINES)
    .map((task) => [task.pass, task.partition || 'all', task.fileCount, formatBytes(task.sizeBytes), task.reason]);
  return [
    ...alignColumns([['pass', 'partition', 'files', 'size', 'reason'], ...rows]),
    ...(tasks.length > rows.length ? [`and ${tasks.length - rows.length} more, which --json lists`] : []),
    `Would rewrite ${formatBytes(bytesToRewrite)} in ${formatCount(tasks.length, 'task')}.`,
    describeChange(before, after),
    ...capped,
  ];
}

function describeIdle({ fileCount, depth }: Shape): string[] {
  const idle = `Nothing to merge: ${formatCount(fileCount, 'file')}, depth ${depth}.`;
  return depth > 1 ? [idle, 'Overlapping files wait until their range is quiet. --full merges them now.'] : [idle];
}

function describeChange(before: Shape, after: Shape): string {
  const [from, to] = [before, after].map((shape) => shape.fileCount.toLocaleString('en-US'));
  return `Depth ${before.depth} → ${after.depth}, files ${from} → ${to}.`;
}

function describeUpkeep(label: string, upkeep: UpkeepReport | undefined): string[] {
  if (!upkeep) return [];
  const counts: [count: number, noun: string, fate: string][] = [
    [upkeep.oldRowsDropped ?? 0, 'old row', 'dropped'],
    [upkeep.manifestsMerged, 'manifest', 'merged'],
    [upkeep.snapshotsExpired, 'snapshot', 'expired'],
    [upkeep.expiredFilesDeleted, 'expired file', 'deleted'],
    [upkeep.orphansDeleted, 'orphan', 'deleted'],
    [upkeep.metadataFilesDeleted, 'old metadata file', 'deleted'],
    [upkeep.uploadsAborted, 'abandoned upload', 'aborted'],
  ];
  const done = counts
    .filter(([count]) => count > 0)
    .map(([count, noun, fate]) => `${formatCount(count, noun)} ${fate}`);
  if (upkeep.bytesDeleted > 0) done.push(`${formatBytes(upkeep.bytesDeleted)} freed`);
  const lines = done.length > 0 ? [`${label}: ${done.join(', ')}.`] : [];
  return upkeep.warning ? [...lines, `Upkeep is incomplete: ${upkeep.warning}`] : lines;
}

function titled(table: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [table, ...indent(lines)] : [];
}
