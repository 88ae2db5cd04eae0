import { glob, realpath, stat } from 'node:fs/promises';
import { posix, resolve } from 'node:path';
import { messageOf, VarveError } from '../../core/errors.ts';
import { canonicalLocation, parseLocation, withoutClosingSlash } from '../../core/storage/locations.ts';
import type { ObjectStore } from '../../core/storage/store.ts';

const WILDCARD = /[*?[{]/;
/** In a folder, such names are markers and work in progress: .DS_Store, _SUCCESS, _temporary/. */
const NOT_DATA = /(^|[\\/])[._]/;

/** The files that the paths name, sorted, each once and under one spelling. A name that exists is never a pattern. */
export async function findFiles(store: ObjectStore, paths: readonly string[], folder: string): Promise<string[]> {
  const found: string[][] = [];
  for (const path of paths) {
    const place = parseLocation(path);
    const isLocal = place.kind === 'local';
    const matches = await (isLocal ? findLocal(place.path, folder) : findOnS3(store, canonicalLocation(path)));
    if (matches.length === 0) {
      throw new VarveError('config', `no file matches ${isLocal ? resolve(folder, place.path) : path}`, {
        fix: `check source.paths${isLocal ? "; a relative path starts at the pipeline file's folder" : ''}`,
      });
    }
    found.push(matches);
  }
  return [...new Set(found.flat())].sort();
}

async function findLocal(path: string, folder: string): Promise<string[]> {
  const literal = resolve(folder, path);
  const kind = await kindAt(literal);
  if (kind === 'file') return [await realpath(literal)];
  const cwd = kind === 'folder' ? literal : folder;
  const files: string[] = [];
  for await (const match of glob(kind === 'folder' ? '**/*' : path, { cwd })) {
    if (kind === 'folder' && NOT_DATA.test(match)) continue;
    if ((await kindAt(resolve(cwd, match))) === 'file') files.push(await realpath(resolve(cwd, match)));
  }
  return files;
}

async function kindAt(path: string): Promise<'file' | 'folder' | undefined> {
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) return 'folder';
    if (stats.isFile()) return 'file';
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    throw new VarveError('denied', `cannot read ${path}: ${messageOf(error)}`, {
      fix: 'check its permissions',
      cause: error,
    });
  }
  throw new VarveError('config', `${path} is a pipe or a device, which cannot be read again after a crash`, {
    fix: 'save its content to a file first',
  });
}

async function findOnS3(store: ObjectStore, location: string): Promise<string[]> {
  const bare = withoutClosingSlash(location);
  const namesKey = bare === location && bare.split('/').length > 3;
  if (namesKey && (await store.stat(location))) return [location];
  const inFolder = await listMatching(store, `${bare}/`, (rest) => !NOT_DATA.test(rest));
  const wildcardAt = location.search(WILDCARD);
  if (inFolder.length > 0 || wildcardAt < 0) return inFolder;
  const folderLength = location.lastIndexOf('/', wildcardAt) + 1;
  const prefix = location.slice(0, wildcardAt);
  const pattern = location.slice(folderLength);
  return listMatching(store, prefix, (rest) => posix.matchesGlob(prefix.slice(folderLength) + rest, pattern));
}

async function listMatching(store: ObjectStore, prefix: string, accepts: (rest: string) => boolean): Promise<string[]> {
  const matches: string[] = [];
  for await (const { location } of store.list(prefix)) {
    if (!location.endsWith('/') && accepts(location.slice(prefix.length))) matches.push(location);
  }
  return matches;
}
