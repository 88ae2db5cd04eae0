import { kindOf, messageOf } from '../errors.ts';
import { backoffMs } from '../retry.ts';
import { MINUTE_MS, SECOND_MS } from '../units.ts';
import type { Context } from './component.ts';

/** At the start, a service that does not answer is more likely misnamed than down. */
const STARTING_MS = 5 * SECOND_MS;
const BATCH_RUN_MS = 5 * MINUTE_MS;
/** Under the 30 s that Kubernetes leaves after SIGTERM. */
const STOPPING_MS = 20 * SECOND_MS;

/** How long a run puts up with an outage. A service that has started never gives up. */
export class Patience {
  private readonly context: Context;
  private readonly stopping: AbortSignal;
  private limitMs = STARTING_MS;

  constructor(context: Context, stopping: AbortSignal) {
    this.context = context;
    this.stopping = stopping;
  }

  started(endsByItself: boolean): void {
    this.limitMs = endsByItself ? BATCH_RUN_MS : Infinity;
  }

  hasRunOut(failingSinceMs: number): boolean {
    const limitMs = this.stopping.aborted ? Math.min(this.limitMs, STOPPING_MS) : this.limitMs;
    return this.context.runtime.now() - failingSinceMs > limitMs;
  }

  /** Tries again while the attempt fails as `unavailable`. */
  async persist<T>(action: string, attempt: (isRetry: boolean) => Promise<T>): Promise<T> {
    const { runtime, emit } = this.context;
    const startedMs = runtime.now();
    for (let failures = 0; ;) {
      try {
        return await attempt(failures > 0);
      } catch (error) {
        if (kindOf(error) !== 'unavailable' || this.hasRunOut(startedMs)) throw error;
        emit({ type: 'attemptFailed', action, cause: messageOf(error) });
        await runtime.sleep(backoffMs(runtime, ++failures));
      }
    }
  }
}
