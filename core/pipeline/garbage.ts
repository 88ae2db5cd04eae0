import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Below this share of the allowance in garbage, a collection is not worth its time. */
const WORTHWHILE_SHARE = 1 / 8;

type Collect = (options: { type: 'minor' | 'major' }) => void;

/**
 * V8 sizes its heap by the machine and lets dead typed arrays pile up, so a thread would pass its share of
 * `limits.memory` on garbage alone. Call the result often: it collects when the thread holds more than it may.
 */
export function garbageLimiter(allowedBytes: number): () => void {
  const collect = runInNewContext('gc') as Collect;
  const slackBytes = allowedBytes * WORTHWHILE_SHARE;
  let limitBytes = allowedBytes;
  return () => {
    if (heldBytes() <= limitBytes) return;
    collect({ type: 'minor' });
    if (heldBytes() <= limitBytes - slackBytes / 2) return;
    collect({ type: 'major' });
    limitBytes = Math.max(allowedBytes, heldBytes() + slackBytes);
  };
}

/** For the whole process, before a thread that limits its garbage starts. */
export function allowGarbageLimits(): void {
  setFlagsFromString('--expose-gc');
  // Otherwise a collection frees typed arrays some time later, and the measure right after it is too high.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');
}

function heldBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}
