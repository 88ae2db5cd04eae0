import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MiB } from '../units.ts';

/** A young collection takes under a millisecond. Left longer, dead typed arrays make V8 start a full one, at twenty. */
const YOUNG_GARBAGE_BYTES = 8 * MiB;
/** Until this share of what is live has been added, a full collection is not worth its time. */
const WORTHWHILE_SHARE = 1 / 8;

const LOOK_EVERY_MS = 200;
const MOST_EMPTY_BYTES = 40 * MiB;

type Collect = (options: { type: 'minor' | 'major'; flavor?: 'last-resort' }) => void;

/**
 * V8 sizes its heap by the machine and lets dead typed arrays pile up, so a thread would pass its share of
 * `limits.memory` on garbage alone. Call the result between slices of work: it collects what is due. Its
 * argument is how much of the allowance is spoken for at the moment.
 */
export function garbageLimiter(allowedBytes: number, youngBytes = YOUNG_GARBAGE_BYTES): (lessBytes?: number) => void {
  const collect = runInNewContext('gc') as Collect;
  let worthwhileBytes = 0;
  let settledBytes = 0;
  return (lessBytes = 0) => {
    const bytes = heldBytes();
    settledBytes = Math.min(settledBytes, bytes);
    if (bytes - settledBytes < youngBytes) return;
    collect({ type: 'minor' });
    settledBytes = heldBytes();
    if (settledBytes <= Math.max(allowedBytes - lessBytes, worthwhileBytes)) return;
    collect({ type: 'major' });
    settledBytes = heldBytes();
    worthwhileBytes = settledBytes * (1 + WORTHWHILE_SHARE);
  };
}

/**
 * Takes over from V8's own pacing, for the whole process, until the result is called. It must come before any thread
 * that limits its garbage starts. This thread has no slices of work, so a timer looks after it.
 */
export function takeOverCollection(allowedBytes: number): () => void {
  setFlagsFromString('--expose-gc');
  // Otherwise a collection frees typed arrays some time later, and the measure right after it is too high.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');
  // With a small heap beside large buffers, V8 would mark all of it several times a second: a sixth of the CPU time.
  setFlagsFromString('--heap-growing-percent=500');
  // A batch is mostly alive at a collection, so V8 would make its columns old from the start, and their arrays with them.
  setFlagsFromString('--no-allocation-site-pretenuring');
  const limitGarbage = garbageLimiter(allowedBytes);
  const collect = runInNewContext('gc') as Collect;
  const timer = setInterval(() => {
    limitGarbage();
    const { total_heap_size, used_heap_size } = getHeapStatistics();
    // Only a worker's young heap can be capped. This one's grows with each large commit, until it is told to shrink.
    if (total_heap_size - used_heap_size > MOST_EMPTY_BYTES) collect({ type: 'major', flavor: 'last-resort' });
  }, LOOK_EVERY_MS).unref();
  return () => {
    clearInterval(timer);
    setFlagsFromString('--heap-growing-percent=0');
  };
}

function heldBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}
