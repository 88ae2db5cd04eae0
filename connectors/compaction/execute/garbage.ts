import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MiB } from '../../../core/units.ts';

/** The part of a thread's own allowance that dead buffers may take. */
const GARBAGE_BYTES = 20 * MiB;

/**
 * V8 lets some 100 MiB of dead buffers pile up before it looks for them, and knows nothing of a budget. The function
 * that this returns collects them once the thread's buffers have grown past it. With room to spare, it does nothing.
 */
export function garbageGuard(memoryBytes: number): () => void {
  const bufferBytes = (): number => getHeapStatistics().external_memory;
  const limit = bufferBytes() + memoryBytes + GARBAGE_BYTES;
  let collect: (() => void) | undefined;
  // The least since the last collection. Where live buffers pass the limit, collecting at each call would free nothing.
  let leastBytes = 0;
  return () => {
    const bytes = bufferBytes();
    leastBytes = Math.min(leastBytes, bytes);
    if (bytes < Math.max(limit, leastBytes + GARBAGE_BYTES)) return;
    (collect ??= collector())();
    leastBytes = bytes;
  };
}

/** Node offers it only under a flag, and only to contexts that are made after the flag is set. */
function collector(): () => void {
  setFlagsFromString('--expose-gc');
  return runInNewContext('gc');
}
