// Which of some values a chunk certainly lacks. Values are in the leaf's own type.
import { layoutOf, viewOf } from '../../columns/batch.ts';
import { valueAt, type Scalar } from '../../columns/values.ts';
import { BLOCK_BYTES, BLOCK_WORDS, BloomFilterHeader, maskOf } from '../bloom-filter.ts';
import { decompress } from '../codecs.ts';
import { chunkStart, Encoding, PageType, PhysicalType, type ColumnMetaData } from '../format.ts';
import { statisticOfScalar } from '../statistics.ts';
import { decodeStruct } from '../thrift.ts';
import { Xxh64 } from '../xxhash.ts';
import { isCount, unreadable } from './damage.ts';
import { isDictionaryEncoding, readPageBody, readPageHeader } from './pages.ts';
import { RangeStream, type RangeReader } from './ranges.ts';
import type { Leaf } from './schema.ts';
import { plainValues } from './values.ts';

/** A kind of index that can tell that a value is absent. */
export interface MembershipIndex {
  covers(leaf: Leaf, meta: ColumnMetaData): boolean;
  /** For each value, false if it is certainly absent. */
  probe(file: RangeReader, leaf: Leaf, meta: ColumnMetaData, values: readonly Scalar[]): Promise<boolean[]>;
}

const MAX_HEADER_BYTES = 64;
const LEVEL_ENCODINGS: ReadonlySet<number> = new Set([Encoding.RLE, Encoding.BIT_PACKED]);

/** Reads only the blocks that the values fall into. */
export const bloomFilters: MembershipIndex = {
  covers: (leaf, meta) => Boolean(meta.bloom_filter_offset) && hasOneSpelling(leaf),

  async probe(file, leaf, meta, values) {
    const start = meta.bloom_filter_offset!;
    const head = await file.read({ start, end: Math.min(start + MAX_HEADER_BYTES, file.sizeBytes) });
    const { value: header, end: headerBytes } = decodeStruct(BloomFilterHeader, head);
    const blockCount = header.numBytes / BLOCK_BYTES;
    const isKnown = header.algorithm.BLOCK && header.hash.XXHASH && header.compression.UNCOMPRESSED;
    if (!isKnown || !isCount(blockCount) || blockCount === 0) return values.map(() => true);

    const hasher = new Xxh64();
    const probes = values.map((value) => {
      const bytes = plainBytesOf(value, leaf);
      const { high, low } = hasher.hash(viewOf(bytes), 0, bytes.length);
      const block = Number((BigInt(high >>> 0) * BigInt(blockCount)) >> 32n);
      const blockStart = start + headerBytes + block * BLOCK_BYTES;
      return { low, start: blockStart, end: blockStart + BLOCK_BYTES };
    });
    const blocks = await file.readAll(probes);
    return values.map((value, at) => hasManySpellings(value, leaf) || blockHolds(viewOf(blocks[at]), probes[at].low));
  },
};

export const dictionaries: MembershipIndex = {
  covers: (_leaf, meta) => dictionaryBytesOf(meta) > 0 && usesOnlyDictionary(meta),

  async probe(file, leaf, meta, values) {
    const stream = new RangeStream(file, { start: chunkStart(meta), end: meta.data_page_offset }, Infinity);
    const header = await readPageHeader(stream);
    const count = header.dictionary_page_header?.num_values;
    if (!isCount(count)) throw unreadable('its dictionary page is damaged');
    const bytes = decompress(meta.codec, await readPageBody(stream, header), header.uncompressed_page_size);
    const entries = plainValues(leaf, bytes, count);
    const absent = new Set(values.map(keyOf));
    for (let entry = 0; entry < count && absent.size > 0; entry++) {
      absent.delete(keyOf(valueAt(entries, leaf.type, entry) as Scalar));
    }
    return values.map((value) => !absent.has(keyOf(value)));
  },
};

/** 0 where the footer shows no dictionary. */
export function dictionaryBytesOf(meta: ColumnMetaData): number {
  return Math.max(meta.data_page_offset - chunkStart(meta), 0);
}

/** Writers fall back to plain pages once a dictionary grows too large. */
function usesOnlyDictionary({ encoding_stats: pages, encodings }: ColumnMetaData): boolean {
  if (pages?.length) {
    return pages.every((page) => page.page_type === PageType.DICTIONARY_PAGE || isDictionaryEncoding(page.encoding));
  }
  return (
    encodings.includes(Encoding.PLAIN_DICTIONARY) &&
    encodings.every((encoding) => encoding === Encoding.PLAIN_DICTIONARY || LEVEL_ENCODINGS.has(encoding))
  );
}

/** A set already takes all NaNs for one value, and both zeros, as SQL does. */
function keyOf(value: Scalar): Scalar {
  return value instanceof Uint8Array ? Buffer.from(value).toString('latin1') : value;
}

/** Whether a value tells which bytes were hashed. A time in nanoseconds, once read as microseconds, does not. */
function hasOneSpelling({ type, element, convert }: Leaf): boolean {
  if (type.kind === 'boolean') return false;
  if (!convert || type.kind === 'string' || type.kind === 'json') return true;
  const isFixed = element.type === PhysicalType.INT32 || element.type === PhysicalType.FIXED_LEN_BYTE_ARRAY;
  return type.kind === 'decimal' && isFixed;
}

function hasManySpellings(value: Scalar, { type }: Leaf): boolean {
  return layoutOf(type).startsWith('float') && (value === 0 || Number.isNaN(value));
}

function plainBytesOf(value: Scalar, { type, element }: Leaf): Uint8Array {
  const fixedBytes = element.type === PhysicalType.FIXED_LEN_BYTE_ARRAY ? element.type_length : undefined;
  // A value that is too wide for the column is absent, so any bytes will do for it.
  const fitted = typeof value === 'bigint' && fixedBytes ? BigInt.asIntN(fixedBytes * 8, value) : value;
  return statisticOfScalar(fitted, { type, physicalType: element.type!, fixedBytes });
}

function blockHolds(block: DataView, low: number): boolean {
  for (let word = 0; word < BLOCK_WORDS; word++) {
    if ((block.getInt32(word * Int32Array.BYTES_PER_ELEMENT, true) & maskOf(low, word)) === 0) return false;
  }
  return true;
}
