import PQueue from 'p-queue';
import type { Workers } from '../../core/pipeline/compaction.ts';
import type { SinkContext } from '../../core/pipeline/sink.ts';
import { fileSettingsOf, fileSettingsToProperties } from '../../core/table/file-settings.ts';
import type { FileSettings } from '../../core/table/layout.ts';
import { MAX_SNAPSHOT_AGE, type Properties } from '../../core/table/properties.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import type { Table } from '../../core/table/table.ts';
import { runUpkeep, type UpkeepOptions, type UpkeepReport } from '../../core/table/upkeep/upkeep.ts';
import { releaseClones } from './changes/clone-tags.ts';
import { givenSettings, type IcebergOptions } from './options.ts';
import type { Output } from './outputs.ts';
import { MAIN_TABLE_KEY, SideTables } from './side-tables.ts';
import { readViews } from './views/list.ts';

/** Threads for rewriting files. */
export interface Work {
  workers: Workers;
  signal?: AbortSignal;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

/** A main table, and the tables that get their rows through its commits. */
export class Family {
  readonly main: Table;
  readonly sides: SideTables;
  readonly options: IcebergOptions;
  readonly context: SinkContext;
  private readonly rebuilds = new PQueue({ concurrency: 1 });

  constructor(main: Table, options: IcebergOptions, context: SinkContext) {
    this.main = main;
    this.sides = new SideTables(main, options, context);
    this.options = options;
    this.context = context;
  }

  /** Those that exist, with the main table first and as last loaded. */
  async tables(): Promise<SinkTable[]> {
    const { main, sides } = this;
    const routes = this.options.route ? await sides.routes(main.state) : [];
    const outputs: Output[] = [...routes.map((suffix) => ({ role: 'route', suffix }) as const), { role: 'rejects' }];
    const tables = [this.describe('main', main)];
    const add = async (role: SinkTable['role'], table: Table | undefined): Promise<void> => {
      await table?.refresh();
      if (table) tables.push(this.describe(role, table));
    };
    for (const { address, tableUuid } of readViews(main.state))
      await add('view', await sides.findAt(address, tableUuid));
    for (const output of outputs) await add(output.role, await sides.find(output));
    return tables;
  }

  settingsOf(table: Table): FileSettings {
    return fileSettingsOf(table.properties, givenSettings(this.options));
  }

  /** Does all that the main table, as last loaded, lists as pending, rebuilds of views included. */
  async catchUp(work: Work, { leavesLeased = false } = {}): Promise<void> {
    await this.sides.settle();
    if (this.sides.awaitingRebuild.length === 0) return;
    // Here and below, the SQL parser is slow to load, and most pipelines have no use for it.
    const { rebuildViews } = await import('./views/rebuild.ts');
    // Upkeep and a running pipeline both come here, and must not do the same work side by side.
    await this.rebuilds.add(() => rebuildViews(this, work, leavesLeased));
    await this.sides.settle();
  }

  private describe(role: SinkTable['role'], table: Table): SinkTable {
    const { name } = table;
    const target: SinkTable = {
      role,
      table,
      name,
      s3: table.s3,
      settings: this.settingsOf(table),
      runUpkeep: (options) => this.keepUp(target, options),
    };
    return target;
  }

  private async keepUp(target: SinkTable, options: UpkeepOptions & Partial<Work>): Promise<UpkeepReport> {
    const { role, table } = target;
    const { workers, signal, dryRun } = options;
    // Reached by its own name, another pipeline's side table cannot tell an orphan from a file that it is owed.
    const asMain = MAIN_TABLE_KEY in table.properties ? { orphanAgeMs: Infinity } : {};
    const asSide = {
      mainTable: this.main,
      followsRollbacks: role === 'route',
      alsoLive: () => this.sides.pendingLocations(table),
    };
    if (!dryRun) await releaseClones(table, this.options);
    const report = await runUpkeep(table, { ...options, ...(role === 'main' ? asMain : asSide) });
    if (!workers) return report;
    if (this.options.retain !== undefined && (role === 'main' || role === 'route')) {
      const { dropOldRows } = await import('./changes/retention.ts');
      report.oldRowsDropped = await dropOldRows(this, target, { workers, signal }, dryRun);
    }
    if (role === 'main' && !dryRun) await this.catchUp({ workers, signal });
    return report;
  }
}

/** For a table that varve makes. */
export function newProperties(
  options: IcebergOptions,
  context: SinkContext,
  current?: Properties,
): Record<string, string> {
  return { ...fileSettingsToProperties(givenSettings(options), current), ...givenProperties(options, context) };
}

/** File settings are left out, so that varve does not change how other engines write to their own tables. */
export function givenProperties(
  { properties }: IcebergOptions,
  { keepHistoryMs }: SinkContext,
): Record<string, string> {
  return { ...(keepHistoryMs !== undefined && { [MAX_SNAPSHOT_AGE]: String(keepHistoryMs) }), ...properties };
}
