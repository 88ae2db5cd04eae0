import { link, mkdir, open, readdir, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, VarveError, type ErrorKind } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import { baseName, parseLocation } from './locations.ts';
import type { ByteRange, ObjectInfo, ObjectStore, Upload, UploadOptions } from './store.ts';

/** A file that is still being written is `.NAME.UUID.partial`, which no reader takes for data or metadata. */
const PARTIAL_NAME = /^\.(.+)\.[^.]+\.partial$/;
const OWNER_ONLY = 0o600;
const MISSING_CODES = new Set(['ENOENT', 'ENOTDIR', 'EISDIR']);
const PASSING_CODES = new Set(['EMFILE', 'ENFILE', 'EAGAIN', 'EBUSY', 'ESTALE', 'ETIMEDOUT']);
const FIXES: Record<string, string> = {
  ENOSPC: 'free some disk space',
  EDQUOT: 'free some disk space, or raise the quota',
  EFBIG: 'lower file_size, or raise the limit on the size of a file (ulimit -f)',
  EACCES: 'give this user access to the folder',
  EPERM: 'use a folder that this user may write, on a file system with hard links',
  EROFS: 'use a folder that can be written',
};

/** Files on a local disk. A write is synced, and so is its folder, before it counts. */
export function localStore(runtime: Runtime): ObjectStore {
  const write = async (location: string, bytes: Uint8Array, publish: Publish): Promise<void> => {
    const upload = new LocalUpload(location, runtime.uuid(), publish);
    try {
      await upload.write(bytes);
      await upload.finish();
    } finally {
      await upload.abort();
    }
  };
  return {
    read: (location, range) => readRange(pathOf(location), range).catch(undefinedIfMissing('read', location)),
    stat: statFile,
    async create(location, bytes) {
      let outcome: 'created' | 'exists' = 'created';
      // Unlike a rename, a link never overwrites. Unlike an exclusive open, it never shows half a file.
      await write(location, bytes, (from, to) =>
        link(from, to).catch((error: unknown) => {
          if (codeOf(error) !== 'EEXIST') throw error;
          outcome = 'exists';
        }),
      );
      return outcome;
    },
    put: (location, bytes) => write(location, bytes, rename),
    upload: (location, options) => new LocalUpload(location, runtime.uuid(), rename, options),
    copy: linkFile,
    async *list(prefix) {
      for await (const locations of walk(prefix)) {
        const whole = locations.filter((location) => !PARTIAL_NAME.test(baseName(location)));
        yield* (await Promise.all(whole.map(statFile))).filter((info) => info !== undefined);
      }
    },
    async delete(locations) {
      await Promise.all(locations.map(deleteFile));
    },
    async abortUploads(prefix, isDead) {
      const dead = (await Array.fromAsync(walk(prefix))).flat().filter((location) => {
        const [name, target] = PARTIAL_NAME.exec(baseName(location)) ?? [];
        return name !== undefined && isDead(location.slice(0, -name.length) + target);
      });
      await Promise.all(dead.map(deleteFile));
      return dead.length;
    },
  };
}

type Publish = (partialPath: string, path: string) => Promise<void>;

class LocalUpload implements Upload {
  readonly heldBytes = 0;
  readonly #location: string;
  readonly #path: string;
  readonly #partialPath: string;
  readonly #publish: Publish;
  readonly #isPrivate: boolean;
  #file: Promise<FileHandle> | undefined;

  constructor(location: string, uuid: string, publish: Publish, { isPrivate = false }: UploadOptions = {}) {
    this.#isPrivate = isPrivate;
    this.#location = location;
    this.#path = resolve(pathOf(location));
    this.#partialPath = join(dirname(this.#path), `.${basename(this.#path)}.${uuid}.partial`);
    this.#publish = publish;
  }

