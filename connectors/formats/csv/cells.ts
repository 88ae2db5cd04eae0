import { isUtf8 } from 'node:buffer';
import { viewOf } from '../../../core/columns/batch.ts';
import { grown } from '../../../core/columns/grow.ts';
import type { Misfit } from '../../../core/columns/parse/misfit.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { endsInQuotes, parseRows } from './rows.ts';

const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const QUOTE = 0x22;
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

/** The cells of one row at a time, as UTF-8 in `view`. A row with no quotes is cut where it lies. */
export class Cells {
  view: DataView;
  count = 0;
  /** Cell `i` is from `starts[i]` up to `starts[i + 1] - 1`. */
  starts: Int32Array = new Int32Array(64);
  private readonly raw: RawBatch;
  private readonly rawView: DataView;
  private readonly delimiter: string;
  private readonly decoder: InstanceType<typeof TextDecoder>;
  /** Whether bytes past ASCII can be taken as they are. */
  private readonly isUtf8: boolean;
  private readonly parsed = new Map<number, string[] | Misfit>();
  private scratch = Buffer.alloc(0);
  private scratchView = viewOf(this.scratch);

  constructor(raw: RawBatch, delimiter: string, encoding: string) {
    this.raw = raw;
    this.view = this.rawView = viewOf(raw.bytes);
    this.delimiter = delimiter;
    this.decoder = new TextDecoder(encoding, { fatal: true });
    this.isUtf8 = this.decoder.encoding === 'utf-8';
  }

  /** Records are read in rising order. */
  read(record: number): Misfit | undefined {
    if (!this.parsed.has(record)) {
      if (this.cut(record)) return undefined;
      this.parseFrom(record);
    }
    const cells = this.parsed.get(record)!;
    return Array.isArray(cells) ? void this.lay(cells) : cells;
  }

  /** False if the row needs the parser. */
  private cut(record: number): boolean {
    if (this.delimiter.length > 1) return false;
    const { bytes } = this.raw;
    const delimiter = this.delimiter.charCodeAt(0);
    const start = this.raw.starts[record];
    const end = this.endOf(record);
    let allBits = 0;
    this.count = 0;
    this.starts[0] = start;
    for (let at = start; at < end; at++) {
      const byte = bytes[at];
      allBits |= byte;
      if (byte === delimiter) this.endCell(at);
      else if (byte === QUOTE || byte === LINE_FEED) return false;
    }
    this.endCell(end);
    this.view = this.rawView;
    // The decoder drops a byte-order mark, which starts with such a byte.
    return allBits < FIRST_NON_ASCII || (this.isUtf8 && bytes[start] !== 0xef && isUtf8(bytes.subarray(start, end)));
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
      if (this.raw.lengths[record] === TOMBSTONE || this.cut(record)) continue;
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
    if (this.scratch.length < length) {
      this.scratch = Buffer.alloc(length * 2);
      this.scratchView = viewOf(this.scratch);
    }
    this.scratch.write(text);
    this.view = this.scratchView;
    this.count = 0;
    this.starts[0] = 0;
    const isAscii = length === text.length;
    for (const cell of cells) this.endCell(this.starts[this.count] + (isAscii ? cell.length : Buffer.byteLength(cell)));
  }
}
