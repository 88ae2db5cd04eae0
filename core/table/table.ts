import type { Field } from '../columns/types.ts';
import type { PartitionTerm, SortTerm } from '../config/table-terms.ts';
import { kindOf, VarveError } from '../errors.ts';
import { retry } from '../retry.ts';
import type { Runtime } from '../runtime.ts';
import type { ObjectStore, S3Settings } from '../storage/store.ts';
import type { Catalog } from './catalogs/catalog.ts';
import { openNamingCatalog, type NamedTable } from './catalogs/open.ts';
import { ServerlessCatalog } from './catalogs/serverless.ts';
import { vendedSettings } from './catalogs/vending.ts';
import { runCommit, type CommitOptions, type Committed, type Operation } from './commit/loop.ts';
import { folderAround, folderStore, keptBy, type FolderKeeper } from './folder/folder.ts';
import { orderToJson, schemaToJson, specToJson } from './layout-json.ts';
import type { TableLayout } from './layout.ts';
import { liveFilesOf, type LiveFile } from './live-files.ts';
import { ManifestStore } from './manifests/manifest-store.ts';
import type { MetricIds } from './manifests/metrics.ts';
import type { TableMetadata } from './metadata.ts';
import { NEW_TABLE_PROPERTIES, type Properties } from './properties.ts';
import { assignFieldIds } from './schema.ts';
import { TableState, type Snapshot } from './state.ts';
import { buildSortOrder, buildSpec } from './terms.ts';

export { checkSweepCutoff } from './commit/checks.ts';
export type { Draft, SnapshotChange } from './commit/draft.ts';
export type { CommitOptions, Committed, LiveFile, Operation, Snapshot, TableState };

/** A folder or URL, or a name such as `db.clicks` in a catalog. There, `location` only says where to create it. */
export type TableReference = { location: string; catalog?: undefined } | NamedTable;

export interface TableAccess {
  runtime: Runtime;
  s3?: S3Settings;
  keeper?: FolderKeeper;
}

export interface NewTable {
  /** Any ids are replaced. There may be no fields yet. */
  fields: readonly Field[];
  partitionBy?: readonly PartitionTerm[];
  sortBy?: readonly SortTerm[];
  properties?: Properties;
}

const OPEN_ATTEMPTS = 6;

/** An Iceberg table. What it shows is as of the last `refresh` or `commit`. Opening and reading write nothing. */
export class Table {
  readonly runtime: Runtime;
  /** What opens `store` in another thread. */
  readonly s3: S3Settings | undefined;
  readonly store: ObjectStore;
  readonly manifests: ManifestStore;
  readonly #catalog: Catalog;
  readonly #keeper: FolderKeeper | undefined;
  #state: TableState;
  #lastCommit: Promise<unknown> = Promise.resolve();
  /** Loads are numbered as they start, so that a slow one cannot put an older state in place of a newer. */
  #loadsStarted = 0;
  #loadShown = 0;

  /** Undefined if there is no such table. */
  static async find(reference: TableReference, access: TableAccess): Promise<Table | undefined> {
    const catalog = catalogOf(reference, access);
    const metadata = await retry(access.runtime, { attempts: OPEN_ATTEMPTS }, () => catalog.load());
    return metadata && new Table(reference, catalog, metadata, access);
  }

  static async open(reference: TableReference, access: TableAccess): Promise<Table> {
    const table = await Table.find(reference, access);
    if (table) return table;
    if (reference.catalog)
      throw new VarveError('config', `the catalog has no table ${reference.name}`, { fix: 'check the name' });
    throw new VarveError('config', `there is no table at ${reference.location}`, {
      fix: 'give the folder that holds metadata/v1.metadata.json or a later one, or a pipeline file that names a catalog',
    });
  }

  /** For writers: it also runs `repair`. Of several that race to create a table, all get the one that won. */
  static async openOrCreate(reference: TableReference, access: TableAccess, wanted: NewTable): Promise<Table> {
    const catalog = catalogOf(reference, access);
    return retry(access.runtime, { attempts: OPEN_ATTEMPTS }, async () => {
      let metadata = await catalog.load();
      if (!metadata) {
        const fields = assignFieldIds(wanted.fields);
        await catalog.create({
          schema: schemaToJson(0, fields),
          spec: specToJson(buildSpec(fields, wanted.partitionBy ?? []).spec),
          order: orderToJson(buildSortOrder(fields, wanted.sortBy ?? []).order),
          properties: { ...NEW_TABLE_PROPERTIES, ...wanted.properties },
        });
        metadata = await catalog.load();
      }
      if (!metadata) throw new VarveError('unavailable', `${catalog.name} was created, but does not show yet`);
      await catalog.tidy();
      return new Table(reference, catalog, metadata, access);
    });
  }

