import { randomUUID } from 'node:crypto';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { exchange } from './auth/http.ts';
import type { Runtime } from './runtime.ts';
import { openStore } from './storage/open.ts';
import type { ObjectStore } from './storage/store.ts';

/** The real world. Each thread makes its own. */
export function nodeRuntime(): Runtime {
  const stores = new Map<string, ObjectStore>();
  const runtime: Runtime = {
    now: Date.now,
    // Node wraps the reason in an error of its own.
    sleep: (ms, signal) => setTimeout(Math.max(ms, 0), undefined, { signal }).catch(() => signal?.throwIfAborted()),
    breathe: () => setImmediate(),
    random: Math.random,
    uuid: randomUUID,
    store(s3 = {}) {
      const key = JSON.stringify(s3);
      const store = stores.get(key) ?? openStore(runtime, s3);
      stores.set(key, store);
      return store;
    },
    exchange,
    load: (moduleUrl) => import(moduleUrl),
  };
  return runtime;
}
