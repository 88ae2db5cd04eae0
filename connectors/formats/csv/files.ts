import { CARRIAGE_RETURN, QUOTE, SPACE } from '../../../core/columns/parse/ascii.ts';
import { VarveError } from '../../../core/errors.ts';
import type { Cut, InputFile } from '../../../core/pipeline/file-layout.ts';
import { KiB } from '../../../core/units.ts';
import { bufferOf, cutLines, type LineRules } from '../lines.ts';
import type { CsvOptions } from './options.ts';
import { endsInQuotes, parseRows } from './rows.ts';

/** How the rows of one file, or all Kafka values, are written. */
export interface Dialect {
  /** One character, and then a space if the file puts one after it. */
  delimiter: string;
  /** Undefined where the input names no columns. */
  names: readonly string[] | undefined;
  /** Undefined when nothing shows whether 1.234 is about one or about a thousand. */
  decimalMark: '.' | ',' | undefined;
}

const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_BYTES = 64 * KiB;
const SAMPLE_ROWS = 1000;
const NUMBER_OR_DATE = /^ *(-?\d+([.,]\d+)? *$|\d{4}-\d\d-\d\d)/;

export async function* cutCsv(
  options: CsvOptions,
  file: InputFile,
  from: number,
  batchBytes: number,
): AsyncGenerator<Cut> {
  const { dialect, header, bodyStart } = await readTop(options, file);
  for await (const cut of cutLines(file, Math.max(from, bodyStart), batchBytes, rulesFor(dialect.delimiter, header))) {
    yield { ...cut, fileHeader: dialect };
  }
}

interface Top {
  dialect: Dialect;
  header: Buffer | undefined;
  bodyStart: number;
}

