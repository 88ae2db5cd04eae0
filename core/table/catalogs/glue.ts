import type { Glue, Table as GlueTable } from '@aws-sdk/client-glue';
import { awsCredentials, awsRegion, CLIENT_SETTINGS, isOutage } from '../../auth/aws.ts';
import { kindOf, messageOf, VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { isInside, joinLocation, resolveLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import type { TableMetadata } from '../metadata.ts';
import { booleanProperty, DELETE_OLD_METADATA } from '../properties.ts';
import type { NamingCatalog, Proposal, TableDescription } from './catalog.ts';
import { glueEntry } from './glue-table.ts';
import { firstMetadata, readMetadataFile, withPreviousLogged, writeMetadataFile } from './metadata-files.ts';

const NOT_FOUND = 'EntityNotFoundException';
const EXISTS = 'AlreadyExistsException';
const CONFLICT = 'ConcurrentModificationException';

/** A table in AWS Glue. Its entry names the current metadata file, and a commit swaps that under the entry's version. */
export class GlueCatalog implements NamingCatalog {
  readonly name: string;
  readonly guardsOnlyMain = false;
  readonly #options: CatalogOptions;
  readonly #database: { CatalogId: string | undefined; DatabaseName: string };
  readonly #tableName: string;
  readonly #location: string | undefined;
  readonly #runtime: Runtime;
  readonly #store: ObjectStore;
  readonly #files = new WeakMap<TableMetadata, string>();
  #latest: TableMetadata | undefined;
  #client: Promise<Glue> | undefined;

  constructor(
    { catalog, name, location }: { catalog: CatalogOptions; name: string; location?: string },
    runtime: Runtime,
    store: ObjectStore,
  ) {
    const parts = /^([^./]+)\.([^./]+)$/.exec(name.toLowerCase());
    if (!parts) {
      throw new VarveError('config', `"${name}" is not a Glue database and table`, {
        fix: 'write, for example, db.clicks; a URL for a new table goes in `location`',
      });
    }
    this.name = name;
    this.#options = catalog;
    this.#database = { CatalogId: catalog.catalog_id, DatabaseName: parts[1] };
    this.#tableName = parts[2];
    this.#location = location;
    this.#runtime = runtime;
    this.#store = store;
  }

  async load(): Promise<TableMetadata | undefined> {
    const file = (await this.#entry())?.Parameters!.metadata_location;
    if (file === undefined) return undefined;
    if (this.#latest && this.#files.get(this.#latest) === file) return this.#latest;
    return this.#remember(await readMetadataFile(this.#store, file), file);
  }

  async create(description: TableDescription): Promise<void> {
    const databaseLocation = await this.ensureNamespace();
    const { warehouse } = this.#options;
    const parent = databaseLocation || (warehouse && joinLocation(warehouse, `${this.#database.DatabaseName}.db`));
    const location = this.#location ?? (parent && joinLocation(parent, this.#tableName));
    if (!location) {
      throw new VarveError('config', `there is no place for ${this.name}: its Glue database has no location`, {
        fix: 'set catalog.warehouse or location, such as s3://lake/warehouse',
      });
    }
    const metadata = firstMetadata(description, resolveLocation(location), this.#runtime);
    await this.register(metadata, await writeMetadataFile(this.#store, this.#runtime, metadata));
  }

  async register(metadata: TableMetadata, file: string): Promise<void> {
    const TableInput = glueEntry(this.#tableName, metadata, file);
    await this.#call(`create ${this.name}`, EXISTS, (glue) => glue.createTable({ ...this.#database, TableInput }));
  }

  /** Returns the database's location. It looks first, because a role that may create tables often may not create it. */
  async ensureNamespace(): Promise<string | undefined> {
    const { CatalogId, DatabaseName: Name } = this.#database;
    const found = await this.#call(`load the database ${Name}`, NOT_FOUND, (glue) =>
      glue.getDatabase({ CatalogId, Name }),
    );
    if (found) return found.Database?.LocationUri;
    await this.#call(`create the database ${Name}`, EXISTS, (glue) =>
      glue.createDatabase({ CatalogId, DatabaseInput: { Name } }),
    );
    return undefined;
  }

  async commit({ base, next }: Proposal): Promise<TableMetadata | 'contested'> {
    const previous = this.#files.get(base)!;
    const entry = await this.#entry();
    if (entry?.Parameters!.metadata_location !== previous) return 'contested';
    const { VersionId } = entry;
    if (!VersionId) {
      throw new VarveError('denied', `Glue gives no version for ${this.name}, so commits could overwrite each other`, {
        fix: 'use AWS Glue itself, or a REST catalog',
      });
    }
    const metadata = withPreviousLogged(next, base, previous);
    const file = await writeMetadataFile(this.#store, this.#runtime, metadata, previous);
    const TableInput = glueEntry(this.#tableName, metadata, file, entry);

    // The commit point. The version comes from the very read that showed `previous`, so no commit can lie between.
    const updated = await this.#call(`commit to ${this.name}`, CONFLICT, (glue) =>
      glue.updateTable({ ...this.#database, TableInput, VersionId, SkipArchive: true }),
    );
    if (!updated) return 'contested';
    await this.#deleteUnlogged(base, metadata);
    return this.#remember(metadata, file);
  }

  /** Glue decides that. */
  async checkWritable(): Promise<void> {}

  /** Each commit deletes the metadata files that it drops from the log. */
  async tidy(): Promise<number> {
    return 0;
  }

  async #deleteUnlogged(base: TableMetadata, head: TableMetadata): Promise<void> {
    if (!booleanProperty(head.properties, DELETE_OLD_METADATA)) return;
    const logged = (metadata: TableMetadata): string[] => metadata['metadata-log'].map((item) => item['metadata-file']);
    const kept = new Set(logged(head));
    const old = logged(base).filter((file) => !kept.has(file) && isInside(file, head.location));
    await this.#store.delete(old).catch((error: unknown) => {
      // The commit stands.
      if (kindOf(error) === 'internal') throw error;
    });
  }

  async #entry(): Promise<GlueTable | undefined> {
    const found = await this.#call(`load ${this.name}`, NOT_FOUND, (glue) =>
      glue.getTable({ ...this.#database, Name: this.#tableName }),
    );
    const { table_type: type, metadata_location: file } = found?.Table?.Parameters ?? {};
    if (!found || (type?.toUpperCase() === 'ICEBERG' && file)) return found?.Table;
    throw new VarveError('config', `${this.name} is in Glue, but is not an Iceberg table`, {
      fix: 'choose another name',
    });
  }

  #remember(metadata: TableMetadata, file: string): TableMetadata {
    this.#files.set(metadata, file);
    return (this.#latest = metadata);
  }

  /** Sends a request once. Undefined if Glue answers with the `expected` error. */
  async #call<T>(action: string, expected: string, request: (glue: Glue) => Promise<T>): Promise<T | undefined> {
    const glue = await (this.#client ??= connect(this.#options));
    return request(glue).catch((error: Error) => {
      if (error.name === expected) return undefined;
      if (error instanceof VarveError) throw error;
      const message = `cannot ${action} in Glue: ${messageOf(error).split('\n')[0]} (${error.name})`;
      if (isOutage(error) || error.name === CONFLICT) throw new VarveError('unavailable', message);
      throw new VarveError('denied', message, {
        fix: 'check the region, the credentials and what they may do in Glue',
      });
    });
  }
}

async function connect({ uri: endpoint, aws = {} }: CatalogOptions): Promise<Glue> {
  const { Glue } = await import('@aws-sdk/client-glue');
  const region = await awsRegion(aws.region, 'catalog.aws.region');
  return new Glue({ ...CLIENT_SETTINGS, endpoint, region, credentials: await awsCredentials(aws, region) });
}
