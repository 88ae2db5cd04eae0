import type { Span } from './source.ts';

/** What a pipeline reports, as plain data. Logs, progress and metrics are all derived from these. */
export type PipelineEvent =
  | { type: 'splitsAssigned'; splitIds: readonly string[] }
  | { type: 'recordsRead'; count: number; bytes: number; offsets: number; spans: readonly Span[] }
  /** About this replica's share. `splits` is empty for a bounded source, whose splits wait their turn. */
  | { type: 'backlogMeasured'; offsets: number; isAssigned: boolean; commitEveryMs: number; splits: SplitLag[] }
  | { type: 'recordsDropped'; count: number; reason: 'filtered' | 'tombstone' }
  | { type: 'recordsRejected'; count: number; example: string }
  | { type: 'valuesSetAside'; rowCount: number }
  | { type: 'fileWritten'; location: string; rowCount: number; sizeBytes: number; reason: RollReason }
  /** Finishing the files took `sealMs`, and the commit after it `durationMs`. */
  | { type: 'epochsCommitted'; rowCount: number; rejectCount: number; sealMs: number; durationMs: number }
  /** Another writer committed first, and the commit is tried again. */
  | { type: 'commitContested' }
  | { type: 'watermarkSeen'; watermarkMs: number }
  | { type: 'lanesRewound'; cause: string }
  | { type: 'schemaChanged'; table: string; changes: readonly string[] }
  | { type: 'attemptFailed'; action: string; cause: string }
  | { type: 'filesCompacted'; table: string; filesIn: number; filesOut: number; bytesIn: number; bytesOut: number }
  | ({ type: 'roundEnded'; table: string } & RoundFigures)
  /** For what only a log line needs. */
  | { type: 'noted'; level: 'debug' | 'info' | 'warn'; message: string };

export type RollReason = 'size' | 'commit' | 'memory' | 'schema';

export interface SplitLag {
  id: string;
  /** The table's position. */
  next: number;
  /** Undefined while the split cannot be reached. */
  end: number | undefined;
  /** No record that is not yet stored has waited longer than this. */
  lagMs: number;
}

/** How a round of compaction went, and how it left the table. */
export interface RoundFigures {
  durationMs: number;
  fileCount: number;
  depth: number;
  /** What the next round would rewrite if no more data came. */
  debtBytes: number;
  conflictCount: number;
  failureCount: number;
}
