import { RECENT_COMMITS } from '../properties.ts';
import type { TableState } from '../state.ts';
import type { Draft } from './draft.ts';

const RECENT_COMMITS_KEPT = 16;

export type Verdict = 'landed' | 'absent' | 'unknown';

/** Marks a commit that adds no snapshot, so that later metadata can show it. One that adds a snapshot is known by that. */
export function leaveReceipt(draft: Draft): void {
  const recent = [...recentCommits(draft.base), receiptOf(draft)].slice(-RECENT_COMMITS_KEPT);
  draft.setProperties({ [RECENT_COMMITS]: recent.join(' ') });
}

/** Whether `head` shows the draft's commit. 'unknown' when it has forgotten that stretch of its history. */
export function lookFor(draft: Draft, head: TableState): Verdict {
  return draft.snapshotChange ? lookForSnapshot(draft, head) : lookForReceipt(draft, head);
}

function lookForSnapshot({ snapshotId, sequenceNumber, base }: Draft, head: TableState): Verdict {
  if (head.metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === snapshotId)) return 'landed';
  const baseId = base.currentSnapshot?.id;
  for (const ancestor of head.ancestors()) {
    if (ancestor.parentId === snapshotId) return 'landed';
    const reachesBase = ancestor.parentId === baseId || ancestor.parentId === undefined;
    if (reachesBase || ancestor.sequenceNumber <= sequenceNumber) return 'absent';
  }
  return head.currentSnapshot ? 'unknown' : 'absent';
}

function lookForReceipt(draft: Draft, head: TableState): Verdict {
  const recent = recentCommits(head);
  if (recent.includes(receiptOf(draft))) return 'landed';
  const reachesBase = recent.length < RECENT_COMMITS_KEPT || recent.includes(recentCommits(draft.base).at(-1)!);
  return reachesBase ? 'absent' : 'unknown';
}

function recentCommits(state: TableState): string[] {
  return state.properties[RECENT_COMMITS]?.split(' ') ?? [];
}

function receiptOf({ snapshotId }: Draft): string {
  return snapshotId.toString(36);
}
