import { kindOf } from './errors.ts';
import type { Runtime } from './runtime.ts';

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 10_000;

/** Doubles with each failure. Half of it is random, so that replicas that failed together do not retry together. */
export function backoffMs(runtime: Runtime, failures: number): number {
  const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS);
  return (ceiling * (1 + runtime.random())) / 2;
}

export interface RetryOptions {
  /** With no `attempts`, `signal` or `givesUp`, the retries never end. */
  attempts?: number;
  /** Asked after each failure. */
  givesUp?(): boolean;
  signal?: AbortSignal;
  onRetry?(error: unknown): void;
}

/** Runs `action` again for as long as it fails as `unavailable`. */
export async function retry<T>(runtime: Runtime, options: RetryOptions, action: () => Promise<T>): Promise<T> {
  const { attempts, signal, givesUp, onRetry } = options;
  for (let attempt = 1; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      if (kindOf(error) !== 'unavailable' || attempt === attempts || signal?.aborted || givesUp?.()) throw error;
      onRetry?.(error);
      await runtime.sleep(backoffMs(runtime, attempt), signal);
    }
  }
}
