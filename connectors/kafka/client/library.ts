import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type * as Everything from '@platformatic/kafka';

/**
 * The parts of @platformatic/kafka that varve uses: its request codecs and its SASL mechanisms.
 *
 * The package's only entry point loads every client and compiles their schemas, which measured 0.3 s of CPU and 35 MB
 * more in each thread. So modules are taken by path, and the package's version is pinned.
 */
export type Library = typeof Everything;

const ENTRY = pathToFileURL(createRequire(import.meta.url).resolve('@platformatic/kafka'));

/** A module's exports are typed as those of the whole package, unless the caller says which they are. */
export function load<Exports = Library>(path: string): Promise<Exports> {
  return import(new URL(`${path}.js`, ENTRY).href);
}

export const [{ Reader }, { Writer }, { ResponseError, protocolErrorsCodesById }, { createAPI }] = await Promise.all([
  load('protocol/reader'),
  load('protocol/writer'),
  load('errors'),
  load('apis/definitions'),
]);
