import { VarveError } from '../errors.ts';
import type { RawNumber } from './exact-json.ts';
import type { SchemaJson, SortOrderJson, SpecJson } from './layout-json.ts';

export const FORMAT_VERSION = 2;
export const MAIN = 'main';

/** An Iceberg metadata file, as it is spelled. Never changed once made. Fields that varve does not know ride along. */
export interface TableMetadata {
  readonly 'format-version': number;
  readonly 'table-uuid': string;
  readonly location: string;
  readonly 'last-sequence-number': number;
  readonly 'last-updated-ms': number;
  readonly 'last-column-id': number;
  readonly 'last-partition-id': number;
  readonly 'current-schema-id': number;
  readonly schemas: readonly SchemaJson[];
  readonly 'default-spec-id': number;
  readonly 'partition-specs': readonly SpecJson[];
  readonly 'default-sort-order-id': number;
  readonly 'sort-orders': readonly SortOrderJson[];
  readonly properties: Readonly<Record<string, string>>;
  readonly 'current-snapshot-id'?: bigint | null;
  readonly refs: Readonly<Record<string, RefJson>>;
  readonly snapshots: readonly SnapshotJson[];
  readonly 'snapshot-log': readonly { 'snapshot-id': bigint; 'timestamp-ms': number }[];
  readonly 'metadata-log': readonly { 'metadata-file': string; 'timestamp-ms': number }[];
  readonly statistics?: readonly StatisticsJson[];
  readonly 'partition-statistics'?: readonly StatisticsJson[];
}

export interface SnapshotJson {
  readonly 'snapshot-id': bigint;
  readonly 'parent-snapshot-id'?: bigint | null;
  /** Missing from snapshots that were made under version 1. */
  readonly 'sequence-number'?: number;
  readonly 'timestamp-ms': number;
  readonly 'manifest-list': string;
  readonly summary?: Readonly<Record<string, string>>;
  readonly 'schema-id'?: number;
}

export interface RefJson {
  readonly 'snapshot-id': bigint;
  readonly type: 'branch' | 'tag';
  readonly 'min-snapshots-to-keep'?: number;
  readonly 'max-snapshot-age-ms'?: number | RawNumber;
}

interface StatisticsJson {
  readonly 'snapshot-id': bigint;
  readonly 'statistics-path': string;
}

/** Checks parsed metadata, and fills in what a writer may leave out. */
export function checkMetadata(json: unknown, source: string): TableMetadata {
  const given = (json ?? {}) as Partial<TableMetadata>;
  const version = given['format-version'];
  if (typeof version === 'number' && version !== FORMAT_VERSION) {
    const upgrade = "upgrade it in another engine: ALTER TABLE ... SET TBLPROPERTIES ('format-version'='2')";
    throw new VarveError('unreadable', `${source} is Iceberg version ${version}, and varve works with version 2`, {
      fix: version < FORMAT_VERSION ? upgrade : 'use a table of version 2',
    });
  }
  const missing = REQUIRED_KEYS.find((key) => given[key] === undefined || given[key] === null);
  if (missing) throw new VarveError('unreadable', `${source} is not Iceberg table metadata: it has no "${missing}"`);
  const currentId = given['current-snapshot-id'] ?? NO_SNAPSHOT;
  const main: Record<string, RefJson> = { [MAIN]: { 'snapshot-id': currentId, type: 'branch' } };
  return {
    ...(given as TableMetadata),
    properties: given.properties ?? {},
    refs: { ...(currentId === NO_SNAPSHOT ? {} : main), ...given.refs },
    snapshots: given.snapshots ?? [],
    'snapshot-log': given['snapshot-log'] ?? [],
    'metadata-log': given['metadata-log'] ?? [],
  };
}

const NO_SNAPSHOT = -1n;
const REQUIRED_KEYS = [
  'format-version',
  'table-uuid',
  'location',
  'last-sequence-number',
  'last-updated-ms',
  'last-column-id',
  'last-partition-id',
  'current-schema-id',
  'schemas',
  'default-spec-id',
  'partition-specs',
  'default-sort-order-id',
  'sort-orders',
] as const;
