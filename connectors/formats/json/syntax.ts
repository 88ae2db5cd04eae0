import { viewOf } from '../../../core/columns/batch.ts';
import { hexDigit } from '../../../core/columns/parse/ascii.ts';
import { NumberScanner } from '../../../core/columns/parse/number.ts';

/** Objects and lists may be nested this deep. */
export const MAX_DEPTH = 64;

export type SyntaxFault =
  | 'value'
  | 'key'
  | 'colon'
  | 'comma'
  | 'lastComma'
  | 'number'
  | 'control'
  | 'escape'
  | 'utf8'
  | 'depth';

// Hot loops compare with constants of their own module, which the compiler folds. It loads imported ones each time.
const TAB = 0x09;
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const MINUS = 0x2d;
const ZERO = 0x30;
const COLON = 0x3a;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const LOWER_E = 0x65;
const LOWER_U = 0x75;
const OPEN_BRACE = 0x7b;
const FIRST_NON_ASCII = 0x80;
/** From "[" to "]", and from "{" to "}". */
const TO_CLOSER = 2;
const NULL_WORD = 0x6c6c756e;
const TRUE_WORD = 0x65757274;
const FALS_WORD = 0x736c6166;
const WORD_BYTES = 4;
const SHORT_ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number('"\\/bfnrt'.includes(String.fromCharCode(byte))),
);

/**
 * JSON's grammar over one text at a time. Each method takes an offset into `view` and returns the offset after what it
 * read, or a negative number after noting the fault. Nothing throws, because bad records must be cheap.
 *
 * While a text is open, a zero byte stands after it. No token holds one, so every loop stops there with no check of its own.
 */
export class JsonSyntax {
  view = viewOf(new Uint8Array(0));
  start = 0;
  end = 0;
  fault: SyntaxFault = 'value';
  faultAt = 0;
  /** Of the string that was read last. */
  hasEscapes = false;
  readonly number = new NumberScanner();
  private bytes: Uint8Array | undefined;
  private bytesView = this.view;
  private displacedByte = 0;

  /** Until `close`, the text is `view[start .. end)`, and the byte after it in `bytes` may be changed. */
  open(bytes: Uint8Array, start: number, end: number): void {
    if (end + WORD_BYTES > bytes.length) {
      // Words are read whole, also the one that starts at the zero byte.
      const padded = new Uint8Array(end - start + WORD_BYTES);
      padded.set(bytes.subarray(start, end));
      return this.open(padded, 0, end - start);
    }
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.bytesView = viewOf(bytes);
    }
    this.view = this.bytesView;
    this.start = start;
    this.end = end;
    this.displacedByte = this.view.getUint8(end);
    this.view.setUint8(end, 0);
  }

  close(): void {
    this.view.setUint8(this.end, this.displacedByte);
  }

  fail(fault: SyntaxFault, at: number): number {
    this.fault = fault;
    this.faultAt = at;
    return -1;
  }

  skipSpace(at: number): number {
    const { view } = this;
    let byte = view.getUint8(at);
    while (byte <= SPACE && (byte === SPACE || byte === LINE_FEED || byte === TAB || byte === CARRIAGE_RETURN)) {
      byte = view.getUint8(++at);
    }
    return at;
  }

  /** `depth` counts the objects and lists around the value. */
  skipValue(at: number, depth: number): number {
    const byte = this.view.getUint8(at);
    if (byte === QUOTE) return this.skipString(at);
    if (byte === MINUS || (byte - ZERO) >>> 0 <= 9) return this.scanNumber(at);
    if (byte === OPEN_BRACE || byte === OPEN_BRACKET) return this.skipContainer(at, depth + 1);
    return this.skipLiteral(at);
  }

  /** Leaves the number in `number`. */
  scanNumber(at: number): number {
    const end = this.number.scan(this.view, at, this.end, true);
    return end < 0 ? this.fail('number', at) : end;
  }

  skipLiteral(at: number): number {
    const word = this.view.getInt32(at, true);
    if (word === NULL_WORD || word === TRUE_WORD) return at + WORD_BYTES;
    if (word === FALS_WORD && this.view.getUint8(at + WORD_BYTES) === LOWER_E) return at + WORD_BYTES + 1;
    return this.fail('value', at);
  }

  /** From the opening quote to past the closing one. */
  skipString(at: number): number {
    const { view } = this;
    at = skipPlainText(view, at + 1);
    this.hasEscapes = false;
    return view.getUint8(at) === QUOTE ? at + 1 : this.skipUnusualText(at);
  }

  skipKey(at: number): number {
    return this.view.getUint8(at) === QUOTE ? this.skipString(at) : this.fail('key', at);
  }

  /** From the end of a key to the start of its value. */
  skipColon(at: number): number {
    at = this.skipSpace(at);
    return this.view.getUint8(at) === COLON ? this.skipSpace(at + 1) : this.fail('colon', at);
  }

  /** From the end of an item to the start of the next, or to the container's closing byte. */
  skipComma(at: number, closer: number): number {
    at = this.skipSpace(at);
    const byte = this.view.getUint8(at);
    if (byte !== COMMA) return byte === closer ? at : this.fail('comma', at);
    at = this.skipSpace(at + 1);
    return this.view.getUint8(at) === closer ? this.fail('lastComma', at) : at;
  }

  private skipContainer(at: number, depth: number): number {
    if (depth > MAX_DEPTH) return this.fail('depth', at);
    const { view } = this;
    const opener = view.getUint8(at);
    const closer = opener + TO_CLOSER;
    at = this.skipSpace(at + 1);
    while (view.getUint8(at) !== closer) {
      if (opener === OPEN_BRACE) {
        at = this.skipKey(at);
        if (at >= 0) at = this.skipColon(at);
      }
      if (at >= 0) at = this.skipValue(at, depth);
      if (at >= 0) at = this.skipComma(at, closer);
      if (at < 0) return at;
    }
    return at + 1;
  }

  private skipUnusualText(at: number): number {
    const { view } = this;
    for (;;) {
      const byte = view.getUint8(at);
      if (byte >= FIRST_NON_ASCII) {
        const length = sequenceLength(view.getInt32(at, true));
        if (length === 0) return this.fail('utf8', at);
        at += length;
      } else if (byte === QUOTE) {
        return at + 1;
      } else if (byte === BACKSLASH) {
        const letter = view.getUint8(at + 1);
        const isValid = letter === LOWER_U ? codeUnitAt(view, at + 2) >= 0 : SHORT_ESCAPES[letter] === 1;
        if (!isValid) return this.fail('escape', at);
        this.hasEscapes = true;
        at += letter === LOWER_U ? 6 : 2;
      } else if (byte < SPACE) {
        return this.fail('control', at);
      } else {
        at = skipPlainText(view, at);
      }
    }
  }
}