async function readTop(options: CsvOptions, file: InputFile): Promise<Top> {
  let start = await afterLines(file, options.skip_lines);
  const [first] = await sampleRows(file, start, undefined);
  const firstLine = first?.bytes.toString('latin1') ?? '';
  if (/^[^"]*\r[^\r]/.test(firstLine))
    throw refusal(file, 'ends its lines with CR alone', 'save it with LF or CRLF line ends');
  // Excel's way of naming the delimiter.
  const stated = /^"?sep=([ -~\t])"?[,;\t]*$/i.exec(firstLine)?.[1];
  if (stated) start = first.next;
  const mark = options.delimiter ?? stated ?? commonestDelimiter(firstLine);
  const [, ...laterCells] = firstLine.split(mark);
  const delimiter = laterCells.length > 0 && laterCells.every((cell) => cell.startsWith(' ')) ? `${mark} ` : mark;

  const sample = await sampleRows(file, start, rulesFor(delimiter, undefined));
  const decoder = new TextDecoder(options.encoding);
  const rows = parseRows(
    sample.map(({ bytes }) => decoder.decode(bytes)),
    delimiter,
  );
  const decimalMark = options.decimal_mark ?? (mark === ';' ? decimalMarkOf(rows.flatMap((row) => row ?? [])) : '.');
  const { header: hasHeader = options.columns === undefined } = options;
  if (!hasHeader || rows.length === 0) {
    return { dialect: { delimiter, names: options.columns, decimalMark }, header: undefined, bodyStart: start };
  }
  if (options.header === undefined && rows[0]?.some((cell) => NUMBER_OR_DATE.test(cell))) {
    throw refusal(
      file,
      'has a number or a date in its first row, which may be no header',
      'set format.header to true or false',
    );
  }
  const lines = sample.map(({ bytes }) => bytes.toString('latin1'));
  if (options.columns === undefined && startsWithTitle(rows, options.delimiter === undefined ? lines : [])) {
    const fix =
      'set format.skip_lines to the number of lines above the header; if it is the header, set format.delimiter';
    throw refusal(file, 'starts with a title or a comment, not a header', fix);
  }
  const names = options.columns ?? namesOf(file, rows[0]);
  return { dialect: { delimiter, names, decimalMark }, header: sample[0].bytes, bodyStart: sample[0].next };
}

/** Rows of only delimiters are filler, and so is the header where files were joined end to end. */
function rulesFor(delimiterText: string, header: Buffer | undefined): LineRules {
  const delimiter = delimiterText.charCodeAt(0);
  // A single name could well be a value too.
  const repeatable = header?.includes(delimiter) ? header : undefined;
  return {
    continues: (bytes, start, end, isContinued) => endsInQuotes(bytes, start, end, delimiterText, isContinued),
    isFiller(bytes, start, end) {
      if (end - start === repeatable?.length && repeatable.compare(bytes, start, end) === 0) return true;
      for (let at = start; at < end; at++) {
        const isEmptyQuotes = bytes[at] === QUOTE && bytes[at + 1] === QUOTE && bytes[at + 2] !== QUOTE;
        if (isEmptyQuotes) at++;
        else if (bytes[at] !== delimiter && bytes[at] !== SPACE && bytes[at] !== CARRIAGE_RETURN) return false;
      }
      return true;
    },
  };
}

async function afterLines(file: InputFile, count: number): Promise<number> {
  let offset = 0;
  while (count > 0) {
    const bytes = bufferOf(await file.read(offset, SAMPLE_BYTES));
    if (bytes.length === 0) break;
    const feed = bytes.indexOf('\n');
    offset += feed < 0 ? bytes.length : feed + 1;
    if (feed >= 0) count--;
  }
  return offset;
}

/** The first rows from `start` on, each with the offset of the one after it. */
async function sampleRows(
  file: InputFile,
  start: number,
  rules: LineRules | undefined,
): Promise<{ bytes: Buffer; next: number }[]> {
  for await (const { bytes, starts, lengths, length, next, locate } of cutLines(file, start, SAMPLE_BYTES, rules)) {
    if (length === 0) continue;
    return Array.from({ length: Math.min(length, SAMPLE_ROWS) }, (_, row) => ({
      bytes: bufferOf(bytes.subarray(starts[row], starts[row] + lengths[row])),
      next: row + 1 < length ? locate(row + 1).offset : next,
    }));
  }
  return [];
}

function commonestDelimiter(line: string): string {
  const unquoted = line.replace(/"[^"]*("|$)/g, '');
  const countOf = (delimiter: string): number => unquoted.split(delimiter).length;
  return DELIMITERS.reduce((best, delimiter) => (countOf(delimiter) > countOf(best) ? delimiter : best));
}

/** A number that could as well have a thousands separator. */
export const AMBIGUOUS_NUMBER = /^ *[+-]?[1-9]\d{0,2}[.,]\d{3} *$/;

/** Spreadsheets write semicolons where the comma is the decimal mark, but other programs write them too. */
function decimalMarkOf(cells: readonly string[]): Dialect['decimalMark'] {
  const telling = cells.filter((cell) => !AMBIGUOUS_NUMBER.test(cell));
  const marks = new Set(telling.flatMap((cell) => /^ *[+-]?\d+([.,])\d+ *$/.exec(cell)?.[1] ?? []));
  return marks.size === 1 ? (marks.has(',') ? ',' : '.') : undefined;
}

function namesOf(file: InputFile, header: readonly string[] | undefined): string[] {
  if (!header) throw refusal(file, 'has a quote in its header that is never closed', 'close it');
  const names = header.map((name, index) => name.trim() || unnamedColumn(index));
  if (names.some((name) => name.includes('\ufffd'))) {
    throw refusal(
      file,
      'has a header that is not in the expected encoding',
      'save it as UTF-8, or set format.encoding',
    );
  }
  const seen = new Set<string>();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated !== undefined) {
    const fix = 'rename one, list the names in format.columns, or set format.header to false if the file has none';
    throw refusal(file, `has two columns of the same name (column ${names.lastIndexOf(repeated) + 1} is one)`, fix);
  }
  return names;
}

export function unnamedColumn(index: number): string {
  return `column_${index + 1}`;
}

/** Most rows below a title fill twice as many cells as it does, or use a delimiter that it did not show. */
function startsWithTitle(
  [first = [], ...others]: readonly (string[] | undefined)[],
  lines: readonly string[],
): boolean {
  // The first column often has no name.
  const filled = (row: string[] = []): number => row.filter((cell, index) => index === 0 || cell.trim() !== '').length;
  const wider = others.filter(
    (row, index) =>
      filled(row) >= 2 * filled(first) || (first.length === 1 && commonestDelimiter(lines[index + 1] ?? '') !== ','),
  );
  return first.length > 0 && wider.length * 2 > others.length;
}

function refusal(file: InputFile, problem: string, fix: string): VarveError {
  return new VarveError('unreadable', `${file.label} ${problem}`, { fix });
}