  async write(bytes: Uint8Array): Promise<void> {
    try {
      await (await this.#open()).writeFile(bytes);
    } catch (error) {
      throw translate(error, 'write', this.#location);
    }
  }

  async finish(): Promise<void> {
    try {
      const file = await this.#open();
      if (!this.#isPrivate) await file.sync();
      await file.close();
      await this.#publish(this.#partialPath, this.#path);
      if (!this.#isPrivate) await syncFolder(dirname(this.#path));
    } catch (error) {
      throw translate(error, 'write', this.#location);
    }
  }

  async abort(): Promise<void> {
    await this.#file?.then((file) => file.close()).catch(() => {});
    await rm(this.#partialPath, { force: true }).catch(() => {});
  }

  #open(): Promise<FileHandle> {
    const mode = this.#isPrivate ? OWNER_ONLY : undefined;
    return (this.#file ??= makeFolder(dirname(this.#path)).then(() => open(this.#partialPath, 'wx', mode)));
  }
}

async function makeFolder(folder: string): Promise<void> {
  const firstMade = await mkdir(folder, { recursive: true });
  if (firstMade === undefined) return;
  for (let made = folder; made.length >= firstMade.length; made = dirname(made)) await syncFolder(dirname(made));
}

async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

async function readRange(path: string, range: ByteRange | undefined): Promise<Uint8Array | undefined> {
  const file = await open(path, 'r');
  try {
    if (!range) return await file.readFile();
    const stats = await file.stat();
    if (stats.isDirectory()) return undefined;
    const bytes = Buffer.allocUnsafeSlow(Math.max(Math.min(range.end, stats.size) - range.start, 0));
    let filled = 0;
    while (filled < bytes.length) {
      const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, range.start + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  } finally {
    await file.close();
  }
}

async function statFile(location: string): Promise<ObjectInfo | undefined> {
  const stats = await stat(pathOf(location)).catch(undefinedIfMissing('read', location));
  return stats?.isFile() ? { location, sizeBytes: stats.size, modifiedMs: Math.floor(stats.mtimeMs) } : undefined;
}

/** Files never change in place, so a second name is as good as a copy. */
async function linkFile(from: string, to: string): Promise<'copied' | 'missing'> {
  if (!(await statFile(from))) return 'missing';
  const path = resolve(pathOf(to));
  try {
    await makeFolder(dirname(path));
    await link(pathOf(from), path).catch((error: unknown) => codeOf(error) === 'EEXIST' || Promise.reject(error));
    await syncFolder(dirname(path));
    return 'copied';
  } catch (error) {
    if (codeOf(error) === 'ENOENT' && !(await statFile(from))) return 'missing';
    throw translate(error, 'write', to);
  }
}

function deleteFile(location: string): Promise<void> {
  return rm(pathOf(location), { force: true }).catch(undefinedIfMissing('delete', location));
}

/** Yields each folder's files. It does not follow links to folders, which may lead outside or in a circle. */
async function* walk(prefix: string): AsyncGenerator<string[]> {
  const start = baseName(prefix);
  const folder = prefix.slice(0, prefix.length - start.length);
  const all = await readdir(pathOf(folder) || '.', { withFileTypes: true }).catch(undefinedIfMissing('list', prefix));
  const entries = (all ?? []).filter(({ name }) => name.startsWith(start));
  yield entries.filter((entry) => !entry.isDirectory()).map(({ name }) => folder + name);
  for (const entry of entries) if (entry.isDirectory()) yield* walk(`${folder}${entry.name}/`);
}

function pathOf(location: string): string {
  const place = parseLocation(location);
  if (place.kind !== 'local') throw new VarveError('internal', `${location} is not a local path`);
  return place.path;
}

function undefinedIfMissing(action: string, location: string): (error: unknown) => undefined {
  return (error) => {
    if (!MISSING_CODES.has(codeOf(error))) throw translate(error, action, location);
  };
}

function translate(cause: unknown, action: string, location: string): VarveError {
  const code = codeOf(cause);
  // While writing, a missing file means that a sweep took the partial one.
  const kind: ErrorKind = PASSING_CODES.has(code) || code === 'ENOENT' ? 'unavailable' : 'denied';
  return new VarveError(kind, `cannot ${action} ${location}: ${messageOf(cause)}`, { cause, fix: FIXES[code] });
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}
