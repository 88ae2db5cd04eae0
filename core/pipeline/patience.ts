import { messageOf } from '../errors.ts';
import { retry } from '../retry.ts';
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
  persist<T>(action: string, attempt: (isRetry: boolean) => Promise<T>): Promise<T> {
    const { runtime, emit } = this.context;
    const startedMs = runtime.now();
    let isRetry = false;
    const onRetry = (error: unknown): void => {
      isRetry = true;
      emit({ type: 'attemptFailed', action, cause: messageOf(error) });
    };
    return retry(runtime, { givesUp: () => this.hasRunOut(startedMs), onRetry }, () => attempt(isRetry));
  }
}
