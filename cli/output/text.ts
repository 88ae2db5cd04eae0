import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../core/units.ts';

/** Escapes what could move a terminal's cursor, forge a line or reorder text. Inside JSON it keeps the meaning. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Pads cells into columns. Numbers go to the right, with thousands separators. */
export function alignColumns(rows: readonly (readonly (string | number)[])[]): string[] {
  const cells = rows.map((row) =>
    row.map((cell) => (typeof cell === 'number' ? cell.toLocaleString('en-US') : printable(cell))),
  );
  const columns = (cells[0] ?? []).map((_, column) => ({
    width: cells.reduce((widest, row) => Math.max(widest, row[column].length), 0),
    isNumeric: rows.some((row) => typeof row[column] === 'number'),
  }));
  const pad = (cell: string, column: number): string => {
    const { width, isNumeric } = columns[column];
    return isNumeric ? cell.padStart(width) : cell.padEnd(width);
  };
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

export function indent(lines: readonly string[]): string[] {
  return lines.map((line) => (line === '' ? line : `  ${line}`));
}

export function formatDuration(ms: number): string {
  if (ms < MINUTE_MS) return `${(ms / SECOND_MS).toFixed(1)} s`;
  const minutes = Math.floor((ms % HOUR_MS) / MINUTE_MS);
  if (ms < HOUR_MS) return `${minutes} min ${Math.floor((ms % MINUTE_MS) / SECOND_MS)} s`;
  return `${Math.floor(ms / HOUR_MS)} h ${minutes} min`;
}

/** A word as a POSIX shell needs it, for commands that are printed to be copied. */
export function shellWord(word: string): string {
  return /^[\w./=:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Puts the path that the user gave into the commands that a fix quotes, such as `varve position FILE show`. */
export function withPath(fix: string, placeholders: readonly string[], path: string): string {
  return fix.replace(/(?<=`varve \w+ )[A-Z]+\b/g, (word) => (placeholders.includes(word) ? shellWord(path) : word));
}
