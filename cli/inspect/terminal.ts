import { styleText } from 'node:util';
import { maxOf } from '../../connectors/compaction/plan/measures.ts';
import { formatBytes } from '../../core/units.ts';
import { alignColumns, indent, printable } from '../output/text.ts';
import { shorten, type Bar, type Cell, type Page, type Section } from './page.ts';
import { zonesToDraw, type ZoneMap } from './zone-map.ts';

const MAX_ROWS = 40;
const MAX_CELL_LENGTH = 48;
const MAX_FACT_LENGTH = 200;
const BAR_CELLS = 32;
const DEFAULT_COLUMNS = 100;
const MAP_CELLS = { least: 24, most: 100 };
/** The indent, and the figures beside each bar. */
const MAP_MARGIN = 30;
const SIZE_LENGTH = '1023.9 MiB'.length;

/** Lines for `Output.sayStyled`. All outside text in them is escaped. */
export function drawPage({ title, sections }: Page): string[] {
  return [
    styleText('bold', printable(title)),
    ...sections.flatMap((section) => [
      '',
      styleText('bold', printable(section.title)),
      ...indent([...wrap(section.caption ?? '').map((line) => styleText('dim', line)), ...drawSection(section)]),
    ]),
  ];
}

export function drawZoneMap(map: ZoneMap): string[] {
  const cells = Math.min(Math.max(terminalColumns() - MAP_MARGIN, MAP_CELLS.least), MAP_CELLS.most);
  const { zones, note } = zonesToDraw(map, MAX_ROWS);
  const rows = zones.map(({ low, high, sizeBytes, overlaps }) => {
    const start = Math.min(Math.round(low * cells), cells - 1);
    const end = Math.max(Math.round(high * cells), start + 1);
    const bar = styleText(overlaps > 0 ? 'yellow' : 'cyan', '█'.repeat(end - start));
    const figures = `${sizeText(sizeBytes)}${overlaps > 0 ? `  overlaps ${overlaps}` : ''}`;
    return `│${' '.repeat(start)}${bar}${' '.repeat(cells - end)}│${figures}`;
  });
  const [least, greatest] = [map.least, map.greatest].map((text) => shorten(printable(text), Math.floor(cells / 2)));
  const axis = `${least} ${greatest.padStart(cells + 1 - least.length)}`;
  return [...rows, `└${'─'.repeat(cells)}┘`, axis, ...(note ? [styleText('dim', note)] : [])];
}

function drawSection(section: Section): string[] {
  switch (section.kind) {
    case 'facts':
      return alignColumns(section.facts.map((fact) => fact.map((text) => shorten(text, MAX_FACT_LENGTH))));
    case 'table': {
      const rows = section.rows.slice(0, MAX_ROWS).map((row) => row.map(plainCell));
      const isSize = (column: number): boolean => typeof section.rows[0]?.[column] === 'object';
      const head = section.head.map((name, column) => (isSize(column) ? name.padStart(SIZE_LENGTH) : name));
      return [...alignColumns([head, ...rows]), ...leftOut(section.rows)];
    }
    case 'bars':
      return [...drawBars(section.bars.slice(0, MAX_ROWS)), ...leftOut(section.bars)];
    case 'zones':
      return drawZoneMap(section.map);
    case 'notes':
      return section.notes.flatMap((note) => wrap(note).map((line, index) => `${index === 0 ? '-' : ' '} ${line}`));
  }
}

function drawBars(bars: readonly Bar[]): string[] {
  const most = maxOf(bars, (bar) => bar.value) || 1;
  const barOf = (value: number): string => '█'.repeat(Math.ceil((value / most) * BAR_CELLS));
  return alignColumns(bars.map(({ label, value, text }) => [shorten(label, MAX_CELL_LENGTH), barOf(value), text]));
}

function plainCell(cell: Cell): string | number {
  if (typeof cell === 'object') return sizeText(cell.bytes);
  return typeof cell === 'string' ? shorten(cell, MAX_CELL_LENGTH) : cell;
}

function sizeText(bytes: number): string {
  return formatBytes(bytes).padStart(SIZE_LENGTH);
}

function leftOut({ length }: readonly unknown[]): string[] {
  return length > MAX_ROWS ? [styleText('dim', `and ${length - MAX_ROWS} more, which --json lists`)] : [];
}

/** Breaks at spaces, except inside a command in backticks, which is there to be copied. */
function wrap(text: string): string[] {
  const width = terminalColumns() - '  - '.length;
  const lines: string[] = [];
  for (const word of printable(text).match(/(?:`[^`]*`|\S)+/g) ?? []) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  return lines;
}

function terminalColumns(): number {
  return process.stdout.columns || DEFAULT_COLUMNS;
}
