import { NUMBER_ARRAYS, wordsOf, type Column, type NumberColumn } from '../../columns/batch.ts';
import { takeColumn, takeNumbers } from '../../columns/take.ts';
import { Encoding, nameOf, PhysicalType, type SchemaElement } from '../format.ts';
import {
  columnOfEntries,
  deltaLengthEntries,
  deltaPrefixEntries,
  fixedEntries,
  readPlainEntries,
} from './byte-arrays.ts';
import { ByteCursor } from './byte-cursor.ts';
import { INT96_BYTES } from './convert.ts';
import { unreadable } from './damage.ts';
import { DeltaDecoder } from './delta.ts';
import { allBelow, HybridDecoder } from './hybrid.ts';
import { FRESH_ROOM, type Room } from '../../columns/room.ts';
import type { Leaf } from './schema.ts';

/** Gives the next values of a page. They share no memory with it, so the next can take its place. */
export type ValueDecoder = (count: number, room: Room) => Column;

export interface Dictionary {
  /** For byte strings, the codes say which entry each index stands for. */
  values: Column;
  length: number;
}

const NUMBER_LAYOUTS: Readonly<Record<number, 'int32' | 'int64' | 'float32' | 'float64' | undefined>> = {
  [PhysicalType.INT32]: 'int32',
  [PhysicalType.INT64]: 'int64',
  [PhysicalType.FLOAT]: 'float32',
  [PhysicalType.DOUBLE]: 'float64',
};

export function valueDecoder({ element, convert }: Leaf, encoding: number, bytes: Uint8Array): ValueDecoder {
  const decode = physicalDecoder(element, encoding, bytes);
  if (!decode) {
    throw unreadable(`a page of ${nameOf(PhysicalType, element.type!)} has the encoding ${nameOf(Encoding, encoding)}`);
  }
  return convert ? (count, room) => convert(decode(count, room)) : decode;
}

/** Values in PLAIN, as dictionaries and statistics hold them. */
export function plainValues(leaf: Leaf, bytes: Uint8Array, count: number): Column {
  return valueDecoder(leaf, Encoding.PLAIN, bytes)(count, FRESH_ROOM);
}

/** Byte strings stay codes, and share the dictionary's entries. */
export function dictionaryDecoder({ values, length }: Dictionary, bytes: Uint8Array, scratch: Room): ValueDecoder {
  const decoder = new HybridDecoder(bytes.subarray(1), new ByteCursor(bytes).byte());
  return (count, room) => {
    scratch.clear();
    const codes = (values.layout === 'bytes' ? room : scratch).take(Int32Array, count);
    decoder.read(codes, 0, count);
    if (!allBelow(codes, length)) throw unreadable(`a page points past its dictionary of ${length} values`);
    if (values.layout !== 'bytes') return takeColumn(values, codes, room);
    if (values.entries.shared) takeNumbers(values.codes, codes, codes);
    return { layout: 'bytes', validity: undefined, codes, entries: values.entries };
  };
}

/** Undefined for BYTE_ARRAY and BOOLEAN. */
export function widthOf({ type, type_length: fixedBytes }: SchemaElement): number | undefined {
  const layout = NUMBER_LAYOUTS[type!];
  if (layout) return NUMBER_ARRAYS[layout].BYTES_PER_ELEMENT;
  if (type === PhysicalType.INT96) return INT96_BYTES;
  return type === PhysicalType.FIXED_LEN_BYTE_ARRAY ? fixedBytes : undefined;
}

