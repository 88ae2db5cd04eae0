import type { SchemaJson, SortOrderJson, SpecJson } from '../layout-json.ts';
import type { TableMetadata } from '../metadata.ts';
import type { Properties } from '../properties.ts';
import type { Update } from '../updates.ts';

/** Where one table's current metadata is found, and swapped. */
export interface Catalog {
  /** The table, as the user would write it. */
  readonly name: string;
  /** Whether a commit notices only a rival that moved `main`, and not one that changed a property. */
  readonly guardsOnlyMain: boolean;
  load(): Promise<TableMetadata | undefined>;
  /** Does nothing if the table exists. */
  create(table: TableDescription): Promise<void>;
  /** Throws if it is not safe to change this table. Call it before writing anything for a commit. */
  checkWritable(metadata: TableMetadata): Promise<void>;
  /**
   * Sending one proposal again is safe. 'contested' means that the table has moved on from the base, perhaps by this
   * very proposal. After a throw, the proposal may have landed, or may still land.
   */
  commit(proposal: Proposal): Promise<TableMetadata | 'contested'>;
  /** Mends what a crash after a commit leaves undone. Returns how many old metadata files that deletes. */
  tidy(options?: { dryRun?: boolean }): Promise<number>;
}

/** A catalog that knows tables by name, and can take in one that exists. */
export interface NamingCatalog extends Catalog {
  ensureNamespace(): Promise<unknown>;
  /** Makes `file`, which holds `metadata`, the table's current version. Does nothing if the name is taken. */
  register(metadata: TableMetadata, file: string): Promise<void>;
}

export interface TableDescription {
  schema: SchemaJson;
  spec: SpecJson;
  order: SortOrderJson;
  properties: Properties;
}

export interface Proposal {
  /** As `load` or `commit` gave it. */
  base: TableMetadata;
  updates: readonly Update[];
  /** The base with the updates applied. */
  next: TableMetadata;
}
