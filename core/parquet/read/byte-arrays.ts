import { viewOf, type ByteEntries, type BytesColumn } from '../../columns/batch.ts';
import { copyBytes } from '../../columns/copy.ts';
import { formatBytes, GiB } from '../../units.ts';
import { ByteCursor } from './byte-cursor.ts';
import { unreadable } from './damage.ts';
import { DeltaDecoder } from './delta.ts';
import { FRESH_ROOM, type Room } from '../../columns/room.ts';

const LENGTH_BYTES = 4;
/** Shared prefixes let a small page stand for a great many bytes. */
const MAX_EXPANDED_BYTES = GiB;

/** A column with one entry for each row. */
export function columnOfEntries(entries: ByteEntries, room = FRESH_ROOM): BytesColumn {
  return { layout: 'bytes', validity: undefined, codes: multiplesOf(1, entries.offsets.length - 1, room), entries };
}

export function fixedEntries(bytes: Uint8Array, count: number, width: number): ByteEntries {
  return { offsets: multiplesOf(width, count + 1, FRESH_ROOM), bytes };
}

function multiplesOf(step: number, count: number, room: Room): Int32Array {
  const multiples = room.take(Int32Array, count);
  for (let index = 0; index < count; index++) multiples[index] = index * step;
  return multiples;
}

/** PLAIN: each value follows its length. */
export function readPlainEntries(cursor: ByteCursor, count: number, room: Room): ByteEntries {
  if (count * LENGTH_BYTES > cursor.remaining) throw unreadable('a page is shorter than its values need');
  const offsets = room.take(Int32Array, count + 1);
  offsets[0] = 0;
  const source = cursor.take(walkLengths(cursor.view, cursor.at, offsets) - cursor.at);
  return { offsets, bytes: withoutLengths(viewOf(source), offsets, room) };
}

/** Fills in the offsets, and returns where the last value ends. */
function walkLengths(view: DataView, at: number, offsets: Int32Array): number {
  for (let index = 1; index < offsets.length; index++) {
    const length = view.getUint32(at, true);
    offsets[index] = offsets[index - 1] + length;
    at += LENGTH_BYTES + length;
  }
  return at;
}

function withoutLengths(source: DataView, offsets: Int32Array, room: Room): Uint8Array {
  const count = offsets.length - 1;
  const bytes = room.take(Uint8Array, offsets[count]);
  const target = viewOf(bytes);
  for (let index = 0, shift = LENGTH_BYTES; index < count; index++, shift += LENGTH_BYTES) {
    copyBytes(source, offsets[index] + shift, offsets[index + 1] + shift, target, offsets[index]);
  }
  return bytes;
}

/** DELTA_LENGTH_BYTE_ARRAY: all lengths, then all bytes. */
export function deltaLengthEntries(bytes: Uint8Array): (count: number) => ByteEntries {
  const lengths = new DeltaDecoder(bytes);
  const cursor = new ByteCursor(new DeltaDecoder(bytes).rest());
  return (count) => {
    const offsets = new Int32Array(count + 1);
    lengths.read(offsets.subarray(1), 1);
    const start = cursor.at;
    for (let index = 1; index <= count; index++) {
      cursor.pass(offsets[index]);
      offsets[index] = cursor.at - start;
    }
    return { offsets, bytes: cursor.bytes.slice(start, cursor.at) };
  };
}

/** DELTA_BYTE_ARRAY: each value is a prefix of the one before, and a suffix of its own. */
export function deltaPrefixEntries(bytes: Uint8Array): (count: number) => ByteEntries {
  const prefixLengths = new DeltaDecoder(bytes);
  const readSuffixes = deltaLengthEntries(new DeltaDecoder(bytes).rest());
  let previous: Uint8Array = new Uint8Array(0);
  return (count) => {
    const prefixes = new Int32Array(count);
    prefixLengths.read(prefixes, 1);
    const entries = joinPrefixes(previous, prefixes, readSuffixes(count));
    if (count > 0) previous = entries.bytes.subarray(entries.offsets[count - 1]);
    return entries;
  };
}

function joinPrefixes(previous: Uint8Array, prefixes: Int32Array, suffixes: ByteEntries): ByteEntries {
  const offsets = new Int32Array(prefixes.length + 1);
  for (let index = 0, length = previous.length; index < prefixes.length; index++) {
    if (prefixes[index] >>> 0 > length) throw unreadable('a value shares more bytes than the one before it has');
    length = prefixes[index] + suffixes.offsets[index + 1] - suffixes.offsets[index];
    if (offsets[index] + length > MAX_EXPANDED_BYTES) {
      throw unreadable(`${prefixes.length} of its values take more than ${formatBytes(MAX_EXPANDED_BYTES)}`);
    }
    offsets[index + 1] = offsets[index] + length;
  }
  const bytes = new Uint8Array(offsets[prefixes.length]);
  for (let index = 0; index < prefixes.length; index++) {
    const prefix = prefixes[index];
    if (index === 0) bytes.set(previous.subarray(0, prefix));
    else bytes.copyWithin(offsets[index], offsets[index - 1], offsets[index - 1] + prefix);
    let from = suffixes.offsets[index];
    for (let at = offsets[index] + prefix; at < offsets[index + 1]; at++) bytes[at] = suffixes.bytes[from++];
  }
  return { offsets, bytes };
}
