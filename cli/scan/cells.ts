import {
  isNullAt,
  TWO_TO_32,
  wordsOf,
  type BytesColumn,
  type Column,
  type NumberColumn,
} from '../../core/columns/batch.ts';
import { formatScalar, toPlain } from '../../core/columns/text.ts';
import { isPrimitive, type DataType } from '../../core/columns/types.ts';
import { oncePerEntry, textReader, valueAt, type Scalar } from '../../core/columns/values.ts';

/** How an output format writes each kind of value. Numbers and booleans are the same in all of them. */
export interface Spelling {
  null: string;
  /** Anything that came from outside, as it is. */
  text(text: string): string;
  /** A timestamp, NaN or an infinity. It needs no escaping. */
  word(text: string): string;
  /** A nested value or a JSON column. */
  json(json: string): string;
}

export type Cell = (row: number) => string;

/** JSON with no more escapes than it needs. */
export const BARE_JSON: Spelling = {
  null: 'null',
  text: (text) => JSON.stringify(text),
  word: (text) => `"${text}"`,
  json: (json) => json,
};

const MICROS_PER_SECOND = 1_000_000;
const MICROS_PER_MINUTE = 60 * MICROS_PER_SECOND;
/** Beyond this high word, a double cannot hold a long exactly. */
const MAX_EXACT_HIGH = 2 ** 21 - 1;

export function cellsOf(column: Column, type: DataType, spelling: Spelling): Cell {
  const cell = valueCells(column, type, spelling);
  return column.validity ? (row) => (isNullAt(column, row) ? spelling.null : cell(row)) : cell;
}

export function isNumeric({ kind }: DataType): boolean {
  return kind === 'int' || kind === 'long' || kind === 'float' || kind === 'double' || kind === 'decimal';
}

/** Shortcuts for the commonest types. Each gives what `generalCells` would. */
function valueCells(column: Column, type: DataType, spelling: Spelling): Cell {
  const general = generalCells(column, type, spelling);
  if (column.layout === 'bytes') {
    return oncePerEntry(column, type.kind === 'string' ? textCells(column, spelling) : general, column.codes.length);
  }
  const nested = nestedCells(column, type);
  if (nested) return (row) => spelling.json(nested(row));
  if (column.layout === 'int64' && type.kind === 'long') return longCells(column, String, general);
  if (column.layout === 'int64' && type.kind.startsWith('timestamp')) {
    return longCells(column, timestampSpeller(type, spelling), general);
  }
  if (type.kind !== 'int' && type.kind !== 'double') return general;
  const { values } = column as NumberColumn<'int32' | 'float64'>;
  return (row) => (Number.isFinite(values[row]) && !Object.is(values[row], -0) ? `${values[row]}` : general(row));
}

function generalCells(column: Column, type: DataType, spelling: Spelling): Cell {
  return (row) => {
    const value = valueAt(column, type, row);
    if (!isPrimitive(type) || type.kind === 'json') return spelling.json(JSON.stringify(toPlain(value, type)));
    const text = formatScalar(value as Scalar, type);
    if (typeof value === 'number' && !Number.isFinite(value)) return spelling.word(text);
    return isNumeric(type) || type.kind === 'boolean' ? text : spelling.text(text);
  };
}

function textCells(column: BytesColumn, spelling: Spelling): Cell {
  const read = textReader(column);
  return (row) => spelling.text(read(row));
}

/** The JSON text of structs and lists. */
function nestedCells(column: Column, type: DataType): Cell | undefined {
  if (column.layout === 'struct' && type.kind === 'struct') {
    const labels = type.fields.map(({ name }, index) => `${index === 0 ? '' : ','}${JSON.stringify(name)}:`);
    const members = type.fields.map((field, index) => cellsOf(column.children[index], field.type, BARE_JSON));
    return (row) => {
      let text = '{';
      for (let index = 0; index < members.length; index++) text += labels[index] + members[index](row);
      return `${text}}`;
    };
  }
  if (column.layout !== 'list' || type.kind !== 'list') return undefined;
  const { offsets } = column;
  const element = cellsOf(column.elements, type.element.type, BARE_JSON);
  return (row) => {
    let text = '[';
    for (let at = offsets[row]; at < offsets[row + 1]; at++) text += (at === offsets[row] ? '' : ',') + element(at);
    return `${text}]`;
  };
}

function longCells(
  { values }: NumberColumn<'int64'>,
  spell: (value: number) => string | undefined,
  general: Cell,
): Cell {
  const words = wordsOf(values);
  return (row) => {
    const high = words[row * 2 + 1];
    if (Math.abs(high) > MAX_EXACT_HIGH) return general(row);
    return spell(high * TWO_TO_32 + (words[row * 2] >>> 0)) ?? general(row);
  };
}

/** Neighbouring rows mostly share their minute, and working out the date is the costly part. */
function timestampSpeller(type: DataType, spelling: Spelling): (micros: number) => string | undefined {
  const zone = type.kind === 'timestamp' ? 'Z' : '';
  let minute = NaN;
  let start = '';
  return (micros) => {
    if (micros < 0) return undefined;
    const inMinute = micros % MICROS_PER_MINUTE;
    if (micros - inMinute !== minute) {
      minute = micros - inMinute;
      start = formatScalar(BigInt(minute), type).slice(0, -`00${zone}`.length);
    }
    const digits = String(inMinute).padStart(8, '0');
    const fraction = inMinute % MICROS_PER_SECOND === 0 ? '' : `.${digits.slice(2, inMinute % 1000 === 0 ? 5 : 8)}`;
    return spelling.word(start + digits.slice(0, 2) + fraction + zone);
  };
}
