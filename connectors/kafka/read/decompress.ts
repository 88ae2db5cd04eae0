import { gunzipSync, zstdDecompressSync } from 'node:zlib';
import { uncompressSync as expandSnappyBlock } from 'snappy';
import { VarveError } from '../../../core/errors.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { runZlib } from '../../../core/zlib.ts';
import { tryExpandZstd } from '../../../core/zstd.ts';
import { type Arena, batchTooLarge } from './arena.ts';
import { expandLz4 } from './lz4.ts';
import { VarintCursor } from './varint.ts';

type Expander = (input: Buffer, arena: Arena) => void;

/** By the codec's number in a batch's attributes. */
const EXPANDERS: readonly Expander[] = [
  (input, arena) => arena.append(input),
  (input, arena) => expandWithZlib(gunzipSync, input, arena),
  expandSnappy,
  expandLz4,
  expandZstd,
];

/** Appends one batch's records to the arena. */
export function decompressInto(arena: Arena, codec: number, input: Buffer): void {
  const expand = EXPANDERS[codec];
  if (!expand)
    throw new VarveError('unreadable', `has the unknown compression ${codec}`, { fix: 'change its producer' });
  arena.startBatch();
  expand(input, arena);
}

/** A guess at the ratio, so that most batches come out in one piece. */
const USUAL_RATIO = 8;

function likelyBytes(input: Buffer): number {
  return Math.min(input.length * USUAL_RATIO + KiB, MiB);
}

function expandZstd(input: Buffer, arena: Arena): void {
  arena.reserve(likelyBytes(input));
  const length = tryExpandZstd(input, arena.bytes.subarray(arena.length));
  if (length === undefined) expandWithZlib(zstdDecompressSync, input, arena);
  else arena.advanceTo(arena.length + length);
}

function expandWithZlib(expand: Parameters<typeof runZlib>[0], input: Buffer, arena: Arena): void {
  try {
    arena.append(runZlib(expand, input, { chunkSize: likelyBytes(input), maxOutputLength: arena.allowance }));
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
