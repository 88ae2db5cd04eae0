import { pause } from '../alarm.ts';
import { MINUTE_MS } from '../units.ts';
import type { Draft, Table, TableState } from './table.ts';

const LEASE_KEY = 'varve.lease';
const LEASE_MS = 5 * MINUTE_MS;
const RENEW_MS = 2 * MINUTE_MS;

/** Whether compaction should leave the table alone. A lease from a clock that is far ahead does not count. */
export function isLeased({ properties }: TableState, nowMs: number): boolean {
  const leftMs = Number.parseInt(properties[LEASE_KEY] ?? '0') - nowMs;
  return leftMs > 0 && leftMs < 2 * LEASE_MS;
}

/**
 * Keeps compaction off a table while its rows are changed. That only saves work: each commit checks its own files, so
 * a lease that runs out, or that another holder takes over, harms nothing.
 */
export class Lease {
  readonly #table: Table;
  readonly #holder: string;
  readonly #ended = new AbortController();
  #renewing: Promise<void> | undefined;

  constructor(table: Table) {
    this.#table = table;
    this.#holder = table.runtime.uuid();
  }

  /** It is renewed until `end`. */
  async take(): Promise<void> {
    if (this.#renewing) return;
    await this.#extend();
    this.#renewing = this.#keep();
  }

  /** Gives it up with the commit that it was for. */
  releaseIn(draft: Draft): void {
    if (this.#isHeld(draft.state)) draft.removeProperties([LEASE_KEY]);
  }

  /** Never throws: a lease that stays behind runs out. */
  async end(): Promise<void> {
    this.#ended.abort();
    await this.#renewing;
    if (this.#isHeld(this.#table.state)) await this.#table.commit((draft) => this.releaseIn(draft)).catch(() => {});
  }

  async #keep(): Promise<void> {
    const { signal } = this.#ended;
    for (;;) {
      await pause(this.#table.runtime, RENEW_MS, signal);
      if (signal.aborted) return;
      await this.#extend().catch(() => {});
    }
  }

  async #extend(): Promise<void> {
    const untilMs = Math.floor(this.#table.runtime.now() + LEASE_MS);
    await this.#table.commit((draft) => draft.setProperties({ [LEASE_KEY]: `${untilMs} ${this.#holder}` }));
  }

  #isHeld({ properties }: TableState): boolean {
    return properties[LEASE_KEY]?.endsWith(this.#holder) ?? false;
  }
}
