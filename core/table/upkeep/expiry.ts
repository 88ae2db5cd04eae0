import type { ObjectStore } from '../../storage/store.ts';
import { DAY_MS } from '../../units.ts';
import type { Draft } from '../commit/draft.ts';
import { nearestNumber } from '../exact-json.ts';
import { MAIN } from '../metadata.ts';
import { booleanProperty, MAX_SNAPSHOT_AGE, MAX_SNAPSHOTS, numberProperty } from '../properties.ts';
import type { Snapshot, TableState } from '../state.ts';
import { proofOfRollback } from './rollbacks.ts';

const DEFAULT_MAX_AGE_MS = 5 * DAY_MS;
/** Ordinary commits expire snapshots this many at a time, so that most of them pay nothing for it. */
const BATCH = 50;
export const EXPIRY_NOTE_KIND = 'expired';

/** What an expiry leaves in a side file, so that a sweep can delete what only those snapshots needed. */
export interface ExpiryNote {
  manifestLists: string[];
  statistics: string[];
}

export function mayCollectGarbage(state: TableState): boolean {
  return booleanProperty(state.properties, 'gc.enabled') !== false;
}

/** The snapshots that the table's properties and refs no longer keep. */
export function planExpiry(state: TableState, nowMs: number, maxCount = maxSnapshots(state)): Snapshot[] {
  if (!mayCollectGarbage(state)) return [];
  const lastCurrentMs = whenLastCurrent(state);
  const isYoung = (snapshot: Snapshot, maxAgeMs: number): boolean =>
    nowMs - Math.max(snapshot.timestampMs, lastCurrentMs.get(snapshot.id) ?? 0) < maxAgeMs;
  const tableMinCount = numberProperty(state.properties, 'history.expire.min-snapshots-to-keep') ?? 1;

  const kept = new Set(proofOfRollback(state));
  const onBranches = new Set<bigint>();
  for (const [name, ref] of Object.entries(state.metadata.refs)) {
    kept.add(ref['snapshot-id']);
    const tip = state.snapshot(ref['snapshot-id']);
    if (ref.type === 'tag' || !tip) continue;
    const line = [...state.ancestors(tip)];
    const maxAgeMs = nearestNumber(ref['max-snapshot-age-ms'] ?? maxAge(state));
    const youngCount = line.findLastIndex((snapshot) => isYoung(snapshot, maxAgeMs)) + 1;
    const minCount = ref['min-snapshots-to-keep'] ?? tableMinCount;
    const count = Math.max(minCount, name === MAIN ? Math.min(youngCount, maxCount) : youngCount);
    line.forEach(({ id }, index) => (index < count ? kept : onBranches).add(id));
  }
  // The rest were staged or rolled back.
  return state.snapshots.filter(
    (snapshot) => !kept.has(snapshot.id) && (onBranches.has(snapshot.id) || !isYoung(snapshot, maxAge(state))),
  );
}

/** Takes the snapshots out of the metadata. Their files stay until a later sweep. */
export async function expire(draft: Draft, snapshots: readonly Snapshot[], store: ObjectStore): Promise<void> {
  if (snapshots.length === 0) return;
  const ids = snapshots.map(({ id }) => id);
  const { statistics = [], 'partition-statistics': partitionStatistics = [] } = draft.state.metadata;
  const note: ExpiryNote = {
    manifestLists: snapshots.map(({ manifestList }) => manifestList),
    statistics: [...statistics, ...partitionStatistics]
      .filter((file) => ids.includes(file['snapshot-id']))
      .map((file) => file['statistics-path']),
  };
  // If the commit then fails, the note is harmless: a sweep spares all that a kept snapshot lists.
  await store.put(draft.newSideFileLocation(EXPIRY_NOTE_KIND), Buffer.from(JSON.stringify(note)));
  draft.apply({ action: 'remove-snapshots', 'snapshot-ids': ids });
}

/**
 * Keeps the metadata of a table that only ever gets appends from growing for ever. Somebody else's table is left alone
 * unless its properties ask for a limit: its owner may count on history that nothing has expired so far.
 */
export async function expireInPassing(draft: Draft, store: ObjectStore): Promise<void> {
  const { state, timestampMs } = draft;
  const { snapshots } = state.metadata;
  if (!state.createdByVarve && !(MAX_SNAPSHOT_AGE in state.properties || MAX_SNAPSHOTS in state.properties)) return;
  if (draft.updates.some(({ action }) => action === 'remove-snapshots')) return;
  const maxCount = maxSnapshots(state);
  const oldCount = snapshots.filter((snapshot) => timestampMs - snapshot['timestamp-ms'] >= maxAge(state)).length;
  if (snapshots.length <= maxCount && oldCount <= BATCH) return;
  const batch = Math.min(BATCH, Math.floor(maxCount / 2));
  const expired = planExpiry(state, timestampMs, maxCount - batch);
  if (expired.length >= batch) await expire(draft, expired, store);
}

function maxAge(state: TableState): number {
  return numberProperty(state.properties, MAX_SNAPSHOT_AGE) ?? DEFAULT_MAX_AGE_MS;
}

function maxSnapshots(state: TableState): number {
  return numberProperty(state.properties, MAX_SNAPSHOTS) ?? Infinity;
}

/** A snapshot that was current for a week may have had a reader a minute ago, so its age counts from then. */
function whenLastCurrent({ metadata }: TableState): Map<bigint, number> {
  const log = metadata['snapshot-log'];
  return new Map(log.map((entry, index) => [entry['snapshot-id'], log[index + 1]?.['timestamp-ms'] ?? Infinity]));
}
