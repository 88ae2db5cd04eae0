import { kindOf, messageOf } from '../../errors.ts';
import { baseName } from '../../storage/locations.ts';
import type { ObjectInfo } from '../../storage/store.ts';
import { DAY_MS } from '../../units.ts';
import { Draft } from '../commit/draft.ts';
import { namedAtMs } from '../names.ts';
import { MAX_SNAPSHOT_AGE, SWEEP_CUTOFF } from '../properties.ts';
import type { Table } from '../table.ts';
import { expire, mayCollectGarbage, planExpiry } from './expiry.ts';
import { planManifestMerges } from './merging.ts';
import { GarbageFinder } from './sweep.ts';

const DEFAULT_ORPHAN_AGE_MS = DAY_MS;

export interface UpkeepOptions {
  /** Only counts. */
  dryRun?: boolean;
  /** Stored as the table's `history.expire.max-snapshot-age-ms`, so that ordinary commits follow it too. */
  keepHistoryMs?: number;
  /** How long a writer has to commit a file that it has begun. */
  orphanAgeMs?: number;
  /** In place of `orphanAgeMs`: a cutoff that the caller has committed on the table that accepts this one's files. */
  cutoffMs?: number;
  /** The table that accepts this one's files. With it, a cutoff is committed there first, and only when needed. */
  mainTable?: Table;
  /** A rollback of `mainTable` can owe this table the files of one of its earlier snapshots. */
  followsRollbacks?: boolean;
  /** Files that must stay although no snapshot lists them. It is asked again after the cutoff, and must look afresh. */
  alsoLive?(): Promise<Iterable<string>>;
  signal?: AbortSignal;
}

export interface UpkeepReport {
  manifestsMerged: number;
  snapshotsExpired: number;
  /** Data files, manifests and lists that only expired snapshots needed. */
  expiredFilesDeleted: number;
  /** Files that were never committed, and side files that nothing names any more. */
  orphansDeleted: number;
  /** Of the two kinds above. */
  bytesDeleted: number;
  metadataFilesDeleted: number;
  uploadsAborted: number;
  /** By the sink's `retain`. */
  oldRowsDropped?: number;
  /** Something that the round had to leave undone. */
  warning?: string;
}

/** One round of upkeep. It is safe beside writers and other rounds, and commits nothing when there is nothing to do. */
export async function runUpkeep(table: Table, options: UpkeepOptions = {}): Promise<UpkeepReport> {
  // This also refuses a table that was copied here, before anything is deleted.
  const metadataFilesDeleted = await table.repair(options);
  const trimmed = await trimMetadata(table, options);
  return { ...trimmed, ...(await sweep(table, options)), metadataFilesDeleted };
}

/** From now on, no commit to the table can add a file that was named before the cutoff. It never moves back. */
async function commitSweepCutoff(table: Table, cutoffMs: number, signal?: AbortSignal): Promise<void> {
  const raise = (draft: Draft): void =>
    draft.setProperties(cutoffMs > draft.base.sweepCutoffMs ? { [SWEEP_CUTOFF]: String(Math.floor(cutoffMs)) } : {});
  await table.commit(raise, { signal });
}

function nudgeCutoff(draft: Draft): void {
  draft.setProperties({ [SWEEP_CUTOFF]: String(draft.base.sweepCutoffMs + 1) });
}

async function trimMetadata(
  table: Table,
  { dryRun, keepHistoryMs, signal }: UpkeepOptions,
): Promise<Pick<UpkeepReport, 'manifestsMerged' | 'snapshotsExpired'>> {
  const trim = async (draft: Draft): ReturnType<typeof trimMetadata> => {
    if (keepHistoryMs !== undefined) draft.setProperties({ [MAX_SNAPSHOT_AGE]: String(Math.ceil(keepHistoryMs)) });
    const { manifests } = await table.manifests.listOf(draft.base.currentSnapshot);
    const manifestsMerged = planManifestMerges(draft.state, manifests).flat().length;
    // Every new snapshot merges what is due.
    if (manifestsMerged > 0) draft.addSnapshot({ operation: 'replace' });
    const expired = planExpiry(draft.state, table.runtime.now());
    if (!dryRun) await expire(draft, expired, table.store);
    return { manifestsMerged, snapshotsExpired: expired.length };
  };
  if (dryRun) return trim(new Draft(await table.refresh(), 0n, table.runtime));
  return (await table.commit(trim, { signal })).result;
}

