import type { Snapshot } from '../../../core/table/state.ts';
import type { SeenTable } from './tables.ts';

/** Each is counted when it takes effect, and not when it is planned. */
export const FAULTS = [
  'crashes',
  'freezes of seconds',
  'freezes of hours or days',
  'restarts',
  'rebalances',
  'members evicted',
  'broker errors',
  'false "out of range" replies',
  'machines with a skewed clock',
  'clock jumps',
  'blackouts',
  'store: requests failed',
  'store: replies lost after a write',
  'store: writes landing late',
  'store: replies late',
  'catalog: requests failed',
  'catalog: replies lost after a write',
  'catalog: writes landing late',
  'catalog: replies late',
] as const;

export const OPERATIONS = [
  'seeds on the serverless catalog',
  'seeds on a REST catalog',
  'seeds on a plain folder',
  'records produced',
  'commits checked',
  'ingest commits',
  'ingest commits contested',
  'stints dropped and read again',
  'commits to routes',
  'commits to rejects',
  'commits to views',
  'view rebuilds',
  'files shown in a folder',
  'compactions',
  'compactions beaten by another writer',
  'deletes',
  'updates',
  'rollbacks',
  'clones',
  'commands that failed or were refused',
  'snapshots expired',
  'sweep cutoffs',
  'data files deleted',
] as const;

export type Counted = (typeof FAULTS)[number] | (typeof OPERATIONS)[number];

const CHANGES: Record<string, Counted> = {
  delete: 'deletes',
  update: 'updates',
  clone: 'clones',
  rebuild: 'view rebuilds',
};
const FOLLOWERS: Record<string, Counted> = {
  route: 'commits to routes',
  rejects: 'commits to rejects',
  view: 'commits to views',
};

export class Counts {
  readonly totals = Object.fromEntries([...FAULTS, ...OPERATIONS].map((name) => [name, 0])) as Record<Counted, number>;

  add(name: Counted, count = 1): void {
    this.totals[name] += count;
  }

  addCommit({ role, state }: SeenTable, before: SeenTable | undefined, added: Snapshot | undefined): void {
    this.add('commits checked');
    this.add('snapshots expired', before?.state.snapshots.filter(({ id }) => !state.snapshot(id)).length ?? 0);
    if (before && state.sweepCutoffMs > before.state.sweepCutoffMs + 1) this.add('sweep cutoffs');
    const { operation, 'varve.change': change = '', 'added-data-files': fileCount } = added?.summary ?? {};
    if (change in CHANGES) this.add(CHANGES[change]);
    else if (operation === 'replace' && fileCount) this.add('compactions');
    else if (role in FOLLOWERS && fileCount) this.add(FOLLOWERS[role]);
    else if (role === 'main' && change === 'rollback') this.add('rollbacks');
    else if (role === 'main' && added?.summary['varve.pipeline']) this.add('ingest commits');
  }
}
