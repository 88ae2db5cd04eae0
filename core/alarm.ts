import type { Runtime } from './runtime.ts';

/** Sleeps until the time is up or the signal aborts, whichever comes first. Never throws. */
export async function pause(runtime: Runtime, ms: number, signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await runtime.sleep(ms, signal).catch(() => {});
}

/** A sleep that can be cut short again and again. A ring while nobody waits cuts the next wait short. */
export class Alarm {
  private readonly runtime: Runtime;
  private rung = new AbortController();

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  ring(): void {
    this.rung.abort();
  }

  async wait(ms: number): Promise<void> {
    await pause(this.runtime, ms, this.rung.signal);
    this.rung = new AbortController();
  }
}
