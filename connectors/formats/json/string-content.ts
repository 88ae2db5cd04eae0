import { viewOf } from '../../../core/columns/batch.ts';
import type { Misfit } from '../../../core/columns/parse/misfit.ts';
import { codeUnitAt, type JsonSyntax } from './syntax.ts';

const BACKSLASH = 0x5c;
const LOWER_U = 0x75;
const HIGH_SURROGATE = 0xd800;
const LOW_SURROGATE = 0xdc00;
const SURROGATE_HALF_MASK = 0xfc00;
const UNIT_ESCAPE_BYTES = 6;
const WORD_BYTES = 4;
const EACH_BYTE = 0x01010101;
const TOP_BITS = 0x80808080 | 0;

const UNESCAPED = Uint8Array.from({ length: 128 }, (_, byte) => {
  const index = 'bfnrt'.indexOf(String.fromCharCode(byte));
  return index < 0 ? byte : '\b\f\n\r\t'.charCodeAt(index);
});

export const HALF_CHARACTER: Misfit = {
  cause: 'the text holds half of a surrogate pair, which UTF-8 cannot store',
  fix: 'stop the producer from cutting text inside a character, or declare the field as json',
};

/** What the string that was just skipped means, as UTF-8 in `view[start .. end)`. It is copied only if it has escapes. */
export class StringContent {
  private scratch = viewOf(new Uint8Array(256));
  view = this.scratch;
  start = 0;
  end = 0;

  /** The range includes the quotes. False if an escape is half of a surrogate pair, which UTF-8 cannot hold. */
  read(syntax: JsonSyntax, start: number, end: number): boolean {
    if (syntax.hasEscapes) return this.unescape(syntax.view, start + 1, end - 1);
    this.view = syntax.view;
    this.start = start + 1;
    this.end = end - 1;
    return true;
  }

  private unescape(source: DataView, at: number, end: number): boolean {
    const mostBytes = end - at + WORD_BYTES;
    if (this.scratch.byteLength < mostBytes) this.scratch = viewOf(new Uint8Array(mostBytes * 2));
    const { scratch } = this;
    let length = 0;
    while (at < end) {
      if (source.getUint8(at) !== BACKSLASH) {
        // A whole word is copied, but only the bytes before any backslash count.
        const word = source.getInt32(at, true);
        const count = Math.min(bytesBeforeBackslash(word), end - at);
        scratch.setInt32(length, word, true);
        length += count;
        at += count;
      } else if (source.getUint8(at + 1) !== LOWER_U) {
        scratch.setUint8(length++, UNESCAPED[source.getUint8(at + 1)]);
        at += 2;
      } else {
        const codePoint = codePointAt(source, at);
        if (codePoint < 0) return false;
        length = writeUtf8(scratch, length, codePoint);
        at += codePoint > 0xffff ? 2 * UNIT_ESCAPE_BYTES : UNIT_ESCAPE_BYTES;
      }
    }
    this.view = scratch;
    this.start = 0;
    this.end = length;
    return true;
  }
}

function bytesBeforeBackslash(word: number): number {
  const zeroed = word ^ (BACKSLASH * EACH_BYTE);
  const flags = (zeroed - EACH_BYTE) & ~zeroed & TOP_BITS;
  return flags === 0 ? WORD_BYTES : (31 - Math.clz32(flags & (0 - flags))) >> 3;
}

/** Of the one or two `\uXXXX` escapes at `at`, or -1. */
function codePointAt(source: DataView, at: number): number {
  const unit = codeUnitAt(source, at + 2);
  const half = unit & SURROGATE_HALF_MASK;
  if (half !== HIGH_SURROGATE) return half === LOW_SURROGATE ? -1 : unit;
  const next = at + UNIT_ESCAPE_BYTES;
  if (source.getUint8(next) !== BACKSLASH || source.getUint8(next + 1) !== LOWER_U) return -1;
  const second = codeUnitAt(source, next + 2);
  if ((second & SURROGATE_HALF_MASK) !== LOW_SURROGATE) return -1;
  return 0x10000 + ((unit - HIGH_SURROGATE) << 10) + (second - LOW_SURROGATE);
}

function writeUtf8(target: DataView, at: number, codePoint: number): number {
  if (codePoint < 0x80) {
    target.setUint8(at, codePoint);
    return at + 1;
  }
  if (codePoint < 0x800) {
    target.setUint8(at++, 0xc0 | (codePoint >> 6));
  } else {
    if (codePoint < 0x10000) {
      target.setUint8(at++, 0xe0 | (codePoint >> 12));
    } else {
      target.setUint8(at++, 0xf0 | (codePoint >> 18));
      target.setUint8(at++, 0x80 | ((codePoint >> 12) & 0x3f));
    }
    target.setUint8(at++, 0x80 | ((codePoint >> 6) & 0x3f));
  }
  target.setUint8(at, 0x80 | (codePoint & 0x3f));
  return at + 1;
}
