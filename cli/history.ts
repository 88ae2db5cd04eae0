import type { Command } from 'commander';
import type { Snapshot, TableState } from '../core/table/table.ts';
import { tagsOf } from '../core/table/tags.ts';
import { formatCount } from '../core/units.ts';
import { CHANGE_KEY, PIPELINE_KEY } from '../sinks/iceberg/changes/marks.ts';
import { TABLE_HELP, wholeNumber } from './arguments.ts';
import { withTables } from './open-table.ts';
import { alignColumns } from './output/text.ts';
import { action, type Session } from './session.ts';

const DEFAULT_LIMIT = 30;

interface Flags {
  limit: number;
  pipeline?: string;
}

interface Entry {
  snapshotId: bigint;
  parentId: bigint | undefined;
  time: string;
  change: string;
  pipeline: string | undefined;
  /** Negative for rows that went. */
  rowsAdded: number | undefined;
  rowCount: number | undefined;
  tags: string[];
  /** By a rollback. */
  isUndone: boolean;
  summary: Snapshot['summary'];
}

export function define(command: Command): void {
  command
    .argument('<TABLE>', TABLE_HELP)
    .option('--limit <count>', 'the most snapshots to show, newest first', wholeNumber(1), DEFAULT_LIMIT)
    .option('--pipeline <name>', "only this pipeline's commits")
    .action(action(history));
}

async function history(session: Session, target: string, { limit, pipeline }: Flags): Promise<void> {
  const all = await withTables(session, target, async ({ tables: [main] }) => entriesOf(main.table.state));
  const chosen = all.filter((entry) => pipeline === undefined || entry.pipeline === pipeline);
  const snapshots = chosen.slice(0, limit);
  const olderCount = chosen.length - snapshots.length;
  const rows = snapshots.map((entry) => [
    entry.time,
    String(entry.snapshotId),
    entry.change + (entry.isUndone ? ' (undone)' : ''),
    entry.pipeline ?? '',
    entry.rowsAdded ?? '',
    entry.rowCount ?? '',
    entry.tags.join(', '),
  ]);
  const lines = [
    ...alignColumns([['time', 'snapshot', 'change', 'pipeline', 'rows added', 'rows', 'tags'], ...rows]),
    ...(olderCount > 0 ? [`${formatCount(olderCount, 'older snapshot')} not shown: raise --limit.`] : []),
  ];
  session.output.result({ snapshots, olderCount }, rows.length > 0 ? lines : ['There are no such snapshots.']);
}

function entriesOf(state: TableState): Entry[] {
  const line = [...state.ancestors()];
  const onLine = new Set(line.map(({ id }) => id));
  const tags = Map.groupBy(tagsOf(state), ({ snapshotId }) => snapshotId);
  const rowsOf = (snapshot: Snapshot | undefined): number | undefined =>
    snapshot?.summary['total-records'] === undefined ? undefined : Number(snapshot.summary['total-records']);
  const newestFirst = state.snapshots.sort(
    (a, b) => b.sequenceNumber - a.sequenceNumber || b.timestampMs - a.timestampMs,
  );
  return newestFirst.map((snapshot) => {
    const { id, parentId, summary, sequenceNumber } = snapshot;
    const net = Number(summary['added-records'] ?? 0) - Number(summary['deleted-records'] ?? 0);
    return {
      snapshotId: id,
      parentId,
      time: new Date(snapshot.timestampMs).toISOString(),
      change: describeChange(snapshot),
      pipeline: summary[PIPELINE_KEY],
      rowsAdded: summary[CHANGE_KEY] === 'rollback' ? undefined : net,
      rowCount: rowsOf(snapshot),
      tags: (tags.get(id) ?? []).map(({ name }) => name),
      // A tag may keep a snapshot from before the part of the line that is still known.
      isUndone: !onLine.has(id) && sequenceNumber > (line.at(-1)?.sequenceNumber ?? Infinity),
      summary,
    };
  });
}

function describeChange({ summary, parentId }: Snapshot): string {
  if (summary[CHANGE_KEY] === 'rollback' && summary.operation === 'overwrite' && parentId !== undefined)
    return `rollback to ${parentId}`;
  const noted = summary[CHANGE_KEY] ?? summary['varve.decision'];
  if (noted !== undefined) return noted;
  const movesFiles = summary['added-files-size'] !== undefined || summary['removed-files-size'] !== undefined;
  if (!movesFiles) return 'metadata';
  return summary.operation === 'replace' ? 'compaction' : (summary.operation ?? 'unknown');
}
