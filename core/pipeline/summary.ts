import type { Runtime } from '../runtime.ts';
import type { PipelineEvent } from './events.ts';

export interface RunSummary {
  /** Rows and rejects that this run is known to have committed. */
  rowCount: number;
  rejectCount: number;
  commitCount: number;
  /** The rest count work done, so after a rewind they count some records twice. */
  recordsRead: number;
  bytesRead: number;
  filteredCount: number;
  tombstoneCount: number;
  /** Rows with a value in `_rest`. */
  setAsideCount: number;
  fileCount: number;
  bytesWritten: number;
  durationMs: number;
}

/** Adds up a run's events. */
export function tally(runtime: Runtime): { count(event: PipelineEvent): void; summary(): RunSummary } {
  const startedMs = runtime.now();
  const totals = {
    rowCount: 0,
    rejectCount: 0,
    commitCount: 0,
    recordsRead: 0,
    bytesRead: 0,
    filteredCount: 0,
    tombstoneCount: 0,
    setAsideCount: 0,
    fileCount: 0,
    bytesWritten: 0,
  };

  function count(event: PipelineEvent): void {
    switch (event.type) {
      case 'epochsCommitted':
        totals.commitCount++;
        totals.rowCount += event.rowCount;
        totals.rejectCount += event.rejectCount;
        break;
      case 'recordsRead':
        totals.recordsRead += event.count;
        totals.bytesRead += event.bytes;
        break;
      case 'recordsDropped':
        totals[event.reason === 'filtered' ? 'filteredCount' : 'tombstoneCount'] += event.count;
        break;
      case 'valuesSetAside':
        totals.setAsideCount += event.rowCount;
        break;
      case 'fileWritten':
        totals.fileCount++;
        totals.bytesWritten += event.sizeBytes;
        break;
    }
  }

  return { count, summary: () => ({ ...totals, durationMs: runtime.now() - startedMs }) };
}
