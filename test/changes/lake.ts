import { expect } from 'vitest';
import { compactTable, mayRewrite } from '../../connectors/compaction/round.ts';
import { Caps } from '../../connectors/compaction/caps.ts';
import { REWRITE_MODULE_URL } from '../../connectors/compaction/execute/rewrite.ts';
import { loadPolicy } from '../../connectors/compaction/load-policy.ts';
import { withEnds } from '../../core/pipeline/ends.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import { addTag } from '../../core/table/tags.ts';
import { FILE_TASKS_URL } from '../../sinks/iceberg/changes/file-tasks.ts';
import '../../sinks/iceberg/changes/retention.ts';
import { rollBack } from '../../sinks/iceberg/changes/rollback.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import '../../sinks/iceberg/views/rebuild.ts';
import { preload } from '../simulation/machine.ts';
import { World } from '../simulation/world.ts';

await Promise.all([FILE_TASKS_URL, REWRITE_MODULE_URL].map(preload));

export const P0 = 'events/0';
export const VIEW = 's3://lake/by_n';
export const SCHEMA = { id: 'string', ts: 'timestamp(ms)', n: 'long', kind: 'string' };
export const idsOf = (rows: any[]) => rows.map((row) => row.id).sort();

/** A simulated world in which an operator also runs the table commands. */
export class Lake extends World {
  constructor(seed = 1, sink: object = {}, partitionCount = 1) {
    super(seed, partitionCount);
    this.settings = { schema: SCHEMA, sink };
  }

  add(count: number, partition = P0) {
    this.produce(partition, count, (offset) => ({ n: offset, kind: 'abc'[offset % 3] }));
  }

  async ingest(count: number) {
    this.add(count);
    await this.runToEnd();
  }

  /** Starts a command on a machine of its own. Time must pass for it to end. */
  async begin(use: (opened: any) => Promise<any>, { settings = this.settings, machine = this.newMachine() } = {}) {
    const { runtime } = machine;
    const pipeline = await this.pipelineOn(machine, settings, { group: false });
    const done = withEnds(pipeline, { runtime }, async ({ sink, enumerator, context }: any) => {
      const workers = openWorkers({ runtime, limits: pipeline.limits, inProcess: true });
      return use({ family: await sink.family(), work: { workers }, enumerator, pipeline, context });
    });
    done.catch(() => {});
    return { done };
  }

  async command(use: (opened: any) => Promise<any>, settings = this.settings) {
    return this.clock.until((await this.begin(use, { settings })).done);
  }

  tag(name: string) {
    return this.command(({ family }) => family.main.commit((draft) => addTag(draft, name, draft.base.currentSnapshot)));
  }

  edit(edit, { dryRun = false, finishes = true } = {}) {
    return this.command(async ({ family, work }) => {
      const reports = await editRows(family, edit, work, dryRun);
      if (finishes) await family.catchUp(work);
      return reports;
    });
  }

  rollBack(to: string, { rewind = false, settings = this.settings, ...rest }: any = {}) {
    return this.command(async ({ family, work, enumerator }) => {
      const report = await rollBack(family, { to, ...(rewind && { position: { rewindWith: enumerator } }), ...rest });
      await family.catchUp(work);
      return report;
    }, settings);
  }

  compact(settings = this.settings, options = {}) {
    return this.command((opened) => compactAll(opened, options), settings);
  }

  async expectViewToMatch(keeps = (_row: any) => true, columns?: string[]) {
    const picked = (row) => (columns ? Object.fromEntries(columns.map((name) => [name, row[name]])) : row);
    const sorted = (rows) => rows.toSorted((a, b) => a.id.localeCompare(b.id));
    expect(sorted(await this.rows(VIEW))).toEqual(sorted((await this.rows()).filter(keeps).map(picked)));
  }
}

/** As `varve compact` does. */
export async function compactAll(
  { family, work, pipeline, context },
  { full = true, maxBytes = undefined, ...upkeep }: any = {},
) {
  const { options } = pipeline.compaction;
  const request = {
    options,
    policy: await loadPolicy(options, context),
    caps: new Caps(context.runtime, { maxBytes }),
    full,
  };
  const round = { ...context, ...work, limits: pipeline.limits, signal: new AbortController().signal };
  const reports = [];
  for (const target of await family.tables()) {
    const compaction = mayRewrite(target) ? await compactTable(target, request, round) : undefined;
    expect(compaction?.failures ?? []).toEqual([]);
    reports.push({ ...compaction, ...(await target.runUpkeep({ ...work, ...upkeep })) });
  }
  return reports;
}
