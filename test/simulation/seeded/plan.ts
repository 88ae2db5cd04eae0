import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../../core/units.ts';
import type { seededRandom } from '../../support/random.ts';

export type Dice = ReturnType<typeof seededRandom>;
export type Plan = ReturnType<typeof drawPlan>;

export const WAREHOUSE = 's3://lake';
export const MAIN = 'events';
export const VIEW = 'view';
export const ROUTE_PREFIX = 'route_';
export const CLONE_PREFIX = 'clone_';

/**
 * Each seed turns on only some features and faults (swarm testing). With all of them on in every run, each would keep
 * cutting short the long chains of events that the others need.
 */
export function drawPlan({ random, below, pick }: Dice) {
  const on = (chance: number) => random() < chance;
  const rate = (chance: number, most: number) => (on(chance) ? most * pick([0.4, 1]) : 0);
  const sink = pick(['serverless', 'serverless', 'rest', 'rest', 'folder'] as const);
  const isTable = sink !== 'folder';
  return {
    sink,
    steps: on(0.02) ? 36 : 5 + below(9),
    partitions: 1 + below(3),
    replicas: pick([1, 2, 2, 2, 3]),
    threads: pick([1, 1, 2]),
    /** Without a group, every replica reads every partition, and only the table keeps them apart. */
    hasGroup: on(0.75),
    isPartitioned: on(0.3),
    hasRejects: on(0.35),
    hasRoutes: isTable && on(0.35),
    hasNewFields: on(0.2),
    /** The position is then too large for a property, and goes to a side file. */
    hasLongPosition: on(0.04),
    view: isTable && on(0.3) ? { isFiltered: on(0.5), fromStep: pick([0, 0, 3]) } : undefined,
    compactsInService: on(0.25),
    keepHistory: pick(['5s', '30s', '1h', '5d']),
    /** Chances in each step. */
    commands: {
      compact: rate(0.6, 0.4),
      delete: rate(0.3, 0.3),
      update: rate(0.3, 0.3),
      rollback: isTable ? rate(0.4, 0.4) : 0,
      clone: isTable ? rate(0.2, 0.4) : 0,
    },
    strikes: {
      crash: rate(0.6, 0.4),
      freeze: rate(0.5, 0.4),
      longFreeze: rate(0.5, 0.4),
      blackout: rate(0.25, 0.3),
      restart: rate(0.3, 0.2),
      rebalance: rate(0.5, 0.3),
      newPartition: rate(0.2, 0.15),
      clockJump: rate(0.2, 0.2),
    },
    /** Chances for each request. */
    network: {
      failBefore: rate(0.5, 0.04),
      loseReply: rate(0.6, 0.12),
      landLate: rate(0.5, 0.06),
      replyLate: rate(0.5, 0.015),
    },
    broker: { unavailable: rate(0.3, 0.02), falseOutOfRange: rate(0.3, 0.01) },
    mostSkewMs: pick([0, 0, 10 * SECOND_MS, 10 * SECOND_MS, 20 * MINUTE_MS, 2 * DAY_MS]),
  };
}

/** The pipeline file. `table` is the main table, or a clone that is to be compacted. */
export function settingsOf(plan: Plan, { table = MAIN, hasView = false } = {}) {
  const addressOf = (name: string) => addressIn(plan, name);
  const view = { table: addressOf(VIEW), sort_by: ['id'], where: plan.view?.isFiltered ? "kind <> 'b'" : undefined };
  const iceberg = {
    table: addressOf(table),
    catalog: plan.sink === 'rest' ? { type: 'rest', uri: 'http://catalog.invalid' } : undefined,
    // Low, so that short runs merge manifests, and a stalled writer finds its version's number free again.
    properties: { 'write.metadata.previous-versions-max': '2', 'commit.manifest.min-count-to-merge': '5' },
    route:
      plan.hasRoutes && table === MAIN ? { by: 'kind', prefix: addressOf(ROUTE_PREFIX), max_tables: 2 } : undefined,
    views: hasView ? [view] : [],
  };
  return {
    schema: { id: 'string', ts: 'timestamp(ms)', n: 'long', kind: 'string' },
    limits: { threads: plan.threads, spill_dir: '/spill' },
    sink: {
      ...(plan.sink === 'folder' ? { type: 'parquet' } : iceberg),
      partition_by: plan.isPartitioned ? ['bucket(2, id)'] : [],
      compression: 'none',
    },
    compaction: {
      schedule: plan.compactsInService ? '*/6 * * * * *' : 'off',
      quiet_after: '3s',
      max_depth: 2,
      keep_history: plan.keepHistory,
    },
  };
}

export function addressIn({ sink }: Plan, name: string): string {
  return sink === 'rest' ? `lake.${name}` : `${WAREHOUSE}/${name}`;
}