function physicalDecoder(element: SchemaElement, encoding: number, bytes: Uint8Array): ValueDecoder | undefined {
  const { type } = element;
  const cursor = new ByteCursor(bytes);
  if (type === PhysicalType.BOOLEAN) return booleanDecoder(encoding, cursor);
  const width = widthOf(element);
  switch (encoding) {
    case Encoding.PLAIN:
      if (width === undefined) return (count, room) => columnOfEntries(readPlainEntries(cursor, count, room), room);
      return (count, room) => fixedWidthColumn(element, copyOf(cursor.take(count * width), room), count);
    case Encoding.BYTE_STREAM_SPLIT:
      return width === undefined ? undefined : splitDecoder(element, bytes, width);
    case Encoding.DELTA_BINARY_PACKED:
      return type === PhysicalType.INT32 || type === PhysicalType.INT64 ? deltaDecoder(type, bytes) : undefined;
    case Encoding.DELTA_LENGTH_BYTE_ARRAY:
    case Encoding.DELTA_BYTE_ARRAY:
      if (type !== PhysicalType.BYTE_ARRAY && type !== PhysicalType.FIXED_LEN_BYTE_ARRAY) return undefined;
      return deltaBytesDecoder(encoding, bytes, width);
    default:
      return undefined;
  }
}

function copyOf(bytes: Uint8Array, room: Room): Uint8Array {
  const copy = room.take(Uint8Array, bytes.length);
  copy.set(bytes);
  return copy;
}

/** `bytes` must be aligned. */
function fixedWidthColumn(element: SchemaElement, bytes: Uint8Array, count: number): Column {
  const layout = NUMBER_LAYOUTS[element.type!];
  if (!layout) return columnOfEntries(fixedEntries(bytes, count, widthOf(element)!));
  return {
    layout,
    validity: undefined,
    values: new NUMBER_ARRAYS[layout](bytes.buffer as ArrayBuffer, bytes.byteOffset, count),
  } as NumberColumn;
}

function booleanDecoder(encoding: number, cursor: ByteCursor): ValueDecoder | undefined {
  if (encoding !== Encoding.PLAIN && encoding !== Encoding.RLE) return undefined;
  const runs = encoding === Encoding.RLE ? new HybridDecoder(cursor.takePrefixed(), 1) : undefined;
  let bit = 0;
  return (count) => {
    if (!runs && count > cursor.remaining * 8) throw unreadable('a page is shorter than its values need');
    const words = new Int32Array(count);
    if (runs) runs.read(words, 0, count);
    else cursor.unpack(bit, 1, words, 0, count);
    bit += count;
    return { layout: 'boolean', validity: undefined, values: new Uint8Array(words) };
  };
}

/** The first bytes of all values, then all their second bytes, and so on. */
function splitDecoder(element: SchemaElement, bytes: Uint8Array, width: number): ValueDecoder {
  const streamLength = bytes.length / width;
  if (!Number.isInteger(streamLength)) throw unreadable('a byte-stream-split page has streams of unequal length');
  const firstStream = new ByteCursor(bytes.subarray(0, streamLength));
  return (count, room) => {
    const start = firstStream.pass(count);
    const joined = room.take(Uint8Array, count * width);
    for (let stream = 0; stream < width; stream++) {
      let from = stream * streamLength + start;
      for (let at = stream; at < joined.length; at += width) joined[at] = bytes[from++];
    }
    return fixedWidthColumn(element, joined, count);
  };
}

function deltaDecoder(type: number, bytes: Uint8Array): ValueDecoder {
  const decoder = new DeltaDecoder(bytes);
  const layout = type === PhysicalType.INT32 ? 'int32' : 'int64';
  return (count) => {
    const values = new NUMBER_ARRAYS[layout](count);
    decoder.read(wordsOf(values), layout === 'int32' ? 1 : 2);
    return { layout, validity: undefined, values } as NumberColumn;
  };
}

function deltaBytesDecoder(encoding: number, bytes: Uint8Array, width: number | undefined): ValueDecoder {
  const readEntries = encoding === Encoding.DELTA_BYTE_ARRAY ? deltaPrefixEntries(bytes) : deltaLengthEntries(bytes);
  return (count) => {
    const entries = readEntries(count);
    if (width !== undefined && entries.offsets.some((offset, index) => offset !== index * width)) {
      throw unreadable(`a value is not ${width} bytes long, as its type says`);
    }
    return columnOfEntries(entries);
  };
}
