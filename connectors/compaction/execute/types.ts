import type { Scalar } from '../../../core/columns/values.ts';
import type { S3Settings } from '../../../core/storage/store.ts';
import type { DataFile, FileSettings, PartitionSpec, TableLayout } from '../../../core/table/layout.ts';

/** One rewrite, as plain data. Its progress counts input rows. */
export interface RewriteInput {
  /** The schema, partition spec and sort order that the new files get. */
  layout: TableLayout;
  settings: FileSettings;
  s3?: S3Settings;
  /** Every spec of the table. A column that a file lacks may be one of its identity partition values. */
  specs: readonly PartitionSpec[];
  /** The table property `schema.name-mapping.default`, for files without field ids. */
  nameMapping?: string;
  /** With no sort order, rows come out in the order of this list. */
  files: readonly RewriteFile[];
  spill: Spill;
  /** Goes into the names of the new files, so that they are known as one run. */
  run?: string;
  /** Rewrites only these rows. Tasks over the same files whose ranges cover all keys must be committed together. */
  range?: KeyRange;
}

export interface RewriteFile {
  file: DataFile;
  /** The position and equality delete files that apply to it. */
  deletes: readonly DataFile[];
}

export interface Spill {
  /** With no closing slash. Tasks may share it. */
  folder: string;
  /** The most that this task may keep there at once. */
  maxBytes: number;
}

/**
 * Values of the first sort key, after its transform, in the sort's direction: for a descending key, `from` is the
 * larger. Nulls belong to the range that is open at the end where they sort.
 */
export interface KeyRange {
  from?: Scalar;
  /** Exclusive. */
  to?: Scalar;
}

export interface RewriteOutput {
  /** Uploaded, not committed. The files of each partition are in sort order and form one run. */
  files: DataFile[];
  /** Input rows inside the range, deleted ones included. Over all ranges, they add up to the inputs' row counts. */
  rowsRead: number;
  rowsDeleted: number;
  /** Row groups that were carried over without being encoded again. */
  rowGroupsCopied: number;
  bytesSpilled: number;
}
