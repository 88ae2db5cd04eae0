import type { Column } from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import type { Component, Context } from './component.ts';
import type { BadRecord, FormatDefinition } from './format.ts';
import type { Configured } from './pipeline.ts';

/** A source is a set of splits, each a sequence of records that can be read again from any offset. */
export interface SourceDefinition<Options = unknown, Details = unknown> extends Component<'source', Options> {
  /** Whether the splits end by themselves, as files do. A run of such a source stops when all are stored. */
  bounded: boolean;
  /** Columns that the source adds after the format's, such as a record's offset or key. */
  fields?(options: Options): readonly Field[];
  /** Runs in the coordinator. It must not join a group or change anything, because `varve check` calls it too. */
  openEnumerator(options: Options, context: SourceContext): Promise<Enumerator<Details>>;
  /** Runs in a lane. The assignments never change: after a rebalance or a rewind, a new reader is opened. */
  openReader(options: Options, assignments: readonly Assignment<Details>[], context: ReaderContext): Promise<Reader>;
}

export function defineSource<Options, Details = undefined>(
  definition: Omit<SourceDefinition<Options, Details>, 'kind'>,
): SourceDefinition<Options, Details> {
  return { kind: 'source', ...definition };
}

export interface SourceContext extends Context {
  /** For sources that must know the format to cut their input into records. */
  format: Configured<FormatDefinition>;
}

export interface ReaderContext extends SourceContext {
  /** For all of the reader's buffers together. One batch that is larger may pass it, up to the stated limits. */
  memoryBytes: number;
}

export interface Split<Details = unknown> {
  /** Its key in the table's position, the same in every run: "clicks/3". */
  id: string;
  /** For messages: "topic clicks, partition 3". */
  label: string;
  /** Differs when the same id no longer means the same records: a topic's id, a file's fingerprint. */
  identity: string;
  /** The first offset that can still be read. */
  earliest: number;
  /** The offset after the last record that can be read just now. */
  end: number;
  /** The offset after the last record written, if an open transaction keeps that beyond `end`. */
  written?: number;
  /** Why its bounds are unknown just now. They are then 0 and Infinity. Only under `allowUnreachable`. */
  unreachable?: string;
  /** Plain data for the reader. */
  details: Details;
}

export interface Enumerator<Details = unknown> {
  /**
   * Every split as it is now, with fresh bounds. Called again every few seconds unless the source is bounded. With
   * `allowUnreachable`, a split that does not answer may be marked so, and need not fail the call.
   */
  discover(options?: { allowUnreachable?: boolean }): Promise<Split<Details>[]>;
  /** Says what a changed identity means here: "the topic was deleted and created again". */
  readonly replacedCause: string;
  /** Where each split starts on a pipeline's first run. Without it, and for later splits, that is `earliest`. */
  firstOffsets?(splits: readonly Split<Details>[]): Promise<number[]>;
  /** For audits: whether each split may lose records from its middle, as a compacted topic does. By default none may. */
  thinned?(splits: readonly Split<Details>[]): Promise<boolean[]>;
  /** For take-overs: where another reader's group stands, by split id. Throws unless all its members have left. */
  offsetsOfStoppedGroup?(groupId: string, splits: readonly Split<Details>[]): Promise<Map<string, number>>;
  /** Shares the splits with other replicas. Without it, this process reads them all. */
  join?(member: Member): Promise<void>;
  /** Hears the offsets that the table now holds, by split id. A courtesy for lag tools, so failures are only logged. */
  committed?(offsets: ReadonlyMap<string, number>): Promise<void>;
  /** Leaves the group. */
  close(): Promise<void>;
}

/** The coordinator, as a group sees it. Ownership only saves work: the table's position keeps rows from doubling. */
export interface Member {
  /** These splits, and no others, are now this replica's. */
  assign(splitIds: readonly string[]): void;
  /** Stops reading and commits what was read. It never rejects but may take long, so wait for it with a deadline. */
  release(): Promise<void>;
  /** Membership failed in a way that no retry mends. */
  fail(error: unknown): void;
}

export interface Assignment<Details = unknown> {
  split: Split<Details>;
  from: number;
  /** Read nothing at or past this offset. Infinity in a service. */
  until: number;
}

export interface Reader {
  /**
   * The next records, or undefined if none came within about half a second. One call at a time.
   *
   * Throws `unavailable` when its own retries fail, and `position` when an offset is outside its split or the split's
   * identity changed. The coordinator then checks the position against fresh bounds, and reads on if it fits.
   */
  read(): Promise<RawBatch | undefined>;
  /** Also ends a waiting `read`. Safe to call twice. */
  close(): Promise<void>;
}

/** The length of a record that has no value at all. */
export const TOMBSTONE = -1;

/** Undecoded records. Its memory may be used again by the reader's next `read`. */
export interface RawBatch {
  /** In record order. Each starts where the split's last span ended. */
  spans: readonly Span[];
  length: number;
  bytes: Uint8Array;
  /** Where each record's value lies in `bytes`. These arrays may be longer than `length`. */
  starts: Int32Array;
  lengths: Int32Array;
  /** What the format's `FileLayout` learned from the file and its decoder needs, such as column names or a schema. */
  fileHeader?: unknown;
  /** The source's own columns, as its `fields` lists them, with one row for each record. A key may be bad too. */
  columns?(reject?: (bad: BadRecord) => void): readonly Column[];
  /** For errors and rejects, so it need not be fast. */
  describe(record: number): RecordDetails;
}

/** A stretch of one split that a batch covers. It may hold no records: markers and aborted records take offsets too. */
export interface Span {
  splitId: string;
  from: number;
  /** Exclusive. */
  to: number;
  recordCount: number;
  /** What routing by topic goes by. By default, the split id up to its last slash. */
  topic?: string;
}

export interface RecordDetails {
  splitId: string;
  offset: number;
  /** For messages: "topic clicks, partition 3, offset 17", or a file and line. */
  place: string;
  /** A better `place` that takes long to find, such as a line deep in a large file. For an error that stops the run. */
  findPlace?(): Promise<string>;
  /** Where a record that is being read a second time first came from. */
  origin?: { splitId: string; identity: string; offset: number };
  timestampMs?: number;
  key?: Uint8Array;
  headers?: readonly { key: string; value: Uint8Array | undefined }[];
}
