import type { Runtime } from '../../core/runtime.ts';

/** Limits on how much a round takes on, over all of its tables. A task that has started runs to its end. */
export class Caps {
  readonly maxBytes: number;
  /** The cap that has kept a task from starting, if any has. */
  reached: 'time' | 'bytes' | undefined;
  readonly #runtime: Runtime;
  readonly #deadlineMs: number;
  #bytesTaken = 0;

  constructor(runtime: Runtime, { maxBytes = Infinity, maxMs = Infinity } = {}) {
    this.maxBytes = maxBytes;
    this.#runtime = runtime;
    this.#deadlineMs = runtime.now() + maxMs;
  }

  /** Whether a task of this size may start. If so, it is counted. */
  admit(sizeBytes: number): boolean {
    if (this.#runtime.now() >= this.#deadlineMs) this.reached = 'time';
    else if (this.#bytesTaken + sizeBytes > this.maxBytes) this.reached = 'bytes';
    else {
      this.#bytesTaken += sizeBytes;
      return true;
    }
    return false;
  }
}
