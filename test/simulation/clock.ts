import { setImmediate } from 'node:timers/promises';

interface Timer {
  atMs: number;
  fire(): void;
}

/** Time that passes only when nothing is left to run. Timers that are due together fire in the order they were set. */
export class SimulatedClock {
  nowMs = Date.UTC(2026, 0, 1);
  /** Latest first, so that the next one is popped. */
  private readonly timers: Timer[] = [];
  /** Resolves once all that a timer set going has run. */
  settle: () => Promise<unknown> = setImmediate;

  /** Returns a function that cancels it. */
  after(ms: number, fire: () => void): () => void {
    const timer = { atMs: this.nowMs + Math.max(Math.ceil(ms), 0), fire };
    const place = this.timers.findLastIndex((other) => other.atMs > timer.atMs) + 1;
    this.timers.splice(place, 0, timer);
    return () => void (this.timers.includes(timer) && this.timers.splice(this.timers.indexOf(timer), 1));
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => (cancel(), reject(signal!.reason));
      const cancel = this.after(ms, () => (signal?.removeEventListener('abort', abort), resolve()));
      signal?.addEventListener('abort', abort, { once: true });
    });
  }

  /** Fires the next timer, and lets all that follows from it run. */
  async step(): Promise<void> {
    const timer = this.timers.pop();
    if (timer) {
      // A test may have moved the time on, and then what fell due meanwhile is late.
      this.nowMs = Math.max(this.nowMs, timer.atMs);
      timer.fire();
    }
    await this.settle();
  }

  /** Passes time until the promise settles. */
  async until<T>(promise: Promise<T>, limitMs = 3_600_000): Promise<T> {
    const deadline = this.nowMs + limitMs;
    let settled = false;
    void promise.catch(() => {}).then(() => (settled = true));
    await this.settle();
    while (!settled) {
      if (this.nowMs > deadline) throw new Error(`nothing came of it in ${limitMs} simulated ms`);
      await this.step();
    }
    return promise;
  }

  pass(ms: number): Promise<void> {
    return this.until(this.sleep(ms), ms + 1);
  }
}