  private constructor(
    reference: TableReference,
    catalog: Catalog,
    metadata: TableMetadata,
    { runtime, s3, keeper }: TableAccess,
  ) {
    this.runtime = runtime;
    this.s3 = reference.catalog?.vended_credentials
      ? vendedSettings({ catalog: reference.catalog, name: reference.name }, s3)
      : s3;
    this.store = folderStore(runtime.store(this.s3), () => this.layout().folder);
    this.#keeper = keeper;
    this.manifests = new ManifestStore(runtime, this.store);
    this.#catalog = catalog;
    this.#state = new TableState(metadata);
  }

  /** As the user would write it. */
  get name(): string {
    return this.#catalog.name;
  }

  /** Hold on to this for a view that does not change. */
  get state(): TableState {
    return this.#state;
  }

  get location(): string {
    return this.#state.location;
  }

  get properties(): Properties {
    return this.#state.properties;
  }

  get snapshots(): Snapshot[] {
    return this.#state.snapshots;
  }

  get currentSnapshot(): Snapshot | undefined {
    return this.#state.currentSnapshot;
  }

  ancestors(from?: Snapshot): Generator<Snapshot> {
    return this.#state.ancestors(from);
  }

  layout(): TableLayout {
    return this.#state.layout();
  }

  async refresh(): Promise<TableState> {
    const load = ++this.#loadsStarted;
    const metadata = await this.#catalog.load();
    if (metadata?.['table-uuid'] !== this.#state.uuid) {
      throw new VarveError('position', `the table ${this.name} was ${metadata ? 'replaced' : 'deleted'} while in use`, {
        fix: 'if that was meant, start varve again',
      });
    }
    return this.#adopt(metadata, load);
  }

  /**
   * Reads from the table as last loaded. A process that was frozen may find that upkeep has deleted that version's
   * files since, and then it reads from the newest.
   */
  async readCurrent<Result>(read: (state: TableState) => Promise<Result>): Promise<Result> {
    for (;;) {
      const { state } = this;
      try {
        return await read(state);
      } catch (error) {
        if (kindOf(error) !== 'unreadable' || (await this.refresh()).isSameVersion(state)) throw error;
      }
    }
  }

  /** The data files of a snapshot, by default the current one. Those read with `metricIds` must not be added again. */
  async liveFiles(snapshot = this.currentSnapshot, metricIds?: MetricIds): Promise<LiveFile[]> {
    const state = this.#state;
    const { manifests } = await this.manifests.listOf(snapshot);
    return liveFilesOf(await this.manifests.readLive(state, manifests, metricIds));
  }

  /** The pairs in the header of a snapshot's manifest list. */
  async headerOf(snapshot: Snapshot): Promise<Properties> {
    return (await this.manifests.listOf(snapshot)).header;
  }

  /**
   * Applies the operation exactly once, retrying for as long as other writers win. After `unavailable` it may or may
   * not have been applied. Commits through one `Table` take turns, so an operation must not itself commit to it.
   */
  commit<Result>(operation: Operation<Result>, options: CommitOptions = {}): Promise<Committed<Result>> {
    const target = {
      runtime: this.runtime,
      store: this.store,
      catalog: this.#catalog,
      manifests: this.manifests,
      refresh: () => this.refresh(),
      adopt: (metadata: TableMetadata) => this.#adopt(metadata, ++this.#loadsStarted),
    };
    const keeper = this.#keeper;
    const commit = this.#lastCommit.then(() => runCommit(target, keptBy(keeper, this, operation), options));
    this.#lastCommit = commit.catch(() => {});
    return keeper ? commit.then((committed) => keeper.follow(this).then(() => committed)) : commit;
  }

  /**
   * Puts right the version hint, which a crash can leave behind, and deletes old metadata files, whose count it
   * returns. A writer should call it at start-up and now and then while idle. It also checks that the store is safe.
   */
  repair(options?: { dryRun?: boolean }): Promise<number> {
    return this.#catalog.tidy(options);
  }

  #adopt(metadata: TableMetadata, load: number): TableState {
    const state = metadata === this.#state.metadata ? this.#state : new TableState(metadata, this.#state);
    if (load > this.#loadShown) [this.#state, this.#loadShown] = [state, load];
    return state;
  }
}

function catalogOf(reference: TableReference, { runtime, s3, keeper }: TableAccess): Catalog {
  if (reference.catalog) return openNamingCatalog(reference, runtime, s3);
  const { location } = reference;
  // Users know a plain folder by its own name, and not by that of the table inside it.
  return new ServerlessCatalog(location, runtime, runtime.store(s3), keeper ? folderAround(location) : location);
}
