import type { Runtime } from '../runtime.ts';
import { localStore } from './local.ts';
import { parseLocation } from './locations.ts';
import { s3Store } from './s3.ts';
import type { ObjectStore, S3Settings } from './store.ts';

/** A store that sends each location to the local disk or to S3. */
export function openStore(runtime: Runtime, settings: S3Settings = {}): ObjectStore {
  const stores = { local: localStore(runtime), s3: s3Store(runtime, settings) };
  return routedStore((location) => stores[parseLocation(location).kind]);
}

export function routedStore(storeOf: (location: string) => ObjectStore): ObjectStore {
  return {
    read: async (location, range) => storeOf(location).read(location, range),
    stat: async (location) => storeOf(location).stat(location),
    create: async (location, bytes) => storeOf(location).create(location, bytes),
    put: async (location, bytes) => storeOf(location).put(location, bytes),
    upload: (location, options) => storeOf(location).upload(location, options),
    copy: async (from, to) => storeOf(to).copy(from, to),
    list: (prefix) => storeOf(prefix).list(prefix),
    async delete(locations) {
      for (const [store, group] of Map.groupBy(locations, storeOf)) await store.delete(group);
    },
    abortUploads: async (prefix, isDead) => storeOf(prefix).abortUploads(prefix, isDead),
  };
}

/** The S3 client takes a while to load, and otherwise does so at the first request. */
export async function preloadStoreFor(location: string): Promise<void> {
  if (parseLocation(location).kind === 's3') await import('@aws-sdk/client-s3');
}
