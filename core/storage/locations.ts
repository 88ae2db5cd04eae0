import { posix, resolve } from 'node:path';
import { VarveError } from '../errors.ts';

export type Place = { kind: 'local'; path: string } | { kind: 's3'; bucket: string; key: string };

const S3_URL = /^s3[an]?:\/\/([^/]+)\/?(.*)$/is;
const FILE_SCHEME = /^file:(\/\/(localhost)?(?=\/)|(?=\/[^/]))/i;
/** Also a mistyped S3 location, which would otherwise be a folder on a disk that may not outlast the process. */
const SCHEME = /^\s*([a-z][a-z0-9+.-]+(?=:\/)|s3[an]?(?=:|;?\/\/))/i;

/** As in every Iceberg engine, what follows the scheme is literal: `%20` is three characters. */
export function parseLocation(location: string): Place {
  const s3 = S3_URL.exec(location);
  // Every message about an object quotes its location. A secret key may hold slashes.
  if (s3?.[1].includes('@') || (s3?.[1].includes(':') && s3[2].includes('@'))) {
    throw new VarveError('config', 'an S3 location holds credentials', {
      fix: 'write s3://bucket/path, and put the keys in the AWS_* variables or under sink.s3',
    });
  }
  if (s3) return { kind: 's3', bucket: s3[1], key: s3[2] };
  if (location.startsWith('~/')) {
    throw new VarveError('config', `${location} would be in a folder named "~", because only a shell expands that`, {
      fix: 'write the full path, or ${HOME} in a pipeline file',
    });
  }
  const path = location.replace(FILE_SCHEME, '');
  const scheme = SCHEME.exec(path)?.[1];
  if (scheme === undefined) return { kind: 'local', path };
  // The rest of an unknown URL may hold a password.
  throw new VarveError('config', `cannot use this ${scheme}: location`, {
    fix: 'give a path, file:///path or s3://bucket/path',
  });
}

/** A full URL with no closing slash, for what a person typed. Relative paths start at `baseFolder`. */
export function resolveLocation(text: string, baseFolder = '.'): string {
  const place = parseLocation(text);
  if (place.kind === 'local') return `file://${resolve(baseFolder, place.path)}`;
  return withoutClosingSlash(`s3://${place.bucket}/${place.key}`);
}

/** One spelling for each object, so that `s3a://b/k` equals `s3://b/k`, and `file:/p` equals `/p`. */
export function canonicalLocation(location: string): string {
  const s3 = S3_URL.exec(location);
  if (s3) return `s3://${s3[1]}/${s3[2]}`;
  const path = location.replace(FILE_SCHEME, '');
  return path.startsWith('/') ? posix.normalize(path) : location;
}

/** Empty parts are skipped. */
export function joinLocation(folder: string, ...parts: string[]): string {
  return [withoutClosingSlash(folder), ...parts.filter((part) => part !== '')].join('/');
}

export function baseName(location: string): string {
  return location.slice(location.lastIndexOf('/') + 1);
}

export function isInside(location: string, folder: string): boolean {
  return canonicalLocation(location).startsWith(`${withoutClosingSlash(canonicalLocation(folder))}/`);
}

export function withoutClosingSlash(location: string): string {
  return location.replace(/\/+$/, '');
}
