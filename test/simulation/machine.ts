import type { Runtime } from '../../core/runtime.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { withFaults, type Faults, type FaultyStore } from '../support/stores.ts';
import type { SimulatedClock } from './clock.ts';

const NEVER = new Promise<never>(() => {});

/** One process's view of the world. Whatever it waits for passes through `gate`, where it can be frozen or killed. */
export class Machine {
  readonly runtime: Runtime;
  readonly store: FaultyStore;
  state: 'running' | 'frozen' | 'dead' = 'running';
  private thawed = Promise.withResolvers<void>();

  constructor(clock: SimulatedClock, random: () => number, shared: ObjectStore, faults: Faults, skewMs = 0) {
    // The faults run on the world's clock, so a request that is under way lands even if its sender has died.
    this.store = withFaults(shared, { random, sleep: (ms) => clock.sleep(ms) }, faults);
    const gatedStore = this.gateStore(this.store);
    const hex = (length: number) => Array.from({ length }, () => Math.floor(random() * 16).toString(16)).join('');
    this.runtime = {
      now: () => clock.nowMs + skewMs,
      sleep: (ms, signal) => this.gated(() => clock.sleep(ms, signal)),
      breathe: () => this.gated(() => clock.sleep(1)),
      random,
      uuid: () => [8, 4, 4, 4, 12].map(hex).join('-'),
      store: () => gatedStore,
      load: async (url) => LOADED.get(url) ?? LOADED.set(url, await import(url)).get(url)!,
    };
  }

  freeze(): void {
    if (this.state !== 'running') return;
    this.state = 'frozen';
    this.thawed = Promise.withResolvers();
  }

  thaw(): void {
    if (this.state === 'frozen') this.state = 'running';
    this.thawed.resolve();
  }

  kill(): void {
    this.state = 'dead';
  }

  async gated<T>(action: () => Promise<T>): Promise<T> {
    await this.gate();
    return action().finally(() => this.gate());
  }

  private async gate(): Promise<void> {
    while (this.state !== 'running') await (this.state === 'dead' ? NEVER : this.thawed.promise);
  }

  private gateStore(store: ObjectStore): ObjectStore {
    const gated = this.gated.bind(this);
    return {
      read: (...args) => gated(() => store.read(...args)),
      stat: (...args) => gated(() => store.stat(...args)),
      create: (...args) => gated(() => store.create(...args)),
      put: (...args) => gated(() => store.put(...args)),
      copy: (...args) => gated(() => store.copy(...args)),
      delete: (...args) => gated(() => store.delete(...args)),
      abortUploads: (...args) => gated(() => store.abortUploads(...args)),
      async *list(prefix) {
        yield* await gated(() => Array.fromAsync(store.list(prefix)));
      },
      upload(location) {
        const upload = store.upload(location);
        return {
          heldBytes: 0,
          write: (bytes) => gated(() => upload.write(bytes)),
          finish: () => gated(() => upload.finish()),
          abort: () => gated(() => upload.abort()),
        };
      },
    };
  }
}

/** An import takes real time, during which simulated time would run on. So modules are loaded once, beforehand. */
const LOADED = new Map<string, Record<string, unknown>>();

export async function preload(moduleUrl: string): Promise<void> {
  LOADED.set(moduleUrl, await import(moduleUrl));
}
