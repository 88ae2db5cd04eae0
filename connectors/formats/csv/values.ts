import { viewOf } from '../../../core/columns/batch.ts';
import type { ColumnBuilder } from '../../../core/columns/builders.ts';
import { COMMA, POINT, SPACE, textOf } from '../../../core/columns/parse/ascii.ts';
import type { Misfit } from '../../../core/columns/parse/misfit.ts';
import { numberWriter } from '../../../core/columns/parse/number-writers.ts';
import { NumberScanner } from '../../../core/columns/parse/number.ts';
import { scanBoolean, textWriter, trimming, type TextWriter } from '../../../core/columns/parse/text-writers.ts';
import type { TimeZone } from '../../../core/columns/parse/zone.ts';
import type { DataType, Field } from '../../../core/columns/types.ts';
import { NumberGuess, TextGuess } from '../inference/guesses.ts';
import { JsonSyntax } from '../json/syntax.ts';
import { AMBIGUOUS_NUMBER, type Dialect } from './files.ts';

type DecimalMark = Dialect['decimalMark'];

const NUMBER_KINDS: ReadonlySet<DataType['kind']> = new Set(['int', 'long', 'float', 'double', 'decimal']);
const NOT_AS_GUESSED: Misfit = {
  cause: 'the value is not of the type that was inferred for its column',
  fix: 'declare the field, or set new_fields to add to keep such values in _rest',
};
const NOT_JSON: Misfit = { cause: 'the cell is not JSON', fix: 'declare the field as string' };
const AMBIGUOUS: Misfit = {
  cause: 'the point or comma in the number could be a decimal mark or a thousands separator',
  fix: 'set format.decimal_mark, and write numbers with no thousands separator',
};

/** An inferred column takes only what would have been inferred as its type, so 007 never becomes 7. */
export function cellWriter(
  field: Field,
  builder: ColumnBuilder,
  mark: DecimalMark,
  zone: TimeZone | undefined,
): TextWriter {
  const { type, inferred } = field;
  const write = textWriter(type, builder, zone);
  if (type.kind === 'json') return checkingJson(write);
  if (NUMBER_KINDS.has(type.kind)) return withMark(mark, inferred ? guessedNumberWriter(type, builder) : write);
  if (type.kind !== 'boolean' || !inferred) return write;
  return trimming((slot, source, start, end) =>
    scanBoolean(source, start, end) < 0 ? NOT_AS_GUESSED : write(slot, source, start, end),
  );
}

/** The type for a column's cells. Text holds them all, so any mixture is text. */
export class CellGuess {
  private readonly numbers = new NumberGuess();
  private readonly texts = new TextGuess();
  private booleanCount = 0;
  private readonly addNumber: TextWriter;

  constructor(mark: DecimalMark) {
    const number = new NumberScanner();
    this.addNumber = withMark(mark, (_, source, start, end) =>
      number.scan(source, start, end, true) === end ? void this.numbers.add(number, source) : NOT_AS_GUESSED,
    );
  }

  add(source: DataView, start: number, end: number): void {
    while (start < end && source.getUint8(start) === SPACE) start++;
    while (start < end && source.getUint8(end - 1) === SPACE) end--;
    if (scanBoolean(source, start, end) >= 0) this.booleanCount++;
    else if (this.addNumber(0, source, start, end) !== undefined) this.texts.add(source, start, end);
  }

  get type(): DataType {
    const { numbers, texts, booleanCount } = this;
    const count = numbers.count + texts.count + booleanCount;
    if (count === booleanCount) return { kind: 'boolean' };
    if (count === numbers.count && numbers.holdsAll) return numbers.type;
    return count === texts.count ? texts.type : { kind: 'string' };
  }
}

function guessedNumberWriter(type: DataType, builder: ColumnBuilder): TextWriter {
  const number = new NumberScanner();
  const write = numberWriter(type, builder, number, true)!;
  return trimming((slot, source, start, end) =>
    number.scan(source, start, end, true) === end ? write(slot, source) : NOT_AS_GUESSED,
  );
}

function withMark(mark: DecimalMark, write: TextWriter): TextWriter {
  if (mark === '.') return write;
  if (mark === undefined) {
    return (slot, source, start, end) =>
      hasMark(source, start, end) && AMBIGUOUS_NUMBER.test(textOf(source, start, end))
        ? AMBIGUOUS
        : write(slot, source, start, end);
  }
  let copy = viewOf(new Uint8Array(0));
  return (slot, source, start, end) => {
    if (copy.byteLength < end - start) copy = viewOf(new Uint8Array(end - start));
    for (let at = start; at < end; at++) {
      const byte = source.getUint8(at);
      if (byte === POINT) return AMBIGUOUS;
      copy.setUint8(at - start, byte === COMMA ? POINT : byte);
    }
    return write(slot, copy, 0, end - start);
  };
}

function hasMark(source: DataView, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (source.getUint8(at) === POINT || source.getUint8(at) === COMMA) return true;
  return false;
}

function checkingJson(write: TextWriter): TextWriter {
  const syntax = new JsonSyntax();
  return (slot, source, start, end) => {
    syntax.open(new Uint8Array(source.buffer, source.byteOffset, source.byteLength), start, end);
    const valueEnd = syntax.skipValue(syntax.skipSpace(syntax.start), 0);
    const isValid = valueEnd >= 0 && syntax.skipSpace(valueEnd) === syntax.end;
    syntax.close();
    return isValid ? write(slot, source, start, end) : NOT_JSON;
  };
}
