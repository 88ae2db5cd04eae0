import { crc32 } from 'node:zlib';
import { KiB, MiB } from '../../units.ts';
import { decompress } from '../codecs.ts';
import { Codec, Encoding, nameOf, PageHeader } from '../format.ts';
import { decodeStruct } from '../thrift.ts';
import { ByteCursor } from './byte-cursor.ts';
import { isCount, unreadable } from './damage.ts';
import { BitPackedDecoder, HybridDecoder } from './hybrid.ts';
import type { RangeStream } from './ranges.ts';
import type { Room } from '../../columns/room.ts';
import type { Leaf } from './schema.ts';

export type LevelDecoder = HybridDecoder | BitPackedDecoder;

/** A data page of either version, decompressed and split into its parts. */
export interface DataPage {
  repetitions: LevelDecoder | undefined;
  definitions: LevelDecoder | undefined;
  encoding: number;
  valueBytes: Uint8Array;
}

/** A header does not say how long it is, and statistics can make it very long. */
const HEADER_GUESSES = [256, 16 * KiB, MiB, 16 * MiB];

/** Leaves the stream at the page's body. */
export async function readPageHeader(stream: RangeStream): Promise<PageHeader> {
  const { header, headerBytes } = await peekPageHeader(stream);
  stream.pass(headerBytes);
  return header;
}

export async function peekPageHeader(stream: RangeStream): Promise<{ header: PageHeader; headerBytes: number }> {
  let failure: unknown;
  for (const guess of HEADER_GUESSES) {
    const bytes = await stream.peek(guess);
    try {
      const { value, end } = decodeStruct(PageHeader, bytes);
      if (!isCount(value.compressed_page_size, stream.remaining - end)) throw unreadable('a page runs past its chunk');
      return { header: value, headerBytes: end };
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

export async function readPageBody(stream: RangeStream, header: PageHeader): Promise<Uint8Array> {
  const body = (await stream.peek(header.compressed_page_size)).subarray(0, header.compressed_page_size);
  stream.pass(body.length);
  if (header.crc !== undefined && crc32(body) !== header.crc >>> 0) throw unreadable('a page fails its checksum');
  return body;
}

/** How many pairs of levels a data page holds, and 0 for any other page. */
export function entryCountOf(header: PageHeader): number {
  return (header.data_page_header ?? header.data_page_header_v2)?.num_values ?? 0;
}

export function usesDictionary(header: PageHeader): boolean {
  return isDictionaryEncoding((header.data_page_header ?? header.data_page_header_v2)?.encoding);
}

export function isDictionaryEncoding(encoding: number | undefined): boolean {
  return encoding === Encoding.RLE_DICTIONARY || encoding === Encoding.PLAIN_DICTIONARY;
}

/** The page holds until the room is used again. */
export function openDataPage(header: PageHeader, body: Uint8Array, leaf: Leaf, codec: number, room: Room): DataPage {
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
  if (v1) {
    const cursor = new ByteCursor(expand(codec, body, size, room));
    return {
      repetitions: prefixedLevels(cursor, leaf.maxRepetition, v1.repetition_level_encoding, v1.num_values),
      definitions: prefixedLevels(cursor, leaf.maxDefinition, v1.definition_level_encoding, v1.num_values),
      encoding: v1.encoding,
      valueBytes: cursor.take(cursor.remaining),
    };
  }
  const cursor = new ByteCursor(body);
  const repetitions = hybridLevels(cursor.take(v2!.repetition_levels_byte_length), leaf.maxRepetition);
  const definitions = hybridLevels(cursor.take(v2!.definition_levels_byte_length), leaf.maxDefinition);
  const valuesCodec = v2!.is_compressed === false ? Codec.UNCOMPRESSED : codec;
  const valueBytes = expand(valuesCodec, body.subarray(cursor.at), size - cursor.at, room);
  return {
    repetitions,
    definitions,
    encoding: v2!.encoding,
    valueBytes,
  };
}

function expand(codec: number, stored: Uint8Array, size: number, room: Room): Uint8Array {
  const expanded = decompress(codec, stored, size);
  room.clear();
  const page = room.take(Uint8Array, size);
  page.set(expanded);
  return page;
}

function prefixedLevels(cursor: ByteCursor, most: number, encoding: number, count: number): LevelDecoder | undefined {
  if (most === 0) return undefined;
  if (encoding === Encoding.RLE) return hybridLevels(cursor.takePrefixed(), most);
  if (encoding !== Encoding.BIT_PACKED)
    throw unreadable(`a page's levels have the encoding ${nameOf(Encoding, encoding)}`);
  return new BitPackedDecoder(cursor.take(Math.ceil((count * bitsFor(most)) / 8)), bitsFor(most));
}

function hybridLevels(bytes: Uint8Array, most: number): LevelDecoder | undefined {
  return most === 0 ? undefined : new HybridDecoder(bytes, bitsFor(most));
}

function bitsFor(most: number): number {
  return 32 - Math.clz32(most);
}
