import type { Field } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';

/** All that a thread needs to write data files for a table, as plain data. */
export interface TableLayout {
  tableUuid: string;
  /** The folder that new data files go under, with no closing slash. */
  dataLocation: string;
  schemaId: number;
  /** Every field has its id. */
  fields: readonly Field[];
  spec: PartitionSpec;
  order: SortOrder;
  /** Set when the files are also for readers that just list them. */
  folder?: PlainFolder;
}

export interface PlainFolder {
  location: string;
  /** For each partition field, the keys of its folders, such as `day` and `hour`. */
  keys: readonly (readonly string[])[];
}

export type Transform =
  | { kind: 'identity' | 'year' | 'month' | 'day' | 'hour' | 'void' }
  | { kind: 'bucket'; count: number }
  | { kind: 'truncate'; width: number };

export interface PartitionSpec {
  id: number;
  fields: readonly PartitionField[];
}

export interface PartitionField {
  id: number;
  name: string;
  sourceId: number;
  transform: Transform;
}

/** With no keys, the table is unsorted and the id is 0. */
export interface SortOrder {
  id: number;
  keys: readonly SortKey[];
}

export interface SortKey {
  sourceId: number;
  transform: Transform;
  descending: boolean;
  nullsFirst: boolean;
}

/** One value for each field of a partition spec. */
export type PartitionValues = readonly (Scalar | null)[];

/** A data or delete file, as a manifest describes it. */
export interface DataFile {
  content: 'data' | 'positionDeletes' | 'equalityDeletes';
  location: string;
  /** As manifests spell it, such as "PARQUET". */
  format: string;
  specId: number;
  partition: PartitionValues;
  rowCount: number;
  sizeBytes: number;
  /** By field id. */
  metrics: ReadonlyMap<number, ColumnMetrics>;
  /** Where each row group starts. */
  splitOffsets?: readonly number[];
  /** Set only when the file is in that order from end to end. */
  sortOrderId?: number;
  equalityIds?: readonly number[];
  referencedDataFile?: string;
}

export interface ColumnMetrics {
  sizeBytes?: number;
  valueCount?: number;
  nullCount?: number;
  nanCount?: number;
  /** In Iceberg's single-value encoding. */
  lower?: Uint8Array;
  upper?: Uint8Array;
}

/** How data files are cut and encoded. */
export interface FileSettings {
  fileBytes: number;
  /** As stored. */
  rowGroupBytes: number;
  rowGroupMaxRows: number;
  /** Before compression. */
  pageBytes: number;
  compression: 'zstd' | 'snappy' | 'gzip' | 'lz4' | 'none';
  encodings: 'compatible' | 'modern';
  /** The columns that get a bloom filter, with dots in nested names. */
  bloomFilters?: readonly string[];
  /** The user's pairs for every footer. */
  metadata: Readonly<Record<string, string>>;
}
