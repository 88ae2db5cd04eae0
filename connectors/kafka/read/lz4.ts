import { viewOf } from '../../../core/columns/batch.ts';
import { KiB } from '../../../core/units.ts';
import type { Arena } from './arena.ts';

const MAGIC = 0x184d2204;
const FLAGS_AT = 4;
const BLOCK_SIZE_AT = 5;
const SHORTEST_HEADER_BYTES = 7;
const CONTENT_SIZE_BYTES = 8;
const BLOCK_HEADER_BYTES = 4;
const CHECKSUM_BYTES = 4;

const HAS_BLOCK_CHECKSUMS = 0x10;
const HAS_CONTENT_SIZE = 0x08;
const IS_STORED_AS_IT_IS = 0x8000_0000;

/** A length of this in a token goes on in the bytes that follow, for as long as they are 255. */
const LONG = 15;
const GOES_ON = 255;
const SHORTEST_MATCH = 4;
const WORD = 8;
/** Copies go by whole words, and may run this far past their end. */
const OVERRUN_BYTES = 2 * WORD;

/**
 * Appends the content of an lz4 frame. Its own checksums are passed over, as the record batch's covers the same bytes.
 *
 * The libraries all return a new buffer for each block or frame. Copying and collecting those measured half as much
 * again as decoding straight into the arena, and kept some 100 MB of garbage resident in each thread.
 */
export function expandLz4(input: Buffer, arena: Arena): void {
  const source = viewOf(input);
  if (source.getUint32(0, true) !== MAGIC) throw new Error('it is not an lz4 frame');
  const flags = input[FLAGS_AT];
  const maxBlockBytes = 64 * KiB * 4 ** (((input[BLOCK_SIZE_AT] >> 4) & 7) - 4);
  const frameStart = arena.length;
  let at = SHORTEST_HEADER_BYTES + (flags & HAS_CONTENT_SIZE ? CONTENT_SIZE_BYTES : 0);
  for (let header = source.getInt32(at, true); header !== 0; header = source.getInt32(at, true)) {
    const size = header & ~IS_STORED_AS_IT_IS;
    const start = at + BLOCK_HEADER_BYTES;
    const end = start + size;
    if (size > maxBlockBytes || end > input.length) throw new Error('an lz4 block has an impossible size');
    if (header & IS_STORED_AS_IT_IS) {
      arena.append(input.subarray(start, end));
    } else {
      arena.reserve(Math.min(maxBlockBytes, size * GOES_ON) + OVERRUN_BYTES);
      arena.advanceTo(expandBlock(source, start, end, arena.view, arena.length, frameStart));
    }
    at = end + (flags & HAS_BLOCK_CHECKSUMS ? CHECKSUM_BYTES : 0);
  }
}

/**
 * Decodes sequences of literals and matches, and returns where the output ends. A match may reach back to `floor`.
 * The views throw on any access outside them. `| 0` spares the compiler a check of type or overflow.
 */
function expandBlock(source: DataView, at: number, end: number, target: DataView, out: number, floor: number): number {
  at |= 0;
  out |= 0;
  floor |= 0;
  for (;;) {
    const token = source.getUint8(at);
    at = (at + 1) | 0;

    let literals = token >> 4;
    if (literals === LONG) {
      for (let more = GOES_ON; more === GOES_ON; literals += more) more = source.getUint8(at++);
    }
    const literalsEnd = (at + literals) | 0;
    if (literalsEnd >= end) {
      if (literalsEnd > end) throw new Error('an lz4 block is cut short');
      copyBytes(source, at, target, out, literals);
      return out + literals;
    }
    copyWord(source, at, target, out);
    for (let done = WORD; done < literals; done += WORD) copyWord(source, (at + done) | 0, target, (out + done) | 0);
    out = (out + literals) | 0;

    const distance = source.getUint16(literalsEnd, true);
    at = (literalsEnd + 2) | 0;
    let length = ((token & LONG) + SHORTEST_MATCH) | 0;
    if (length === LONG + SHORTEST_MATCH) {
      for (let more = GOES_ON; more === GOES_ON; length += more) more = source.getUint8(at++);
    }
    const from = (out - distance) | 0;
    if (from < floor) throw new Error('an lz4 match starts before its frame');
    if (distance >= WORD) {
      copyWord(target, from, target, out);
      copyWord(target, (from + WORD) | 0, target, (out + WORD) | 0);
      for (let done = 2 * WORD; done < length; done += WORD)
        copyWord(target, (from + done) | 0, target, (out + done) | 0);
    } else {
      // The match repeats bytes that it has only just written.
      if (distance === 0) throw new Error('an lz4 match refers to itself');
      copyBytes(target, from, target, out, length);
    }
    out = (out + length) | 0;
  }
}

/** Node 24 compiles this to one load and one store. Node 22 makes a bigint each time, and is five times slower. */
function copyWhole(source: DataView, from: number, target: DataView, to: number): void {
  target.setBigInt64(to, source.getBigInt64(from, true), true);
}

function copyHalves(source: DataView, from: number, target: DataView, to: number): void {
  target.setInt32(to, source.getInt32(from, true), true);
  target.setInt32(to + WORD / 2, source.getInt32(from + WORD / 2, true), true);
}

const copyWord = Number.parseInt(process.versions.node) >= 24 ? copyWhole : copyHalves;

function copyBytes(source: DataView, from: number, target: DataView, to: number, length: number): void {
  for (let done = 0; done < length; done++) target.setUint8(to + done, source.getUint8(from + done));
}
