import type { HttpReply, HttpRequest } from './auth/http.ts';
import type { ObjectStore, S3Settings } from './storage/store.ts';

/** Everything that core takes from the world outside, so that a seeded simulation can stand in for all of it. */
export interface Runtime {
  /** Milliseconds since 1970. */
  now(): number;
  /** Rejects with the signal's reason when it aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Lets this thread's messages, timers and sockets run. Call it between slices of long CPU work. */
  breathe(): Promise<void>;
  /** At least 0 and below 1. */
  random(): number;
  uuid(): string;
  /** One store for every kind of location. Calls with equal settings share their connections. */
  store(s3?: S3Settings): ObjectStore;
  /** Sends one request to a catalog or its sign-in service. Throws `unavailable` if no reply comes. */
  exchange(request: HttpRequest): Promise<HttpReply>;
  /** Imports a module by URL. */
  load(moduleUrl: string): Promise<Record<string, unknown>>;
}
