import assert from 'node:assert/strict';
import type { HttpReply, HttpRequest } from '../../core/auth/http.ts';
import type { Runtime } from '../../core/runtime.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { faultyLink, withFaults, type Faults, type FaultyStore } from '../support/stores.ts';
import type { SimulatedClock } from './clock.ts';

export type RequestKind = 'read' | 'list' | 'write' | 'commit' | 'copy' | 'delete';

/** One process's view of the world. Whatever it waits for passes through `gate`, where it can be frozen or killed. */
export class Machine {
  readonly runtime: Runtime;
  readonly store: FaultyStore;
  readonly faults: Faults;
  readonly catalogLink: ReturnType<typeof faultyLink>;
  state: 'running' | 'frozen' | 'dead' = 'running';
  skewMs: number;
  /** Called as a request is about to leave, and again as its reply arrives. It may freeze or kill the machine there. */
  onRequest: ((kind: RequestKind) => void) | undefined;
  serveHttp: (request: HttpRequest) => HttpReply = () => assert.fail('this world has no catalog server');
  private thawed = Promise.withResolvers<void>();

  constructor(clock: SimulatedClock, random: () => number, shared: ObjectStore, faults: Faults, skewMs = 0) {
    // The faults run on the world's clock, so a request that is under way lands even if its sender has died.
    const network = { random, sleep: (ms: number) => clock.sleep(ms) };
    this.store = withFaults(shared, network, faults);
    this.catalogLink = faultyLink(network, faults);
    this.faults = faults;
    this.skewMs = skewMs;
    const gatedStore = this.gateStore(this.store);
    const hex = (length: number) => (Math.floor(random() * 16 ** length) + 16 ** length).toString(16).slice(1);
    this.runtime = {
      now: () => clock.nowMs + this.skewMs,
      sleep: (ms, signal) => this.gated(() => clock.sleep(ms, signal)),
      breathe: () => this.gated(() => clock.sleep(1)),
      random,
      uuid: () => [hex(8), hex(4), hex(4), hex(4), hex(6) + hex(6)].join('-'),
      store: () => gatedStore,
      exchange: (request) => {
        const { call, write } = this.catalogLink;
        const serve = async () => this.serveHttp(request);
        return request.body ? this.request('commit', () => write(serve)) : this.request('read', () => call(serve));
      },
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

  async gated<T>(action: () => Promise<T>, atGate?: () => void): Promise<T> {
    atGate?.();
    while (this.state !== 'running') await this.halt();
    try {
      return await action();
    } finally {
      atGate?.();
      while (this.state !== 'running') await this.halt();
    }
  }

  private halt(): Promise<void> {
    return this.state === 'dead' ? new Promise(() => {}) : this.thawed.promise;
  }

  private request<T>(kind: RequestKind, action: () => Promise<T>): Promise<T> {
    return this.gated(action, () => this.state === 'running' && this.onRequest?.(kind));
  }

  private gateStore(store: ObjectStore): ObjectStore {
    const request = this.request.bind(this);
    return {
      read: (...args) => request('read', () => store.read(...args)),
      stat: (...args) => request('read', () => store.stat(...args)),
      create: (...args) =>
        request(args[0].endsWith('.metadata.json') ? 'commit' : 'write', () => store.create(...args)),
      put: (...args) => request('write', () => store.put(...args)),
      copy: (...args) => request('copy', () => store.copy(...args)),
      delete: (...args) => request('delete', () => store.delete(...args)),
      abortUploads: (...args) => request('delete', () => store.abortUploads(...args)),
      async *list(prefix) {
        yield* await request('list', () => Array.fromAsync(store.list(prefix)));
      },
      upload(location) {
        const upload = store.upload(location);
        return {
          heldBytes: 0,
          write: (bytes) => request('write', () => upload.write(bytes)),
          finish: () => request('write', () => upload.finish()),
          abort: () => request('write', () => upload.abort()),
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
