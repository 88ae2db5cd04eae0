import { createRequire } from 'node:module';
import zlib from 'node:zlib';
import { viewOf } from '../columns/batch.ts';
import { messageOf, VarveError } from '../errors.ts';
import type { FileSettings } from '../table/layout.ts';
import { formatBytes, GiB } from '../units.ts';
import { runZlib } from '../zlib.ts';
import { tryExpandZstd, zstdCompressor } from '../zstd.ts';
import { Codec, nameOf } from './format.ts';

export const CODECS: Readonly<Record<FileSettings['compression'], number>> = {
  zstd: Codec.ZSTD,
  snappy: Codec.SNAPPY,
  gzip: Codec.GZIP,
  lz4: Codec.LZ4_RAW,
  none: Codec.UNCOMPRESSED,
};

export const MAX_PAGE_BYTES = GiB;

const { ZSTD_c_compressionLevel, ZSTD_c_hashLog, ZSTD_c_minMatch } = zlib.constants;
const zstd = zstdCompressor({ [ZSTD_c_compressionLevel]: 1 });
/** A tiny table finds only near matches, and those cost fewer bits. It suits longs whose high bytes are alike. */
const nearZstd = zstdCompressor({ [ZSTD_c_compressionLevel]: 1, [ZSTD_c_hashLog]: 6, [ZSTD_c_minMatch]: 7 });
const LZ4_SIZE_BYTES = 4;
const HADOOP_HEADER_BYTES = 8;

// Native modules cost every thread time and memory to load, so they wait until a file needs them.
const require = createRequire(import.meta.url);
const snappy = (): typeof import('snappy') => require('snappy');
const lz4 = (): typeof import('lz4-napi') => require('lz4-napi');

/** The result holds until the next call, or until `bytes` change. */
export function compress(codec: number, bytes: Uint8Array, looksNear = false): Uint8Array {
  switch (codec) {
    case Codec.ZSTD:
      return looksNear ? nearZstd(bytes) : zstd(bytes);
    case Codec.SNAPPY:
      return snappy().compressSync(bytes);
    case Codec.GZIP:
      return runZlib(zlib.gzipSync, bytes, {});
    case Codec.LZ4_RAW:
      // The library puts the size in front of the block.
      return lz4().compressSync(bufferOf(bytes)).subarray(LZ4_SIZE_BYTES);
    default:
      return bytes;
  }
}

/** Gives exactly `size` bytes or throws, and never allocates much more. Uncompressed bytes come back as they are. */
export function decompress(codec: number, bytes: Uint8Array, size: number): Uint8Array {
  const name = nameOf(Codec, codec);
  if (!(size >= 0 && size <= MAX_PAGE_BYTES)) {
    throw new VarveError('unreadable', `a page claims ${size} bytes, and the limit is ${formatBytes(MAX_PAGE_BYTES)}`, {
      fix: 'write the file again with smaller pages',
    });
  }
  if (size === 0) return new Uint8Array(0);
  try {
    const page = expand(codec, bytes, size);
    if (page.length !== size) throw new Error(`it holds ${page.length} bytes, not ${size}`);
    return new Uint8Array(page.buffer, page.byteOffset, size);
  } catch (cause) {
    if (cause instanceof VarveError) throw cause;
    throw new VarveError('unreadable', `a ${name} page is damaged: ${messageOf(cause)}`, { cause });
  }
}

function expand(codec: number, bytes: Uint8Array, size: number): Uint8Array {
  // One spare byte lets zlib see the end without asking for a second chunk.
  const bounded = { maxOutputLength: size, chunkSize: Math.max(size + 1, zlib.constants.Z_MIN_CHUNK) };
  switch (codec) {
    case Codec.UNCOMPRESSED:
      return bytes;
    case Codec.ZSTD: {
      const page = Buffer.allocUnsafe(bounded.chunkSize);
      const length = tryExpandZstd(bytes, page);
      return length === undefined ? runZlib(zlib.zstdDecompressSync, bytes, bounded) : page.subarray(0, length);
    }
    case Codec.GZIP:
      return runZlib(zlib.gunzipSync, bytes, bounded);
    case Codec.BROTLI:
      return runZlib(zlib.brotliDecompressSync, bytes, bounded);
    case Codec.SNAPPY:
      if (snappySize(bytes) !== size) throw new Error('its two sizes differ');
      return snappy().uncompressSync(bytes, { asBuffer: true }) as Buffer;
    case Codec.LZ4_RAW:
      return expandLz4Block(bytes, size);
    case Codec.LZ4:
      // Writers disagreed on what this codec means.
      return expandHadoopLz4(bytes, size) ?? expandLz4Block(bytes, size);
    default:
      throw new VarveError('unreadable', `varve does not read pages compressed with ${nameOf(Codec, codec)}`, {
        fix: 'rewrite the file with zstd, snappy, gzip or lz4',
      });
  }
}

function snappySize(bytes: Uint8Array): number {
  let size = 0;
  for (let at = 0; at < 5; at++) {
    size += (bytes[at] & 0x7f) * 2 ** (7 * at);
    if (bytes[at] < 0x80) break;
  }
  return size;
}

function expandLz4Block(block: Uint8Array, size: number): Uint8Array {
  const sized = Buffer.allocUnsafe(LZ4_SIZE_BYTES + block.length);
  sized.writeUInt32LE(size);
  sized.set(block, LZ4_SIZE_BYTES);
  return lz4().uncompressSync(sized);
}

/** Undefined unless the bytes are blocks that each follow their two sizes, and these add up. */
function expandHadoopLz4(bytes: Uint8Array, size: number): Uint8Array | undefined {
  const view = viewOf(bytes);
  const blocks: { block: Uint8Array; blockSize: number }[] = [];
  let at = 0;
  while (at + HADOOP_HEADER_BYTES <= bytes.length) {
    const end = at + HADOOP_HEADER_BYTES + view.getUint32(at + LZ4_SIZE_BYTES);
    blocks.push({ block: bytes.subarray(at + HADOOP_HEADER_BYTES, end), blockSize: view.getUint32(at) });
    at = end;
  }
  if (at !== bytes.length || blocks.reduce((sum, { blockSize }) => sum + blockSize, 0) !== size) return undefined;
  return Buffer.concat(blocks.map(({ block, blockSize }) => expandLz4Block(block, blockSize)));
}

function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
