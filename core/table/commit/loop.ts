import { createHash } from 'node:crypto';
import { kindOf, VarveError } from '../../errors.ts';
import { backoffMs, retry } from '../../retry.ts';
import type { Runtime } from '../../runtime.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { SECOND_MS } from '../../units.ts';
import type { Catalog } from '../catalogs/catalog.ts';
import { liveCount } from '../manifests/manifest-list.ts';
import type { ManifestStore } from '../manifests/manifest-store.ts';
import type { TableMetadata } from '../metadata.ts';
import type { TableState } from '../state.ts';
import { expireInPassing } from '../upkeep/expiry.ts';
import { Draft } from './draft.ts';
import { leaveReceipt, lookFor } from './receipt.ts';
import { SnapshotWriter } from './snapshot-writer.ts';

/** Runs once for each attempt, on fresh metadata. If it throws or changes nothing, nothing is committed. */
export type Operation<Result> = (draft: Draft) => Result | Promise<Result>;

export interface CommitOptions {
  /** Stops further attempts. One that has been sent may still land. */
  signal?: AbortSignal;
  /** Called when an attempt has lost a race. */
  onConflict?(): void;
}

export interface Committed<Result> {
  /** From the attempt that counted. */
  result: Result;
  /** False when the operation changed nothing. */
  changed: boolean;
  /** The table with the commit in it, and perhaps later ones. */
  state: TableState;
}

export interface CommitTarget {
  runtime: Runtime;
  store: ObjectStore;
  catalog: Catalog;
  manifests: ManifestStore;
  refresh(): Promise<TableState>;
  adopt(metadata: TableMetadata): TableState;
}

/** For each step that meets an outage. Together they wait about twenty seconds. */
const ATTEMPTS = 10;
const SHORTEST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 5 * SECOND_MS;
const PAUSE_IN_ATTEMPTS = 4;

/** The one way that a table changes. It never deletes a file, whatever the outcome. */
export async function runCommit<Result>(
  target: CommitTarget,
  operation: Operation<Result>,
  { signal, onConflict }: CommitOptions,
): Promise<Committed<Result>> {
  const { runtime, catalog } = target;
  const patiently = <T>(step: () => Promise<T>): Promise<T> => retry(runtime, { attempts: ATTEMPTS, signal }, step);
  const snapshotId = newSnapshotId(runtime);
  const writer = new SnapshotWriter(target.manifests, snapshotId);
  const prepare = async (base: TableState): Promise<{ draft: Draft; result: Result }> => {
    await catalog.checkWritable(base.metadata);
    const draft = new Draft(base, snapshotId, runtime);
    const result = await operation(draft);
    await complete(draft, writer, target);
    return { draft, result };
  };
  let head = await patiently(target.refresh);

  for (let refusals = 0; refusals < ATTEMPTS;) {
    signal?.throwIfAborted();
    const startedMs = runtime.now();
    const attempt = await patiently(() => prepare(head)).catch(async (error: unknown) => {
      // A writer that was frozen may be reading files that upkeep has deleted since.
      const stale = head;
      if (kindOf(error) === 'unreadable') head = await patiently(target.refresh);
      if (head.isSameVersion(stale)) throw error;
    });
    if (!attempt) continue;
    const { draft, result } = attempt;
    if (draft.updates.length === 0) return { result, changed: false, state: head };

    // After a lost reply the very same proposal goes out again. Only one copy can land, and the answer is definite.
    const proposal = { base: head.metadata, updates: draft.updates, next: draft.state.metadata };
    let outage: unknown;
    try {
      const outcome = await patiently(() => catalog.commit(proposal));
      if (outcome !== 'contested') return { result, changed: true, state: target.adopt(outcome) };
      const attemptMs = runtime.now() - startedMs;
      await runtime.sleep(refusals === 0 ? pauseMs(runtime, attemptMs) : backoffMs(runtime, refusals));
    } catch (error) {
      if (kindOf(error) !== 'unavailable') throw error;
      outage = error;
    }

    // The rival may be this very commit.
    head = await patiently(target.refresh);
    if (hasLanded(draft, head, catalog.name)) {
      await catalog.tidy().catch(() => {});
      return { result, changed: true, state: head };
    }
    if (outage) throw outage;
    refusals = head.isSameVersion(draft.base) ? refusals + 1 : 0;
    onConflict?.();
  }
  throw new VarveError('unavailable', `${catalog.name} keeps refusing a commit, though nobody else has made one`);
}

/** Adds to the operation's changes what the catalog and the table's upkeep need. */
async function complete(
  draft: Draft,
  writer: SnapshotWriter,
  { catalog, store, manifests }: CommitTarget,
): Promise<void> {
  if (catalog.guardsOnlyMain && !draft.snapshotChange && (await mustMoveMain(draft, manifests)))
    draft.addSnapshot({ operation: 'append' });
  if (draft.snapshotChange) {
    await writer.write(draft, draft.snapshotChange);
    await expireInPassing(draft, store);
  } else if (draft.updates.length > 0) {
    leaveReceipt(draft);
  }
}

/**
 * Unless `main` moves, two commits could both land, or one of them twice. Expiring twice does no harm, but a rollback
 * that is on its way must not land once its files are let go. Other expiries are spared, or each would feed the next.
 */
async function mustMoveMain({ base, state, updates }: Draft, manifests: ManifestStore): Promise<boolean> {
  if (updates.length === 0) return false;
  if (updates.some(({ action }) => action !== 'remove-snapshots')) return true;
  const current = new Set((await manifests.listOf(base.currentSnapshot)).manifests.map(({ location }) => location));
  for (const expired of base.snapshots.filter(({ id }) => !state.snapshot(id)).reverse()) {
    const list = await manifests.listOf(expired).catch(() => undefined);
    if (!list || list.manifests.some((own) => liveCount(own) > 0 && !current.has(own.location))) return true;
  }
  return false;
}

function hasLanded(draft: Draft, head: TableState, tableName: string): boolean {
  const verdict = lookFor(draft, head);
  if (verdict !== 'unknown') return verdict === 'landed';
  throw new VarveError(
    'unavailable',
    `cannot tell whether a commit to ${tableName} landed: its history has moved too far`,
  );
}

/** A few attempts' worth. It does not grow with each loss, which would hand every later race to the newcomers. */
function pauseMs(runtime: Runtime, attemptMs: number): number {
  return runtime.random() * Math.min(SHORTEST_PAUSE_MS + PAUSE_IN_ATTEMPTS * attemptMs, LONGEST_PAUSE_MS);
}

function newSnapshotId(runtime: Runtime): bigint {
  return createHash('sha256').update(runtime.uuid()).digest().readBigUInt64BE() >> 1n;
}
