import { VarveError } from '../../core/errors.ts';
import type { Runtime } from '../../core/runtime.ts';
import { baseName, canonicalLocation } from '../../core/storage/locations.ts';
import type { ObjectStore, Upload } from '../../core/storage/store.ts';

/** A store for every kind of location, in memory. */
export function memoryStore(clock: Pick<Runtime, 'now'> = { now: () => 0 }): ObjectStore {
  // By folder, so that a listing does not look at every object.
  const folders = new Map<string, Map<string, { bytes: Uint8Array; modifiedMs: number }>>();
  const unfinished = new Set<{ location: string }>();
  const withoutName = (location: string) => location.slice(0, location.lastIndexOf('/') + 1);
  const folderOf = (location: string) => withoutName(canonicalLocation(location));
  const find = (location: string) => folders.get(folderOf(location))?.get(baseName(location));
  const save = (location: string, bytes: Uint8Array) => {
    const folder = folders.get(folderOf(location)) ?? new Map();
    folders.set(folderOf(location), folder.set(baseName(location), { bytes, modifiedMs: clock.now() }));
  };
  const spell = (location: string, prefix: string) => prefix + location.slice(canonicalLocation(prefix).length);

  return {
    read: async (location, range) => find(location)?.bytes.slice(range?.start, range?.end),
    async stat(location) {
      const found = find(location);
      return found && { location, sizeBytes: found.bytes.length, modifiedMs: found.modifiedMs };
    },
    async create(location, bytes) {
      if (find(location)) return 'exists';
      save(location, new Uint8Array(bytes));
      return 'created';
    },
    put: async (location, bytes) => save(location, new Uint8Array(bytes)),
    upload(location) {
      const chunks: Uint8Array[] = [];
      const ticket = { location: canonicalLocation(location) };
      unfinished.add(ticket);
      return {
        heldBytes: 0,
        write: async (bytes) => void chunks.push(bytes),
        async finish() {
          if (!unfinished.delete(ticket)) throw new VarveError('unavailable', `the upload of ${location} was aborted`);
          save(location, new Uint8Array(Buffer.concat(chunks)));
        },
        abort: async () => void unfinished.delete(ticket),
      };
    },
    async copy(from, to) {
      const found = find(from);
      if (found) save(to, found.bytes);
      return found ? 'copied' : 'missing';
    },
    async *list(prefix) {
      const start = canonicalLocation(prefix);
      const startFolder = withoutName(start);
      const found = [];
      for (const [folder, objects] of folders) {
        if (!folder.startsWith(start) && folder !== startFolder) continue;
        const spelledFolder = folder.startsWith(start) ? spell(folder, prefix) : withoutName(prefix);
        const nameStart = start.slice(folder.length);
        for (const [name, { bytes, modifiedMs }] of objects) {
          if (name.startsWith(nameStart))
            found.push({ location: spelledFolder + name, sizeBytes: bytes.length, modifiedMs });
        }
      }
      for (const info of found) yield info;
    },
    async delete(locations) {
      for (const location of locations) folders.get(folderOf(location))?.delete(baseName(location));
    },
    async abortUploads(prefix, isDead) {
      const dead = [...unfinished].filter(
        ({ location }) => location.startsWith(canonicalLocation(prefix)) && isDead(spell(location, prefix)),
      );
      for (const ticket of dead) unfinished.delete(ticket);
      return dead.length;
    },
  };
}

/** Chances from 0 to 1, for each call. They are read at each call, so a test may change them as it goes. */
export interface Faults {
  /** Any call fails and does nothing. */
  failBefore?: number;
  /** A write lands, and then throws or, like a client that sent it again, answers 'exists'. */
  loseReply?: number;
  /** A write throws, and lands up to `lateMs` afterwards. */
  landLate?: number;
  /** Any call is carried out, and its reply takes up to `lateMs`, by when it may be out of date. */
  replyLate?: number;
  lateMs?: number;
  /** Every call first waits up to this long, which shuffles concurrent callers. */
  latencyMs?: number;
}

export interface FaultyStore extends ObjectStore {
  readonly injected: { failBefore: number; loseReply: number; landLate: number; replyLate: number };
}

/** The way to one service. Send what only reads through `call`, and the rest through `write`. */
export function faultyLink(runtime: Pick<Runtime, 'random' | 'sleep'>, faults: Faults) {
  const injected = { failBefore: 0, loseReply: 0, landLate: 0, replyLate: 0 };
  const strikes = (fault: keyof typeof injected) =>
    Boolean(faults[fault]) && runtime.random() < faults[fault]! && ++injected[fault] > 0;
  const longWait = () => runtime.sleep(runtime.random() * (faults.lateMs ?? 5000));

  async function call<T>(action: () => Promise<T>): Promise<T> {
    if (faults.latencyMs) await runtime.sleep(runtime.random() * faults.latencyMs);
    if (strikes('failBefore')) throw new VarveError('unavailable', 'injected: the request failed');
    const reply = await action();
    if (strikes('replyLate')) await longWait();
    return reply;
  }

  function write<T>(action: () => Promise<T>, { resends = false } = {}): Promise<T> {
    return call(async () => {
      if (strikes('landLate')) {
        longWait()
          .then(action)
          .catch(() => {});
        throw new VarveError('unavailable', 'injected: the request timed out');
      }
      const result = await action();
      if (!strikes('loseReply')) return result;
      if (resends && runtime.random() < 0.5) return action();
      throw new VarveError('unavailable', 'injected: the reply was lost');
    });
  }

  return { injected, call, write };
}

export function withFaults(
  store: ObjectStore,
  runtime: Pick<Runtime, 'random' | 'sleep'>,
  faults: Faults,
): FaultyStore {
  const { injected, call, write } = faultyLink(runtime, faults);
  return {
    injected,
    read: (location, range) => call(() => store.read(location, range)),
    stat: (location) => call(() => store.stat(location)),
    create: (location, bytes) => write(() => store.create(location, bytes), { resends: true }),
    put: (location, bytes) => write(() => store.put(location, bytes)),
    upload(location, options): Upload {
      const upload = store.upload(location, options);
      return {
        get heldBytes() {
          return upload.heldBytes;
        },
        write: (bytes) => call(() => upload.write(bytes)),
        finish: () => write(() => upload.finish()),
        abort: () => upload.abort(),
      };
    },
    async *list(prefix) {
      yield* await call(() => Array.fromAsync(store.list(prefix)));
    },
    copy: (from, to) => write(() => store.copy(from, to), { resends: true }),
    delete: (locations) => write(() => store.delete(locations)),
    abortUploads: (prefix, isDead) => write(() => store.abortUploads(prefix, isDead)),
  };
}
