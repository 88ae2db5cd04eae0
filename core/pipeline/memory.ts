import { KiB, MiB } from '../units.ts';
import type { Limits } from './pipeline.ts';

/** Node's own code, and the main thread with its clients and the table's metadata. */
const MAIN_THREAD_BYTES = 144 * MiB;
/** The part of that for objects and typed arrays. */
export const MAIN_HEAP_BYTES = 56 * MiB;
/** A thread's stack, compiled code and empty heap pages, and what the allocator keeps back. */
const THREAD_UNSEEN_BYTES = 40 * MiB;
/** Ingest makes buffers of many sizes, so the allocator keeps back more. */
const INGEST_UNSEEN_BYTES = 24 * MiB;
/** A thread's live objects, and room for garbage. */
const THREAD_HEAP_BYTES = 40 * MiB;
const LEAST_LANE_BYTES = 24 * MiB;
const READER_SHARE = 0.2;
/** For the batch on its way between the two, and for a buffer's old copy while it grows. */
const SPARE_SHARE = 0.22;
const TASK_YOUNG_SHARE = 0.12;
const MOST_READER_BYTES = 64 * MiB;
/** The shares allow for this many. */
export const USUAL_COLUMNS = 100;
const BYTES_PER_FURTHER_COLUMN = 80 * KiB;

/** One lane's part of `limits.memory`. */
export interface LaneBudget {
  readerBytes: number;
  /** A running task takes `taskBytes` of it. */
  writerBytes: number;
  taskBytes: number;
  /** All that the lane's thread may hold in objects and typed arrays, garbage included. */
  threadBytes: number;
  /** How much garbage may gather between young collections, where that is not the usual amount. */
  youngBytes?: number;
  /** What very many columns take of `threadBytes`. */
  setAsideBytes?: number;
}

/** Below this, no budget could be kept. */
export function leastMemoryBytes(threads: number): number {
  return MAIN_THREAD_BYTES + threads * (THREAD_UNSEEN_BYTES + THREAD_HEAP_BYTES + LEAST_LANE_BYTES);
}

/** What very many columns cost unseen: each has small buffers of its own, between which the allocator leaves gaps. */
export function furtherColumnBytes(leafCount: number): number {
  return Math.max(leafCount - USUAL_COLUMNS, 0) * BYTES_PER_FURTHER_COLUMN;
}

export function laneBudget({ memoryBytes, threads }: Limits, ingests: boolean): LaneBudget {
  const shareBytes = Math.floor((memoryBytes - MAIN_THREAD_BYTES) / threads);
  const laneBytes = Math.max(shareBytes - THREAD_UNSEEN_BYTES - THREAD_HEAP_BYTES, LEAST_LANE_BYTES);
  const threadBytes = laneBytes + THREAD_HEAP_BYTES;
  if (!ingests) {
    // A merge holds a batch of each input for a while. With more time between collections, those still die young.
    const youngBytes = Math.floor(laneBytes * TASK_YOUNG_SHARE);
    return { readerBytes: 0, writerBytes: 0, taskBytes: laneBytes, threadBytes: threadBytes - youngBytes, youngBytes };
  }
  const readerBytes = Math.min(Math.floor(laneBytes * READER_SHARE), MOST_READER_BYTES);
  const writerBytes = Math.floor(laneBytes * (1 - SPARE_SHARE)) - readerBytes;
  return {
    readerBytes,
    writerBytes,
    taskBytes: Math.floor(writerBytes / 2),
    threadBytes: threadBytes - INGEST_UNSEEN_BYTES,
  };
}
