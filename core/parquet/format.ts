// The parts of parquet.thrift that varve uses, under the names that they have there.
import { binary, bool, i32, i64, i8, list, optional, struct, text, type ValueOf } from './thrift.ts';

export const MAGIC = Uint8Array.from(Buffer.from('PAR1'));

export const PhysicalType = {
  BOOLEAN: 0,
  INT32: 1,
  INT64: 2,
  INT96: 3,
  FLOAT: 4,
  DOUBLE: 5,
  BYTE_ARRAY: 6,
  FIXED_LEN_BYTE_ARRAY: 7,
} as const;

export const ConvertedType = {
  UTF8: 0,
  MAP: 1,
  MAP_KEY_VALUE: 2,
  LIST: 3,
  ENUM: 4,
  DECIMAL: 5,
  DATE: 6,
  TIME_MILLIS: 7,
  TIME_MICROS: 8,
  TIMESTAMP_MILLIS: 9,
  TIMESTAMP_MICROS: 10,
  UINT_8: 11,
  UINT_16: 12,
  UINT_32: 13,
  UINT_64: 14,
  INT_8: 15,
  INT_16: 16,
  INT_32: 17,
  INT_64: 18,
  JSON: 19,
  BSON: 20,
  INTERVAL: 21,
} as const;

export const Repetition = { REQUIRED: 0, OPTIONAL: 1, REPEATED: 2 } as const;

export const Encoding = {
  PLAIN: 0,
  PLAIN_DICTIONARY: 2,
  RLE: 3,
  BIT_PACKED: 4,
  DELTA_BINARY_PACKED: 5,
  DELTA_LENGTH_BYTE_ARRAY: 6,
  DELTA_BYTE_ARRAY: 7,
  RLE_DICTIONARY: 8,
  BYTE_STREAM_SPLIT: 9,
} as const;

export const Codec = { UNCOMPRESSED: 0, SNAPPY: 1, GZIP: 2, LZO: 3, BROTLI: 4, LZ4: 5, ZSTD: 6, LZ4_RAW: 7 } as const;
export const PageType = { DATA_PAGE: 0, INDEX_PAGE: 1, DICTIONARY_PAGE: 2, DATA_PAGE_V2: 3 } as const;
export const BoundaryOrder = { UNORDERED: 0, ASCENDING: 1, DESCENDING: 2 } as const;

/** Such as "ZSTD" for `nameOf(Codec, 6)`. */
export function nameOf(names: Readonly<Record<string, number>>, value: number): string {
  return Object.keys(names).find((name) => names[name] === value) ?? `number ${value}`;
}

const flag = optional(struct({}));
const TimeUnit = struct({ MILLIS: [1, flag], MICROS: [2, flag], NANOS: [3, flag] });
const TimeType = struct({ isAdjustedToUTC: [1, bool], unit: [2, TimeUnit] });

export type LogicalType = ValueOf<typeof LogicalType>;
export const LogicalType = struct({
  STRING: [1, flag],
  MAP: [2, flag],
  LIST: [3, flag],
  ENUM: [4, flag],
  DECIMAL: [5, optional(struct({ scale: [1, i32], precision: [2, i32] }))],
  DATE: [6, flag],
  TIME: [7, optional(TimeType)],
  TIMESTAMP: [8, optional(TimeType)],
  INTEGER: [10, optional(struct({ bitWidth: [1, i8], isSigned: [2, bool] }))],
  UNKNOWN: [11, flag],
  JSON: [12, flag],
  BSON: [13, flag],
  UUID: [14, flag],
  FLOAT16: [15, flag],
  VARIANT: [16, flag],
  GEOMETRY: [17, flag],
  GEOGRAPHY: [18, flag],
});

export type SchemaElement = ValueOf<typeof SchemaElement>;
export const SchemaElement = struct({
  type: [1, optional(i32)],
  type_length: [2, optional(i32)],
  repetition_type: [3, optional(i32)],
  name: [4, text],
  num_children: [5, optional(i32)],
  converted_type: [6, optional(i32)],
  scale: [7, optional(i32)],
  precision: [8, optional(i32)],
  field_id: [9, optional(i32)],
  logicalType: [10, optional(LogicalType)],
});

export type Statistics = ValueOf<typeof Statistics>;
export const Statistics = struct({
  max: [1, optional(binary)],
  min: [2, optional(binary)],
  null_count: [3, optional(i64)],
  distinct_count: [4, optional(i64)],
  max_value: [5, optional(binary)],
  min_value: [6, optional(binary)],
  is_max_value_exact: [7, optional(bool)],
  is_min_value_exact: [8, optional(bool)],
  nan_count: [9, optional(i64)],
});

const DataPageHeader = struct({
  num_values: [1, i32],
  encoding: [2, i32],
  definition_level_encoding: [3, i32],
  repetition_level_encoding: [4, i32],
});

