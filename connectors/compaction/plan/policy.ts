/**
 * Chooses what to rewrite in one partition. It must be pure, and name each candidate at most once. A round calls it
 * again after its merges have landed, so it must return nothing once there is nothing left to gain.
 */
export type CompactionPolicy = (candidates: readonly Candidate[], settings: PolicySettings) => Merge[];

/** A stretch of the sort key. Positions are ranks: only their order means anything. */
export interface Span {
  low: number;
  high: number;
}

/**
 * A data file, as metadata describes it. Files of one run whose bounds seem to overlap, as cut-off strings can, are
 * one candidate. In a table with no sort order, every span is 0 to 0.
 */
export interface Candidate extends Span {
  fileCount: number;
  sizeBytes: number;
  /** Shared by the outputs of one merge, which never overlap each other. Any other file is a run of its own. */
  run: string;
  /** When its newest row reached the table, or when it first gained deletes. Compaction does not move it. */
  changedMs: number;
  /** Why it is worth rewriting even alone: its rows are out of order, or it follows an old partition spec. */
  flaw: 'unsorted' | 'oldSpec' | undefined;
  /** An estimate of how much of it other engines have deleted. */
  deletedBytes: number;
  /** Its row groups take half of what a footer holds, so it is not small, whatever its size. */
  isFull?: boolean;
}

export interface PolicySettings {
  nowMs: number;
  /** Whether the table has a sort order. */
  sorted: boolean;
  /** Whether to go down to one run now, whatever it costs. */
  full: boolean;
  fileBytes: number;
  maxDepth: number;
  quietAfterMs: number;
  /** A merge passes these only when two candidates alone do. */
  maxTaskBytes: number;
  maxTaskFiles: number;
}

/** One task. Its candidates are replaced by one sorted run, in one commit. */
export interface Merge {
  candidates: readonly Candidate[];
  /** A word or two, for dry runs and logs. */
  reason: string;
  /** Ascending whole-number positions at which a new output file must start. */
  cuts?: readonly number[];
}
