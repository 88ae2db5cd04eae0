import type { Runtime } from '../../core/runtime.ts';

/** Whether `work` ends within the time. Leaves no timer behind, and rejects if the signal aborts first. */
export async function within(
  runtime: Runtime,
  ms: number,
  work: Promise<unknown>,
  signal?: AbortSignal,
): Promise<boolean> {
  signal?.throwIfAborted();
  const timer = new AbortController();
  const stop = (): void => timer.abort();
  signal?.addEventListener('abort', stop);
  try {
    return await Promise.race([work.then(() => true), runtime.sleep(ms, timer.signal).then(() => false)]);
  } finally {
    signal?.removeEventListener('abort', stop);
    stop();
  }
}
