import { expect } from 'vitest';
import { addTag } from '../../core/table/tags.ts';
import { rollBack } from '../../sinks/iceberg/changes/rollback.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import { compactAll, runCommand } from '../simulation/commands.ts';
import { World } from '../simulation/world.ts';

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
    const done = runCommand(pipeline, { runtime }, use);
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
