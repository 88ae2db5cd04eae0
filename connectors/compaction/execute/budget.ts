import { furtherColumnBytes, USUAL_COLUMNS } from '../../../core/pipeline/memory.ts';
import type { FileSettings } from '../../../core/table/layout.ts';
import { sumOf } from '../../../core/sum.ts';
import { KiB, MiB } from '../../../core/units.ts';
import type { ReadSizes, Rows } from './runs.ts';

/** How a task's memory is shared out. Garbage is not counted: the thread has an allowance of its own for that. */
export interface Budget {
  /** What very many columns cost beside their values. */
  columnBytes: number;
  /** For all inputs that are open at once, rows that were sorted in memory included. */
  readBytes: number;
  /** For rows that are sorted at once, before any output is open. A buffer that grows is held twice for a moment. */
  sortBytes: number;
  /** For the keys of equality deletes, before any rows are read. */
  deleteBytes: number;
  footerBytes: number;
  /** For the string dictionaries that inputs share. */
  dictionaryBytes: number;
  /** Spilled rows are read back in blocks of this size. */
  blockBytes: number;
  /** Row groups are copied to disk in pieces of at least this size. */
  downloadBytes: number;
  /** How much a merge sorts at a time. */
  gatherBytes: number;
  /** The row groups to write, as stored. */
  rowGroupBytes: number;
}

/** Below this, requests and batches are so small that a second pass over the rows is cheaper. */
export const MIN_STREAM_BYTES = 1.25 * MiB;
const BATCH_SHARE = 1 / 3;
/** Each column of a block costs a few objects, which outweigh a shorter stretch of values. */
const MIN_BLOCK_COLUMN_BYTES = 2 * KiB;
/** Of what an input holds that passes its share anyway. Smaller batches of very many columns would save little, and cost much time. */
const MIN_BATCH_SHARE = 1 / 16;
const MAX_BATCH_BYTES = 4 * MiB;
const MAX_DOWNLOAD_BYTES = 2 * MiB;
const MAX_FETCH_BYTES = 16 * MiB;
/** A window that is used up lies as garbage until a full collection, so windows take about twice this. */
const WINDOW_SHARE = 0.25;
const MAX_GATHER_BYTES = 6 * MiB;
/** Each gather ends a page in every column, and a page smaller than this costs more than its values. */
const MIN_PAGE_BYTES = 8 * KiB;
/** The writer holds a row group, its dictionaries, and parts of the one before that are being uploaded. */
const WRITER_BYTES_PER_ROW_GROUP_BYTE = 2.5;

export function budgetOf(taskBytes: number, settings: FileSettings, leafCount: number): Budget {
  const furtherColumns = Math.max(leafCount - USUAL_COLUMNS, 0);
  const columnBytes = Math.min(furtherColumnBytes(leafCount), taskBytes / 2);
  const memoryBytes = taskBytes - columnBytes;
  const rowGroupBytes = Math.min(settings.rowGroupBytes, Math.ceil(memoryBytes * 0.2));
  const footerBytes = memoryBytes * 0.05;
  const dictionaryBytes = memoryBytes * 0.03;
  const wideGatherBytes = Math.min(furtherColumns * MIN_PAGE_BYTES, memoryBytes * 0.12);
  const gatherBytes = Math.max(Math.min(memoryBytes * 0.03, MAX_GATHER_BYTES), wideGatherBytes);
  const writerBytes = rowGroupBytes * WRITER_BYTES_PER_ROW_GROUP_BYTE;
  const readBytes = memoryBytes - writerBytes - footerBytes - dictionaryBytes - 2 * gatherBytes;
  return {
    columnBytes,
    readBytes,
    downloadBytes: Math.min(readBytes / 32, MAX_DOWNLOAD_BYTES),
    sortBytes: memoryBytes * 0.4,
    deleteBytes: memoryBytes / 4,
    footerBytes,
    dictionaryBytes,
    blockBytes: Math.min(
      Math.max(MIN_STREAM_BYTES * BATCH_SHARE, leafCount * MIN_BLOCK_COLUMN_BYTES),
      readBytes * BATCH_SHARE,
    ),
    gatherBytes,
    rowGroupBytes,
  };
}

/** The least that reading these parts in turn takes. */
export function leastBytesFor(parts: readonly Rows[]): number {
  return heldBytesOf(parts) + MIN_STREAM_BYTES;
}

/** Shares out what pages and dictionaries leave. Windows get more, since each costs a request for every column. */
export function readSizesFor(inputs: readonly (readonly Rows[])[], readBytes: number): ReadSizes {
  const heldBytes = sumOf(inputs, heldBytesOf) / inputs.length;
  const excessBytes = heldBytes > readBytes / inputs.length ? heldBytes : 0;
  const spareBytes = Math.max(readBytes / inputs.length - heldBytes, Math.min(MIN_STREAM_BYTES, readBytes));
  return {
    batchBytes: Math.min(Math.max(spareBytes * BATCH_SHARE, excessBytes * MIN_BATCH_SHARE), MAX_BATCH_BYTES),
    fetchBytes: Math.min(spareBytes * WINDOW_SHARE, MAX_FETCH_BYTES),
  };
}

function heldBytesOf(parts: readonly Rows[]): number {
  return parts.reduce((most, part) => Math.max(most, part.heldBytes), 0);
}