const DataPageHeaderV2 = struct({
  num_values: [1, i32],
  num_nulls: [2, i32],
  num_rows: [3, i32],
  encoding: [4, i32],
  definition_levels_byte_length: [5, i32],
  repetition_levels_byte_length: [6, i32],
  is_compressed: [7, optional(bool)],
});

export type PageHeader = ValueOf<typeof PageHeader>;
export const PageHeader = struct({
  type: [1, i32],
  uncompressed_page_size: [2, i32],
  compressed_page_size: [3, i32],
  crc: [4, optional(i32)],
  data_page_header: [5, optional(DataPageHeader)],
  dictionary_page_header: [7, optional(struct({ num_values: [1, i32], encoding: [2, i32] }))],
  data_page_header_v2: [8, optional(DataPageHeaderV2)],
});

export type ColumnMetaData = ValueOf<typeof ColumnMetaData>;
export const ColumnMetaData = struct({
  type: [1, i32],
  encodings: [2, list(i32)],
  path_in_schema: [3, list(text)],
  codec: [4, i32],
  num_values: [5, i64],
  total_uncompressed_size: [6, i64],
  total_compressed_size: [7, i64],
  data_page_offset: [9, i64],
  dictionary_page_offset: [11, optional(i64)],
  statistics: [12, optional(Statistics)],
  encoding_stats: [13, optional(list(struct({ page_type: [1, i32], encoding: [2, i32], count: [3, i32] })))],
  bloom_filter_offset: [14, optional(i64)],
  bloom_filter_length: [15, optional(i32)],
});

export type ColumnChunk = ValueOf<typeof ColumnChunk>;
export const ColumnChunk = struct({
  file_path: [1, optional(text)],
  file_offset: [2, optional(i64)],
  /** Absent only where the column is encrypted. */
  meta_data: [3, optional(ColumnMetaData)],
  offset_index_offset: [4, optional(i64)],
  offset_index_length: [5, optional(i32)],
  column_index_offset: [6, optional(i64)],
  column_index_length: [7, optional(i32)],
  crypto_metadata: [8, flag],
});

export type SortingColumn = ValueOf<typeof SortingColumn>;
export const SortingColumn = struct({ column_idx: [1, i32], descending: [2, bool], nulls_first: [3, bool] });

export type RowGroup = ValueOf<typeof RowGroup>;
export const RowGroup = struct({
  columns: [1, list(ColumnChunk)],
  total_byte_size: [2, i64],
  num_rows: [3, i64],
  sorting_columns: [4, optional(list(SortingColumn))],
  file_offset: [5, optional(i64)],
  total_compressed_size: [6, optional(i64)],
});

export type FileMetaData = ValueOf<typeof FileMetaData>;
export const FileMetaData = struct({
  version: [1, i32],
  schema: [2, list(SchemaElement)],
  num_rows: [3, i64],
  row_groups: [4, list(RowGroup)],
  key_value_metadata: [5, optional(list(struct({ key: [1, text], value: [2, optional(text)] })))],
  created_by: [6, optional(text)],
  column_orders: [7, optional(list(struct({ TYPE_ORDER: [1, flag] })))],
  encryption_algorithm: [8, flag],
});

export type OffsetIndex = ValueOf<typeof OffsetIndex>;
export const OffsetIndex = struct({
  page_locations: [1, list(struct({ offset: [1, i64], compressed_page_size: [2, i32], first_row_index: [3, i64] }))],
});

export type ColumnIndex = ValueOf<typeof ColumnIndex>;
export const ColumnIndex = struct({
  null_pages: [1, list(bool)],
  min_values: [2, list(binary)],
  max_values: [3, list(binary)],
  boundary_order: [4, i32],
  null_counts: [5, optional(list(i64))],
});

/** A row group as stored, ready to be placed in a file. */
export interface EncodedRowGroup {
  rowCount: number;
  sortingColumns?: SortingColumn[];
  chunks: readonly EncodedChunk[];
}

/** Offsets may count from anywhere, such as the file that the chunk came from. Placing it moves them all alike. */
export interface EncodedChunk {
  meta: ColumnMetaData;
  /** All of its pages, from `chunkStart` on, in any number of pieces. */
  bytes: readonly Uint8Array[];
  /** Still encoded, as it holds no offsets. */
  columnIndex?: Uint8Array;
  offsetIndex?: OffsetIndex;
  /** With its header. */
  bloomFilter?: Uint8Array;
}

/** Where a chunk's first page is. Some writers give a dictionary offset of 0 to mean none. */
export function chunkStart({ dictionary_page_offset, data_page_offset }: ColumnMetaData): number {
  return Math.min(dictionary_page_offset || Infinity, data_page_offset || Infinity);
}
