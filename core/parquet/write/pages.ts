import { crc32 } from 'node:zlib';
import type { Scalar } from '../../columns/values.ts';
import { compress } from '../codecs.ts';
import { Encoding, PageHeader, PageType } from '../format.ts';
import type { Leaf } from '../schema.ts';
import { encodeStruct } from '../thrift.ts';
import { bitWidthOf, writeHybrid, writeRun } from './hybrid.ts';
import type { PageCounts, PageLevels } from './page-levels.ts';
import type { Scratch } from './scratch.ts';

export interface PageFormat {
  codec: number;
  /** Version 2 pages, and the newer encodings. */
  isModern: boolean;
  /** Whether zstd looks only for near matches. */
  looksNear?: boolean;
}

export interface Page {
  type: number;
  encoding: number;
  /** With its header. */
  bytes: Uint8Array;
  uncompressedBytes: number;
}

export interface DataPage extends Page, PageCounts {
  /** Undefined if it holds only nulls and NaNs. */
  bounds: Bounds | undefined;
  nanCount: number;
}

/** Cut to a length that suits a footer. */
export interface Bounds {
  min: Scalar;
  max: Scalar;
  isMinExact: boolean;
  isMaxExact: boolean;
}

const LENGTH_BYTES = 4;

/** `writeValues` appends the values to the scratch page, and returns their encoding. */
export function dataPage(
  leaf: Leaf,
  { repetitions, definitions, counts }: PageLevels,
  format: PageFormat,
  scratch: Scratch,
  writeValues: () => number,
): Page {
  const { page } = scratch;
  const { isModern } = format;
  page.length = 0;
  const writeLevels = (maxLevel: number, values: Int32Array | undefined): number => {
    if (maxLevel === 0) return 0;
    if (!isModern) page.writeInteger(0, LENGTH_BYTES);
    const start = page.length;
    if (values) writeHybrid(page, values, bitWidthOf(maxLevel));
    else writeRun(page, maxLevel, counts.entryCount, bitWidthOf(maxLevel));
    if (!isModern) page.view.setInt32(start - LENGTH_BYTES, page.length - start, true);
    return page.length - start;
  };
  const repetitionBytes = writeLevels(leaf.maxRepetition, repetitions);
  const definitionBytes = writeLevels(leaf.maxDefinition, definitions);
  const encoding = writeValues();
  const common = { num_values: counts.entryCount, encoding };
  if (!isModern) {
    const header = { ...common, definition_level_encoding: Encoding.RLE, repetition_level_encoding: Encoding.RLE };
    return seal({ type: PageType.DATA_PAGE, data_page_header: header }, encoding, page.written(), 0, format);
  }
  const header = {
    ...common,
    num_nulls: counts.nullCount,
    num_rows: counts.rowCount,
    definition_levels_byte_length: definitionBytes,
    repetition_levels_byte_length: repetitionBytes,
  };
  const levelBytes = repetitionBytes + definitionBytes;
  return seal(
    { type: PageType.DATA_PAGE_V2, data_page_header_v2: header },
    encoding,
    page.written(),
    levelBytes,
    format,
  );
}

export function dictionaryPage(entries: Uint8Array, count: number, format: PageFormat): Page {
  const encoding = format.isModern ? Encoding.PLAIN : Encoding.PLAIN_DICTIONARY;
  const header = { type: PageType.DICTIONARY_PAGE, dictionary_page_header: { num_values: count, encoding } };
  return seal(header, encoding, entries, 0, format);
}

/** The first `bareBytes` of the body stay uncompressed. */
function seal(
  kind: Omit<PageHeader, `${string}_size`>,
  encoding: number,
  body: Uint8Array,
  bareBytes: number,
  { codec, looksNear }: PageFormat,
): Page {
  const bare = body.subarray(0, bareBytes);
  const compressed = compress(codec, body.subarray(bareBytes), looksNear);
  const header = encodeStruct(PageHeader, {
    ...kind,
    uncompressed_page_size: body.length,
    compressed_page_size: bareBytes + compressed.length,
    crc: (compressed.length > 0 ? crc32(compressed, crc32(bare)) : crc32(bare)) | 0,
  });
  const bytes = Buffer.concat([header, bare, compressed]);
  return { type: kind.type, encoding, bytes, uncompressedBytes: header.length + body.length };
}
