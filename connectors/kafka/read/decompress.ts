import { gunzipSync, zstdDecompressSync } from 'node:zlib';
import { uncompressSync as expandLz4Block } from 'lz4-napi';
import { uncompressSync as expandSnappyBlock } from 'snappy';
import { VarveError } from '../../../core/errors.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { type Arena, batchTooLarge } from './arena.ts';
import { VarintCursor } from './varint.ts';

type Expander = (input: Buffer, arena: Arena) => void;

/** By the codec's number in a batch's attributes. */
const EXPANDERS: readonly Expander[] = [
  (input, arena) => arena.append(input),
  (input, arena) => expandWithZlib(gunzipSync, input, arena),
  expandSnappy,
  expandLz4,
  (input, arena) => expandWithZlib(zstdDecompressSync, input, arena),
];

/** Appends one batch's records to the arena. It may overwrite `input`. */
export function decompressInto(arena: Arena, codec: number, input: Buffer): void {
  const expand = EXPANDERS[codec];
  if (!expand)
    throw new VarveError('unreadable', `has the unknown compression ${codec}`, { fix: 'change its producer' });
  arena.startBatch();
  expand(input, arena);
}

/** A guess at the ratio, so that most batches come out in one piece. */
const USUAL_RATIO = 8;

function expandWithZlib(
  expand: (input: Buffer, options: { chunkSize: number; maxOutputLength: number }) => Buffer,
  input: Buffer,
  arena: Arena,
): void {
  const chunkSize = Math.min(input.length * USUAL_RATIO + KiB, MiB);
  try {
    arena.append(expand(input, { chunkSize, maxOutputLength: arena.allowance }));
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? batchTooLarge() : error;
  }
}

const JAVA_SNAPPY_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const JAVA_SNAPPY_HEADER_BYTES = 16;
const SIZE_BYTES = 4;

/** Java's producer writes a header and blocks that follow their sizes; most others write one bare block. */
function expandSnappy(input: Buffer, arena: Arena): void {
  const expandBlock = (block: Buffer): void => {
    if (new VarintCursor(block).unsigned() > arena.allowance) throw batchTooLarge();
    arena.append(expandSnappyBlock(block, { asBuffer: true }) as Buffer);
  };
  if (!input.subarray(0, JAVA_SNAPPY_MAGIC.length).equals(JAVA_SNAPPY_MAGIC)) return expandBlock(input);
  for (let at = JAVA_SNAPPY_HEADER_BYTES; at < input.length;) {
    const end = at + SIZE_BYTES + input.readUInt32BE(at);
    expandBlock(input.subarray(at + SIZE_BYTES, end));
    at = end;
  }
}

const LZ4 = {
  magic: 0x184d2204,
  flagsAt: 4,
  blockSizeAt: 5,
  shortestHeader: 7,
  contentSizeBytes: 8,
  checksumBytes: 4,
  independentBlocks: 0x20,
  hasBlockChecksums: 0x10,
  hasContentSize: 0x08,
  uncompressedBlock: 0x8000_0000,
  windowBytes: 64 * KiB,
  highestRatio: 255,
};

/**
 * Walks the frame here and gives the library one block at a time, which bounds the output and measured up to three
 * times as fast as its frame reader. The frame's own checksums are passed over: the batch's covers the same bytes.
 */
function expandLz4(input: Buffer, arena: Arena): void {
  if (input.readUInt32LE(0) !== LZ4.magic) throw new Error('it is not an lz4 frame');
  const flags = input[LZ4.flagsAt];
  const maxBlockBytes = 256 * 4 ** ((input[LZ4.blockSizeAt] >> 4) & 7);
  const frameStart = arena.length;
  let at = LZ4.shortestHeader + (flags & LZ4.hasContentSize ? LZ4.contentSizeBytes : 0);
  for (let header = input.readUInt32LE(at); header !== 0; header = input.readUInt32LE(at)) {
    const size = header & ~LZ4.uncompressedBlock;
    const end = at + SIZE_BYTES + size;
    if (header & LZ4.uncompressedBlock) {
      arena.append(input.subarray(at + SIZE_BYTES, end));
    } else {
      // The library wants a bound on the output in front of the block, just where the frame has the block's size.
      input.writeUInt32LE(Math.min(maxBlockBytes, size * LZ4.highestRatio), at);
      const isLinked = !(flags & LZ4.independentBlocks);
      const windowStart = Math.max(frameStart, arena.length - LZ4.windowBytes);
      const window = isLinked ? arena.bytes.subarray(windowStart, arena.length) : undefined;
      arena.append(expandLz4Block(input.subarray(at, end), window));
    }
    at = end + (flags & LZ4.hasBlockChecksums ? LZ4.checksumBytes : 0);
  }
}
