import { kindOf } from '../errors.ts';
import type { Runtime } from '../runtime.ts';

/** A grant is renewed after this share of its life. */
const LIFE_USED = 0.8;

export interface Grant<Value> {
  value: Value;
  expiresAtMs: number;
}

/** A token or key that runs out. Callers share one request for the next, made well before that. */
export class Renewing<Value> {
  readonly #runtime: Pick<Runtime, 'now'>;
  readonly #obtain: () => Promise<Grant<Value>>;
  #held: (Grant<Value> & { renewAtMs: number }) | undefined;
  #renewal: Promise<Value> | undefined;

  constructor(runtime: Pick<Runtime, 'now'>, obtain: () => Promise<Grant<Value>>) {
    this.#runtime = runtime;
    this.#obtain = obtain;
  }

  async get(): Promise<Value> {
    if (this.#held && this.#runtime.now() < this.#held.renewAtMs) return this.#held.value;
    return (this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined)));
  }

  /** For when a server has refused it. */
  forget(): void {
    this.#held = undefined;
  }

  async #renew(): Promise<Value> {
    const askedAtMs = this.#runtime.now();
    try {
      const grant = await this.#obtain();
      this.#held = { ...grant, renewAtMs: askedAtMs + (grant.expiresAtMs - askedAtMs) * LIFE_USED };
    } catch (error) {
      // An outage of the issuer need not stop work while the old grant is good.
      if (kindOf(error) !== 'unavailable' || !this.#held || this.#runtime.now() >= this.#held.expiresAtMs) throw error;
    }
    return this.#held.value;
  }
}
