import { MiB } from '../units.ts';
import type { Limits } from './pipeline.ts';

/** Node itself, the clients and the table's metadata. */
const MAIN_THREAD_BYTES = 96 * MiB;
/** A thread's heap and code, and the garbage that it has not yet collected. */
const THREAD_BYTES = 80 * MiB;
const LEAST_LANE_BYTES = 24 * MiB;
const READER_SHARE = 0.2;
const MOST_READER_BYTES = 64 * MiB;

/** One lane's part of `limits.memory`. */
export interface LaneBudget {
  readerBytes: number;
  /** A running task takes `taskBytes` of it. */
  writerBytes: number;
  taskBytes: number;
}

export function laneBudget({ memoryBytes, threads }: Limits, ingests: boolean): LaneBudget {
  const laneBytes = Math.max(Math.floor((memoryBytes - MAIN_THREAD_BYTES) / threads) - THREAD_BYTES, LEAST_LANE_BYTES);
  if (!ingests) return { readerBytes: 0, writerBytes: 0, taskBytes: laneBytes };
  const readerBytes = Math.min(Math.floor(laneBytes * READER_SHARE), MOST_READER_BYTES);
  const writerBytes = laneBytes - readerBytes;
  return { readerBytes, writerBytes, taskBytes: Math.floor(writerBytes / 2) };
}
