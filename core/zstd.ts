import { constants, createZstdCompress, type ZstdOptions } from 'node:zlib';
import { VarveError } from './errors.ts';
import { MiB } from './units.ts';

/** What `zstdCompressSync` drives. Node has no public way to use it twice, or to say where its output goes. */
interface Engine {
  _handle: { writeSync(flush: number, ...spans: [...Span, ...Span]): void };
  /** After a write: the room that is left for output, and the input that is left. */
  _writeState: Uint32Array;
  errored: Error | null;
}

type Span = [bytes: Uint8Array, start: number, length: number];

/** Larger outputs get memory of their own, so that one huge page is not paid for ever after. */
const MOST_KEPT_BYTES = 2 * MiB;
/** With this much more room than its input takes, zstd writes straight to the output and finishes in one call. */
const SPARE_SHARE = 1 / 128;
const SPARE_BYTES = 128;

/**
 * Makes a function whose result holds until its next call. It keeps one context for all its frames, which do not depend
 * on each other: setting one up measured as much as compressing 10 KiB.
 */
export function zstdCompressor(params: ZstdOptions['params']): (bytes: Uint8Array) => Uint8Array {
  let engine: Engine | undefined;
  let kept = new Uint8Array(0);
  return (bytes) => {
    const room = Math.ceil(bytes.length * (1 + SPARE_SHARE)) + SPARE_BYTES;
    const output = room <= kept.length ? kept : new Uint8Array(room);
    if (room <= MOST_KEPT_BYTES) kept = output;
    // A failure is thrown below.
    engine ??= createZstdCompress({ params }).on('error', () => {}) as unknown as Engine;
    const { _handle: handle, _writeState: state } = engine;
    handle.writeSync(constants.ZSTD_e_end, bytes, 0, bytes.length, output, 0, room);
    const cause = engine.errored;
    if (!cause && state[0] > 0 && state[1] === 0) return output.subarray(0, room - state[0]);
    engine = undefined;
    throw new VarveError('internal', 'zstd did not finish a frame', { cause });
  };
}
