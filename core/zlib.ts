import type { ZlibOptions, ZstdOptions } from 'node:zlib';

interface Finished {
  buffer: Buffer;
  engine: { _outBuffer?: Buffer };
}

/**
 * Calls one of zlib's `Sync` functions, so that its output can die young. Node's engine points at the output, and only
 * a full collection frees an engine. Left so, every page would count toward the next one, and they would never stop.
 */
export function runZlib(
  run: (bytes: Uint8Array, options: object) => Buffer,
  bytes: Uint8Array,
  options: ZlibOptions | ZstdOptions,
): Buffer {
  const { buffer, engine } = run(bytes, { ...options, info: true }) as unknown as Finished;
  engine._outBuffer = undefined;
  return buffer;
}
