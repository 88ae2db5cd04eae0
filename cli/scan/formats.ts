import type { ColumnBatch } from '../../core/columns/batch.ts';
import type { Field } from '../../core/columns/types.ts';
import { KiB } from '../../core/units.ts';
import { printable } from '../output/text.ts';
import { BARE_JSON, cellsOf, isNumeric, type Cell, type Spelling } from './cells.ts';

/** Turns rows into pieces of text. It holds one batch at a time. */
export type Format = (
  fields: readonly Field[],
  batches: AsyncIterable<ColumnBatch>,
  isTerminal: boolean,
) => AsyncGenerator<string>;

export const FORMATS = { jsonl: jsonLines, csv, table } satisfies Record<string, Format>;
export type FormatName = keyof typeof FORMATS;

const PIECE_LENGTH = 64 * KiB;
const ROWS_FOR_WIDTHS = 1000;
/** A longer cell is shown whole, and pushes the rest of its own line to the right. */
const MAX_PADDED_WIDTH = 60;

const JSON_SPELLING: Spelling = { ...BARE_JSON, text: (text) => printable(JSON.stringify(text)), json: printable };

const TABLE_SPELLING: Spelling = { null: 'null', text: printable, word: (text) => text, json: printable };

async function* jsonLines(fields: readonly Field[], batches: AsyncIterable<ColumnBatch>): AsyncGenerator<string> {
  const labels = labelsOf(fields);
  for await (const batch of batches) yield* lines(batch, cellsIn(batch, JSON_SPELLING), labels, '}\n');
}

/** One JSON array. It is left open if the scan fails, so that no parser takes a part for the whole. */
export async function* jsonValue(
  fields: readonly Field[],
  batches: AsyncIterable<ColumnBatch>,
): AsyncGenerator<string> {
  let opening = '[';
  for await (const piece of jsonLines(fields, batches)) {
    yield opening + piece.slice(0, -1).replaceAll('\n', ',\n');
    opening = ',\n';
  }
  yield opening === '[' ? '[]\n' : ']\n';
}

async function* csv(
  fields: readonly Field[],
  batches: AsyncIterable<ColumnBatch>,
  isTerminal: boolean,
): AsyncGenerator<string> {
  const text = isTerminal ? (cell: string) => csvText(printable(cell)) : csvText;
  const spelling: Spelling = { null: '', text, word: (word) => word, json: text };
  const commas = fields.map((_, index) => (index === 0 ? '' : ','));
  yield `${fields.map(({ name }) => text(name)).join()}\n`;
  for await (const batch of batches) yield* lines(batch, cellsIn(batch, spelling), commas, '\n');
}

/** The first rows set the widths, so that the rest can stream. */
async function* table(fields: readonly Field[], batches: AsyncIterable<ColumnBatch>): AsyncGenerator<string> {
  const names = fields.map(({ name }) => printable(name));
  const gaps = fields.map((_, index) => (index === 0 ? '' : '  '));
  let widths: number[] | undefined;
  const pad = (text: string, column: number): string => {
    if (isNumeric(fields[column].type)) return text.padStart(widths![column]);
    return column === fields.length - 1 ? text : text.padEnd(widths![column]);
  };
  for await (const batch of batches) {
    const cells = cellsIn(batch, TABLE_SPELLING);
    if (!widths) {
      widths = cells.map((cell, column) => widthOf(names[column], cell, batch.length));
      yield `${names.map(pad).join('  ')}\n${widths.map((width) => '-'.repeat(width)).join('  ')}\n`;
    }
    const padded = cells.map((cell, column) => (row: number) => pad(cell(row), column));
    yield* lines(batch, padded, gaps, '\n');
  }
  if (!widths) yield `${names.join('  ')}\n(no rows)\n`;
}

function widthOf(name: string, cell: Cell, rowCount: number): number {
  const lengths = Array.from({ length: Math.min(rowCount, ROWS_FOR_WIDTHS) }, (_, row) => cell(row).length);
  return Math.max(name.length, Math.min(Math.max(...lengths), MAX_PADDED_WIDTH));
}

function labelsOf(fields: readonly Field[]): string[] {
  return fields.map(({ name }, index) => `${index === 0 ? '{' : ','}${JSON_SPELLING.text(name)}:`);
}

function cellsIn({ fields, columns }: ColumnBatch, spelling: Spelling): Cell[] {
  return columns.map((column, index) => cellsOf(column, fields[index].type, spelling));
}

/** Whole lines, in which each cell follows its own bit of `before`. */
function* lines(
  batch: ColumnBatch,
  cells: readonly Cell[],
  before: readonly string[],
  ending: string,
): Generator<string> {
  let piece = '';
  for (let row = 0; row < batch.length; row++) {
    for (let column = 0; column < cells.length; column++) piece += before[column] + cells[column](row);
    piece += ending;
    if (piece.length < PIECE_LENGTH) continue;
    yield piece;
    piece = '';
  }
  if (piece !== '') yield piece;
}

const FORMULA_START = /^(?:\s*[=+\-@＝＋－＠]|[\t\r])/;
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** Spreadsheets in many countries split cells at semicolons. */
const NEEDS_QUOTES = /^$|[",;\t\r\n]/;

/** Empty text is quoted, which tells it from null. */
function csvText(text: string): string {
  const safe = FORMULA_START.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
