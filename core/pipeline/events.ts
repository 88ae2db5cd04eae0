/** What a pipeline reports, as plain data. Logs, progress and metrics are all derived from these. */
export type PipelineEvent =
  | { type: 'splitsAssigned'; splitIds: readonly string[] }
  | { type: 'recordsRead'; count: number; bytes: number; offsets: number }
  | { type: 'backlogMeasured'; offsets: number }
  | { type: 'recordsDropped'; count: number; reason: 'filtered' | 'tombstone' }
  | { type: 'recordsRejected'; count: number; example: string }
  | { type: 'valuesSetAside'; rowCount: number }
  | { type: 'fileWritten'; location: string; rowCount: number; sizeBytes: number; reason: RollReason }
  | { type: 'epochsCommitted'; rowCount: number; rejectCount: number; durationMs: number }
  | { type: 'lanesRewound'; cause: string }
  | { type: 'schemaChanged'; table: string; changes: readonly string[] }
  | { type: 'attemptFailed'; action: string; cause: string }
  | { type: 'filesCompacted'; table: string; filesIn: number; filesOut: number; bytesIn: number; bytesOut: number }
  /** For what only a log line needs. */
  | { type: 'noted'; level: 'debug' | 'info' | 'warn'; message: string };

export type RollReason = 'size' | 'commit' | 'memory' | 'schema';
