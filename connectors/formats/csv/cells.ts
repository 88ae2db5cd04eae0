import { isUtf8 } from 'node:buffer';
import { viewOf } from '../../../core/columns/batch.ts';
import { grown } from '../../../core/columns/grow.ts';
import type { Misfit } from '../../../core/columns/parse/misfit.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { endsInQuotes, parseRows } from './rows.ts';

const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const MARK_START = 0xef;
const FIRST_NON_ASCII = 0x80;
/** Rows that need the parser go to it this many at a time, which bounds the strings that are alive. */
const PARSED_AT_ONCE = 512;

const UNCLOSED: Misfit = {
  cause: 'a quote is never closed',
  fix: 'close it, and double each quote inside a quoted cell',
};
const WRONG_ENCODING: Misfit = {
  cause: 'the text is not in the expected encoding',
  fix: 'save it as UTF-8, or set format.encoding, for example to windows-1252',
};
const MANY_ROWS: Misfit = {
  cause: 'the record holds more than one row',
  fix: 'send one row in each record, with no header',
};

/**
 * The cells of one row at a time, as UTF-8 in `view`. Rows that keep to RFC 4180 are split here. The parser, which costs
 * ten times as much, takes stray quotes and other encodings.
 */
export class Cells {
  private bytes = Buffer.alloc(0);
  view = viewOf(this.bytes);
  count = 0;
  /** Cell `i` is from `starts[i]` up to `starts[i + 1] - 1`. */
  starts: Int32Array = new Int32Array(64);
  private readonly raw: RawBatch;
  private readonly delimiter: string;
  private readonly decoder: InstanceType<typeof TextDecoder>;
  /** Whether bytes past ASCII can be taken as they are. */
  private readonly isUtf8: boolean;
  private readonly parsed = new Map<number, string[] | Misfit>();

  constructor(raw: RawBatch, delimiter: string, encoding: string) {
    this.raw = raw;
    this.delimiter = delimiter;
    this.decoder = new TextDecoder(encoding, { fatal: true });
    this.isUtf8 = this.decoder.encoding === 'utf-8';
  }

  /** Records are read in rising order. */
  read(record: number): Misfit | undefined {
    if (!this.parsed.has(record)) {
      if (this.split(record)) return undefined;
      this.parseFrom(record);
    }
    const cells = this.parsed.get(record)!;
    return Array.isArray(cells) ? void this.lay(cells) : cells;
  }

  /** False if the row needs the parser. */
  private split(record: number): boolean {
    const start = this.raw.starts[record];
    const end = this.endOf(record);
    const { bytes } = this.raw;
    const delimiter = this.delimiter.charCodeAt(0);
    const cells = this.startRow(end - start);
    let allBits = 0;
    let length = 0;
    for (let at = start; ; at++) {
      if (at < end && bytes[at] === QUOTE) {
        // A doubled quote stands for one, and a single one closes the cell.
        for (at++; ; at++) {
          if (at === end) return false;
          if (bytes[at] === QUOTE && (++at === end || bytes[at] !== QUOTE)) break;
          allBits |= cells[length++] = bytes[at];
        }
        if (at < end && bytes[at] !== delimiter) return false;
      }
      for (; at < end && bytes[at] !== delimiter; at++) {
        if (bytes[at] === QUOTE || bytes[at] === LINE_FEED) return false;
        allBits |= cells[length++] = bytes[at];
      }
      this.endCell(length++);
      if (at === end) return allBits < FIRST_NON_ASCII || this.needsNoDecoding(start, end);
      if (this.delimiter.length > 1 && at + 1 < end && bytes[at + 1] === SPACE) at++;
    }
  }

  /** Only the decoder drops a byte-order mark. */
  private needsNoDecoding(start: number, end: number): boolean {
    const { bytes } = this.raw;
    return this.isUtf8 && bytes[start] !== MARK_START && isUtf8(bytes.subarray(start, end));
  }

  /** Returns where its cells go. */
  private startRow(mostBytes: number): Buffer {
    if (this.bytes.length < mostBytes) {
      this.bytes = Buffer.alloc(mostBytes * 2);
      this.view = viewOf(this.bytes);
    }
    this.count = 0;
    return this.bytes;
  }

  private endCell(end: number): void {
    if (++this.count === this.starts.length) this.starts = grown(this.starts, this.count + 1);
    this.starts[this.count] = end + 1;
  }

  private endOf(record: number): number {
    const { bytes, starts, lengths } = this.raw;
    let end = starts[record] + lengths[record];
    while (end > starts[record] && (bytes[end - 1] === LINE_FEED || bytes[end - 1] === CARRIAGE_RETURN)) end--;
    return end;
  }

  private parseFrom(first: number): void {
    const texts = new Map<number, string>();
    this.parsed.clear();
    for (let record = first; record < Math.min(first + PARSED_AT_ONCE, this.raw.length); record++) {
      if (this.raw.lengths[record] === TOMBSTONE || this.split(record)) continue;
      const text = this.textOf(record);
      if (typeof text === 'string') texts.set(record, text);
      else this.parsed.set(record, text);
    }
    const rows = parseRows([...texts.values()], this.delimiter);
    [...texts.keys()].forEach((record, index) => this.parsed.set(record, rows[index] ?? UNCLOSED));
  }

  private textOf(record: number): string | Misfit {
    const row = this.raw.bytes.subarray(this.raw.starts[record], this.endOf(record));
    for (let start = 0, feed; (feed = row.indexOf(LINE_FEED, start)) >= 0; start = feed + 1) {
      if (!endsInQuotes(row, start, feed, this.delimiter, start > 0)) return MANY_ROWS;
    }
    try {
      return this.decoder.decode(row);
    } catch {
      return WRONG_ENCODING;
    }
  }

  private lay(cells: readonly string[]): void {
    const text = cells.join(' ');
    const length = Buffer.byteLength(text);
    this.startRow(length).write(text);
    const isAscii = length === text.length;
    for (const cell of cells) this.endCell(this.starts[this.count] + (isAscii ? cell.length : Buffer.byteLength(cell)));
  }
}
