// Setting up a zstd context measured as much as compressing 10 KiB, and `node:zlib` makes one for each call. These keep
// one for all their frames, which do not depend on each other.
import { constants, createZstdCompress, createZstdDecompress, type ZstdOptions } from 'node:zlib';
import { VarveError } from './errors.ts';
import { MiB } from './units.ts';

/** What zlib's `Sync` functions drive. Node has no public way to use it twice, or to say where its output goes. */
interface Engine {
  _handle: { writeSync(flush: number, ...spans: [...Span, ...Span]): void };
  /** After a write: the room that is left for output, and the input that is left. */
  _writeState: Uint32Array;
  errored: Error | null;
}

type Span = [bytes: Uint8Array, start: number, length: number];

/** Returns how many bytes it put in `output`, or undefined if it failed or left no room to spare. */
type FrameCoder = (input: Uint8Array, output: Uint8Array) => number | undefined;

/** Larger outputs get memory of their own, so that one huge page is not paid for ever after. */
const MOST_KEPT_BYTES = 2 * MiB;
/** With this much more room than its input takes, zstd writes straight to the output and finishes in one call. */
const SPARE_SHARE = 1 / 128;
const SPARE_BYTES = 128;

/** Makes a function whose result holds until its next call. */
export function zstdCompressor(params: ZstdOptions['params']): (bytes: Uint8Array) => Uint8Array {
  const compress = frameCoder(() => createZstdCompress({ params }));
  let kept = new Uint8Array(0);
  return (bytes) => {
    const room = Math.ceil(bytes.length * (1 + SPARE_SHARE)) + SPARE_BYTES;
    const output = room <= kept.length ? kept : new Uint8Array(room);
    if (room <= MOST_KEPT_BYTES) kept = output;
    const length = compress(bytes, output);
    if (length === undefined) throw new VarveError('internal', 'zstd did not finish a frame');
    return output.subarray(0, length);
  };
}

const expandFrame = frameCoder(createZstdDecompress);

/** Takes only one whole frame, as half of one would run on into the next. `zstdDecompressSync` is for what it declines. */
export const tryExpandZstd: FrameCoder = (input, output) =>
  frameLength(input) === input.length ? expandFrame(input, output) : undefined;

function frameCoder(create: () => NodeJS.EventEmitter): FrameCoder {
  let engine: Engine | undefined;
  return (input, output) => {
    engine ??= create().on('error', () => {}) as unknown as Engine;
    const { _handle: handle, _writeState: state } = engine;
    handle.writeSync(constants.ZSTD_e_end, input, 0, input.length, output, 0, output.length);
    const length = output.length - state[0];
    if (!engine.errored && length > 0 && length < output.length && state[1] === 0) return length;
    engine = undefined;
    return undefined;
  };
}

const MAGIC = [0x28, 0xb5, 0x2f, 0xfd];
const IS_SINGLE_SEGMENT = 0x20;
const HAS_CHECKSUM = 0x04;
const DICTIONARY_ID_BYTES = [0, 1, 2, 4];
const BLOCK_HEADER_BYTES = 3;
const ONE_BYTE_REPEATED = 1;
const CHECKSUM_BYTES = 4;

/** By its headers, as RFC 8878 lays them out. */
function frameLength(bytes: Uint8Array): number | undefined {
  if (MAGIC.some((byte, at) => bytes[at] !== byte)) return undefined;
  const descriptor = bytes[MAGIC.length];
  const isSingleSegment = (descriptor & IS_SINGLE_SEGMENT) !== 0;
  const windowBytes = isSingleSegment ? 0 : 1;
  const contentSizeBytes = descriptor >> 6 > 0 || isSingleSegment ? 1 << (descriptor >> 6) : 0;
  let at = MAGIC.length + 1 + windowBytes + DICTIONARY_ID_BYTES[descriptor & 3] + contentSizeBytes;
  while (at + BLOCK_HEADER_BYTES <= bytes.length) {
    const header = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16);
    const isLast = (header & 1) === 1;
    at += BLOCK_HEADER_BYTES + (((header >> 1) & 3) === ONE_BYTE_REPEATED ? 1 : header >> 3);
    if (isLast) return at + (descriptor & HAS_CHECKSUM ? CHECKSUM_BYTES : 0);
  }
  return undefined;
}
