import { grown } from '../../core/columns/grow.ts';
import { VarveError } from '../../core/errors.ts';
import { MAX_FILE_RECORD_BYTES, type Cut, type InputFile } from '../../core/pipeline/file-layout.ts';
import { formatBytes, MiB } from '../../core/units.ts';

const TAB = 0x09;
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const SPACE = 0x20;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');
/** Further into a plain file, the lines before a starting point are counted only when an error needs them. */
const COUNTED_BYTES = 64 * MiB;
const COUNTING_BYTES = MiB;
const FIRST_RECORDS = 1024;

/** For text whose records are not simply its lines. */
export interface LineRules {
  /** Whether a record goes on past the line `bytes[start .. end)`, given whether it came in from the line before. */
  continues(bytes: Buffer, start: number, end: number, isContinued: boolean): boolean;
  isFiller(bytes: Buffer, start: number, end: number): boolean;
}

/** Cuts the records that start at or after byte `from`, without line ends, byte-order marks and blank lines. */
export async function* cutLines(
  file: InputFile,
  from: number,
  batchBytes: number,
  rules?: LineRules,
): AsyncGenerator<Cut> {
  const isCounted = file.sizeBytes === undefined || from < COUNTED_BYTES;
  const before = Math.max(from - 1, 0);
  let line = isCounted ? 1 + (await countLineFeeds(file, before)) : NaN;
  let offset = before;
  // What precedes `from` may be just a line feed, or the end of a line that is another reader's.
  let skipsFirstLine = from > 0;
  for (let length = batchBytes; ;) {
    const bytes = bufferOf(await file.read(offset, length));
    if (bytes.length === 0) return;
    const isLast = bytes.length < length;
    const lines = splitLines(bytes, isLast, skipsFirstLine, rules);
    if (lines.usedBytes === 0) {
      if (length > MAX_FILE_RECORD_BYTES) throw tooLong(file, placeOf(line, offset), rules !== undefined);
      length = Math.min(length * 2, MAX_FILE_RECORD_BYTES + 1);
      continue;
    }
    if (offset + lines.usedBytes > from) yield cutOf(file, bytes, lines, offset, line);
    if (isLast) return;
    offset += lines.usedBytes;
    line += lines.usedLines;
    length = batchBytes;
    skipsFirstLine = false;
  }
}

interface Lines {
  length: number;
  starts: Int32Array;
  lengths: Int32Array;
  /** How many lines precede each record. */
  linesBefore: Int32Array;
  usedBytes: number;
  usedLines: number;
}

function splitLines(bytes: Buffer, isLast: boolean, skipsFirstLine: boolean, rules: LineRules | undefined): Lines {
  let starts: Int32Array = new Int32Array(FIRST_RECORDS);
  let lengths: Int32Array = new Int32Array(FIRST_RECORDS);
  let linesBefore: Int32Array = new Int32Array(FIRST_RECORDS);
  let length = 0;
  let usedBytes = 0;
  let usedLines = 0;
  for (let at = 0, line = 0; at < bytes.length;) {
    const feed = bytes.indexOf(LINE_FEED, at);
    if (feed < 0 && !isLast) break;
    const end = feed < 0 ? bytes.length : feed;
    const goesOn = rules?.continues(bytes, at === usedBytes ? afterMark(bytes, at) : at, end, at > usedBytes);
    at = Math.min(end + 1, bytes.length);
    line++;
    if (goesOn && !(isLast && at === bytes.length)) continue;

    const start = afterMark(bytes, usedBytes);
    const textEnd = bytes[end - 1] === CARRIAGE_RETURN ? end - 1 : end;
    const isSkipped = (skipsFirstLine && usedBytes === 0) || isBlank(bytes, start, end);
    if (!isSkipped && !rules?.isFiller(bytes, start, textEnd)) {
      if (length === starts.length) {
        [starts, lengths, linesBefore] = [starts, lengths, linesBefore].map((values) => grown(values, length + 1));
      }
      starts[length] = start;
      lengths[length] = textEnd - start;
      linesBefore[length++] = usedLines;
    }
    usedBytes = at;
    usedLines = line;
  }
  return { length, starts, lengths, linesBefore, usedBytes, usedLines };
}

function cutOf(file: InputFile, bytes: Buffer, lines: Lines, firstByte: number, firstLine: number): Cut {
  const { length, starts, lengths, linesBefore, usedBytes } = lines;
  const locate: Cut['locate'] = (record) => {
    const lineStart = starts[record] === 0 ? 0 : bytes.lastIndexOf(LINE_FEED, starts[record] - 1) + 1;
    const offset = firstByte + lineStart;
    const place = placeOf(firstLine + linesBefore[record], offset);
    if (!Number.isNaN(firstLine)) return { offset, place };
    return { offset, place, findPlace: async () => placeOf(1 + (await countLineFeeds(file, offset)), offset) };
  };
  return { bytes, length, starts, lengths, next: firstByte + usedBytes, locate };
}

/** Files that were joined end to end have a mark at the start of each. */
function afterMark(bytes: Buffer, at: number): number {
  const isMarked = bytes[at] === BYTE_ORDER_MARK[0] && BYTE_ORDER_MARK.equals(bytes.subarray(at, at + 3));
  return isMarked ? at + BYTE_ORDER_MARK.length : at;
}

function isBlank(bytes: Buffer, at: number, end: number): boolean {
  while (at < end && (bytes[at] === SPACE || bytes[at] === TAB || bytes[at] === CARRIAGE_RETURN)) at++;
  return at >= end;
}

async function countLineFeeds(file: InputFile, end: number): Promise<number> {
  let count = 0;
  for (let start = 0; start < end; start += COUNTING_BYTES) {
    const bytes = bufferOf(await file.read(start, Math.min(COUNTING_BYTES, end - start)));
    for (let at = bytes.indexOf(LINE_FEED); at >= 0; at = bytes.indexOf(LINE_FEED, at + 1)) count++;
  }
  return count;
}

function placeOf(line: number, offset: number): string {
  return Number.isNaN(line) ? `the line at byte ${offset}` : `line ${line}`;
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function tooLong(file: InputFile, place: string, hasQuotes: boolean): VarveError {
  return new VarveError(
    'unreadable',
    `${file.label}, ${place}: a record passes ${formatBytes(MAX_FILE_RECORD_BYTES)}`,
    {
      fix: hasQuotes ? 'close the quote that opens there' : 'put each record on a line of its own',
    },
  );
}
