// A bucket in memory, with three pipelines that between them store every kind of state. Tables name their files by
// full location, and this one is the same on every machine.
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';
import { builtInComponents } from '../../components.ts';
import { Caps } from '../../connectors/compaction/caps.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { compactTable, mayRewrite } from '../../connectors/compaction/round.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { withEnds } from '../../core/pipeline/ends.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { Scan } from '../../core/table/scan/scan.ts';
import { Table } from '../../core/table/table.ts';
import { DAY_MS } from '../../core/units.ts';
import { memoryStore } from '../support/stores.ts';

export const BUCKET = 's3://lake/';
export const FIXTURES = join(import.meta.dirname, '../fixtures/stored');
const FIRST_DAY_MS = Date.UTC(2026, 0);

const LAYOUT = { partition_by: ['day(ts)'], sort_by: ['ts'] };
export const SINKS = {
  events: { table: `${BUCKET}events`, ...LAYOUT, views: [{ table: `${BUCKET}by_id`, sort_by: ['id'] }] },
  routed: { table: `${BUCKET}routed`, route: { by: 'shop', prefix: `${BUCKET}routed_` } },
  plain: { type: 'parquet', path: `${BUCKET}plain`, ...LAYOUT },
};

export type Name = keyof typeof SINKS;

/** One in ten is a reject. `shop` is not declared. */
export function recordOf(id: number) {
  return { id, ts: FIRST_DAY_MS + (id % 2) * DAY_MS + id, price: id % 10 === 9 ? 'none' : id / 4, shop: 'ab'[id % 2] };
}

export class StoredLake {
  /** Counted from the first. */
  day = 0;
  readonly #startedMs = Date.now();
  store: ObjectStore = memoryStore({ now: () => this.runtime.now() });
  readonly runtime = {
    ...nodeRuntime(),
    now: () => FIRST_DAY_MS + this.day * DAY_MS + Date.now() - this.#startedMs,
    store: () => this.store,
  };

  async unpack(zip: Uint8Array) {
    for (const [name, bytes] of Object.entries(unzipSync(gunzipSync(zip)))) await this.store.put(BUCKET + name, bytes);
  }

  async objects(): Promise<Record<string, Uint8Array>> {
    const objects = {};
    for await (const { location } of this.store.list(BUCKET))
      objects[location.slice(BUCKET.length)] = await this.store.read(location);
    return objects;
  }

  /** Versions of metadata repeat each other, so they are compressed together. */
  async pack() {
    return gzipSync(zipSync(await this.objects(), { level: 0, mtime: FIRST_DAY_MS }));
  }

  pipeline(name: Name) {
    const schema = { id: 'long', ts: 'timestamp(ms)', price: 'decimal(9, 2)' };
    const file = {
      name,
      source: { paths: `${BUCKET}input` },
      schema,
      sink: SINKS[name],
      compaction: 'off',
      limits: { threads: 1 },
    };
    return loadPipeline(file, { components: builtInComponents });
  }

  async run(name: Name) {
    return runPipeline(await this.pipeline(name), { runtime: this.runtime, inProcess: true });
  }

  async withSink<T>(name: Name, use: (opened: any) => Promise<T>): Promise<T> {
    const { runtime } = this;
    const pipeline = await this.pipeline(name);
    return withEnds(pipeline, { runtime }, (ends) => {
      const workers = openWorkers({ runtime, limits: pipeline.limits, inProcess: true });
      return use({ ...ends, pipeline, workers }).finally(() => workers.close());
    });
  }

  /** With upkeep. Returns the reports of the main table. */
  compact(name: Name) {
    return this.withSink(name, async ({ sink, context, pipeline, workers }) => {
      const { limits, compaction } = pipeline;
      const request = {
        options: compaction.options,
        policy: tieredPolicy,
        caps: new Caps(this.runtime, {}),
        full: true,
      };
      const round = { ...context, limits, workers, signal: new AbortController().signal };
      const reports = [];
      for (const target of await sink.tables()) {
        const merged = mayRewrite(target) ? await compactTable(target, request, round) : undefined;
        reports.push({ ...merged, ...(await target.runUpkeep({ workers })) });
      }
      return reports[0];
    });
  }

  table(name: string) {
    return Table.open({ location: BUCKET + name }, { runtime: this.runtime });
  }

  async rows(name: string, tag?: string) {
    const table = await this.table(name);
    const snapshot =
      tag === undefined ? undefined : table.state.snapshot(table.state.metadata.refs[tag]['snapshot-id']);
    return (await Array.fromAsync(new Scan(table, { snapshot }).batches(), rowsOf)).flat();
  }
}