async function sweep(
  table: Table,
  options: UpkeepOptions,
): Promise<Omit<UpkeepReport, 'manifestsMerged' | 'snapshotsExpired' | 'metadataFilesDeleted'>> {
  const { dryRun, mainTable, signal, alsoLive = async () => [], orphanAgeMs = DEFAULT_ORPHAN_AGE_MS } = options;
  const { state } = table;
  if (!mayCollectGarbage(state))
    return { expiredFilesDeleted: 0, orphansDeleted: 0, bytesDeleted: 0, uploadsAborted: 0 };
  const oldBeforeMs = options.cutoffMs ?? table.runtime.now() - orphanAgeMs;
  const finder = new GarbageFinder(table, alsoLive, signal);
  let garbage = await finder.find(oldBeforeMs);

  if (!dryRun && mainTable && options.followsRollbacks && garbage.expired.some(({ location }) => !isAvro(location))) {
    // A rollback that was planned before they expired would owe this table those files. Any commit makes it plan again.
    await mainTable.commit(nudgeCutoff, { signal });
    garbage = await finder.find(oldBeforeMs);
  }
  if (!dryRun && garbage.orphans.length > 0) {
    // No later than it has to be: if this machine's clock is years ahead, writers are still not shut out for years.
    const cutoffMs = garbage.orphans.reduce((latest, { location }) => Math.max(latest, namedAtMs(location)! + 1), 0);
    if (mainTable) await commitSweepCutoff(mainTable, cutoffMs, signal);
    await commitSweepCutoff(table, cutoffMs, signal);
    // Whatever was committed before the cutoff shows now, and nothing older can be committed after it.
    garbage = await finder.find(cutoffMs);
  }
  const dead = [...garbage.expired, ...garbage.orphans];
  if (!dryRun) await deleteInOrder(table, dead, garbage.notes);

  return {
    expiredFilesDeleted: garbage.expired.length,
    orphansDeleted: garbage.orphans.length,
    bytesDeleted: dead.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    ...(await abortOldUploads(table, oldBeforeMs, dryRun)),
  };
}

/** An aborted upload fails its writer, which reads those rows again, so this needs no cutoff. */
async function abortOldUploads(
  { store, state }: Table,
  oldBeforeMs: number,
  dryRun = false,
): Promise<Pick<UpkeepReport, 'uploadsAborted' | 'warning'>> {
  let found = 0;
  const isDead = (location: string): boolean => {
    const isOld = (namedAtMs(location, state.uuid) ?? Infinity) < oldBeforeMs;
    found += Number(isOld);
    return isOld && !dryRun;
  };
  try {
    await store.abortUploads(`${state.location}/`, isDead);
    return { uploadsAborted: found };
  } catch (error) {
    // Many roles that may write a table lack this permission, and a bucket rule can do the same job.
    if (kindOf(error) !== 'denied') throw error;
    const fix = 'allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload, or add a lifecycle rule';
    return { uploadsAborted: 0, warning: `${messageOf(error)}; ${fix}` };
  }
}

/** What leads to a file goes after it, so that a round that is cut short loses track of nothing. */
async function deleteInOrder({ store }: Table, files: readonly ObjectInfo[], notes: readonly string[]): Promise<void> {
  const { data, manifests, lists } = Object.groupBy(
    files.map(({ location }) => location),
    (location) => {
      if (!isAvro(location)) return 'data';
      return baseName(location).startsWith('snap-') ? 'lists' : 'manifests';
    },
  );
  for (const locations of [data, manifests, lists, notes]) if (locations?.length) await store.delete(locations);
}

function isAvro(location: string): boolean {
  return location.endsWith('.avro');
}
