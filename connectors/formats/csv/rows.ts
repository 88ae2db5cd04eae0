import { CsvError, parse } from 'csv-parse/sync';

const QUOTE = 0x22;
/** Stands between rows that are parsed together. UTF-8 never holds this byte. */
const ROW_END = Buffer.of(0xff);

/** The cells of each row, or undefined for one whose quote is never closed. */
export function parseRows(rows: readonly string[], delimiter: string): (string[] | undefined)[] {
  if (rows.length === 0) return [];
  try {
    // One call for many rows, because setting up the parser costs as much as parsing dozens.
    const options = {
      delimiter: [delimiter, delimiter[0]],
      record_delimiter: ROW_END,
      relax_quotes: true,
      relax_column_count: true,
    };
    const parsed = parse(Buffer.concat(rows.flatMap((row) => [Buffer.from(row), ROW_END])), options);
    if (parsed.length === rows.length) return parsed;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
  }
  if (rows.length === 1) return [undefined];
  const half = rows.length >> 1;
  return [...parseRows(rows.slice(0, half), delimiter), ...parseRows(rows.slice(half), delimiter)];
}

/** Whether a quoted cell is still open at `end`. As for the parser, a quote opens one only at the start of a cell. */
export function endsInQuotes(
  bytes: Uint8Array,
  start: number,
  end: number,
  delimiter: string,
  isOpen = false,
): boolean {
  const first = delimiter.charCodeAt(0);
  const last = delimiter.charCodeAt(delimiter.length - 1);
  for (let at = start; at < end; at++) {
    if (bytes[at] !== QUOTE) continue;
    if (!isOpen)
      isOpen = at === start || bytes[at - 1] === first || (bytes[at - 1] === last && bytes[at - 2] === first);
    else if (at + 1 < end && bytes[at + 1] === QUOTE) at++;
    else isOpen = false;
  }
  return isOpen;
}