const HEX_DIGITS = Int8Array.from({ length: 256 }, (_, byte) => hexDigit(byte));

/** The value of four hexadecimal digits, or a negative number. */
export function codeUnitAt(view: DataView, at: number): number {
  const word = view.getInt32(at, true);
  const high = (HEX_DIGITS[word & 0xff] << 4) | HEX_DIGITS[(word >> 8) & 0xff];
  const low = (HEX_DIGITS[(word >> 16) & 0xff] << 4) | HEX_DIGITS[word >>> 24];
  return (high << 8) | low;
}

const EACH_BYTE = 0x01010101;
const TOP_BITS = 0x80808080 | 0;

/** Up to the first quote, backslash, control character or byte past ASCII, four bytes at a time. */
function skipPlainText(view: DataView, at: number): number {
  for (; ; at += WORD_BYTES) {
    const word = view.getInt32(at, true);
    // A subtraction sets a byte's top bit where it borrows. Only bytes after the first such one can be flagged wrongly.
    const quotes = (word ^ (QUOTE * EACH_BYTE)) - EACH_BYTE;
    const backslashes = (word ^ (BACKSLASH * EACH_BYTE)) - EACH_BYTE;
    const controls = word - SPACE * EACH_BYTE;
    const flags = (quotes | backslashes | controls | word) & TOP_BITS;
    if (flags !== 0) return at + ((31 - Math.clz32(flags & (0 - flags))) >> 3);
  }
}

/** The length of the UTF-8 sequence that starts a word, or 0 if it is cut, overlong, a surrogate or past U+10FFFF. */
function sequenceLength(word: number): number {
  if ((word & 0xc0c0f0) === 0x8080e0) {
    const topBits = word & 0x200f;
    return topBits !== 0 && topBits !== 0x200d ? 3 : 0;
  }
  if ((word & 0xc0e0) === 0x80c0) return (word & 0x1e) !== 0 ? 2 : 0;
  if ((word & 0xc0c0c0f8) !== (0x808080f0 | 0)) return 0;
  const plane = ((word & 0x07) << 2) | ((word >> 12) & 0x03);
  return plane >= 1 && plane <= 16 ? 4 : 0;
}
