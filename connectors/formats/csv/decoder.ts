import { viewOf, type StructColumn } from '../../../core/columns/batch.ts';
import { builderFor, type BytesBuilder, type StructBuilder } from '../../../core/columns/builders.ts';
import { EntryBuilder } from '../../../core/columns/entries.ts';
import { textOf } from '../../../core/columns/parse/ascii.ts';
import { MISSING } from '../../../core/columns/parse/misfit.ts';
import type { TextWriter } from '../../../core/columns/parse/text-writers.ts';
import { TimeZone } from '../../../core/columns/parse/zone.ts';
import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import type { BadRecord, Decoded, Decoder, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { formatCount } from '../../../core/units.ts';
import { restIndexOf } from '../inference/rest-column.ts';
import { excerptOf, NO_SUCH_FIELD } from '../json/bad-records.ts';
import { Cells } from './cells.ts';
import { unnamedColumn, type Dialect } from './files.ts';
import type { CsvOptions } from './options.ts';
import { CellGuess, cellWriter } from './values.ts';

type Reason = Omit<BadRecord, 'record'>;

/** Where the cells at one place in the rows go. Without `write`, the schema has no field for them. */
interface Place {
  name: string;
  write: TextWriter | undefined;
  keepsMisfits: boolean;
}

const MAX_UNNAMED_COLUMNS = 10_000;

export class CsvDecoder implements Decoder {
  private readonly options: CsvOptions;
  private readonly fields: readonly Field[];
  private readonly newFields: NewFieldPolicy;
  private readonly zone: TimeZone | undefined;
  private readonly builder: StructBuilder;
  private readonly restIndex: number;
  private readonly requiredIndexes: readonly number[];
  private readonly nullValues = new EntryBuilder();
  private readonly valueDialect: Dialect;
  private dialect: Dialect | undefined;
  private places: Place[] = [];
  /** The indexes of the cells of this row that go to `_rest`. */
  private readonly setAside: number[] = [];

  constructor(options: CsvOptions, fields: readonly Field[], newFields: NewFieldPolicy) {
    this.options = options;
    this.fields = fields;
    this.newFields = newFields;
    this.zone = options.timezone === undefined ? undefined : new TimeZone(options.timezone);
    this.builder = builderFor({ kind: 'struct', fields }) as StructBuilder;
    this.restIndex = newFields === 'add' ? restIndexOf(fields) : -1;
    this.requiredIndexes = [...fields.keys()].filter((index) => fields[index].required);
    for (const bytes of options.null_values.map((text) => Buffer.from(text)))
      this.nullValues.intern(viewOf(bytes), 0, bytes.length);
    const { delimiter = ',', columns, decimal_mark: decimalMark = '.' } = options;
    this.valueDialect = { delimiter, names: columns, decimalMark };
  }

  decode(raw: RawBatch): Decoded {
    const { builder, fields } = this;
    const dialect = (raw.fileHeader as Dialect | undefined) ?? this.valueDialect;
    const names = dialect.names ?? this.declaredNames();
    if (dialect !== this.dialect) this.places = (names ?? []).map((name) => this.placeFor(name, names!, dialect));
    this.dialect = dialect;

    const cells = new Cells(raw, dialect.delimiter, this.options.encoding);
    const origins = new Int32Array(raw.length);
    const bad: BadRecord[] = [];
    const guesses = new Map<number, CellGuess | undefined>();
    let rowCount = 0;
    builder.reserve(raw.length);
    for (let record = 0; record < raw.length; record++) {
      if (raw.lengths[record] === TOMBSTONE) continue;
      const reason =
        cells.read(record) ?? this.checkWidth(cells, names !== undefined) ?? this.writeRow(cells, rowCount);
      if (reason) {
        bad.push({ record, ...reason });
        builder.erase(rowCount, rowCount + 1);
        continue;
      }
      if (this.setAside.length > 0) this.keepRest(cells, rowCount, guesses);
      origins[rowCount++] = record;
    }
    const { children } = builder.finish(rowCount) as StructColumn;
    const batch = { fields, columns: children, length: rowCount, origins: origins.subarray(0, rowCount) };
    return { batch, bad, discovered: this.discoveredIn(guesses) };
  }

  private declaredNames(): string[] | undefined {
    const declared = this.fields.filter(({ inferred, name }) => !inferred && name !== REST_FIELD.name);
    return declared.length > 0 ? declared.map(({ name }) => name) : undefined;
  }

  /** People retype headers, so a name also finds a field in another case, unless another column has a claim on it. */
  private placeFor(name: string, names: readonly string[], { decimalMark }: Dialect): Place {
    const isAlike = (other: string): boolean => other.toLowerCase() === name.toLowerCase();
    let index = this.fields.findIndex((field) => field.name === name);
    if (index < 0 && names.filter(isAlike).length === 1) index = this.fields.findIndex((field) => isAlike(field.name));
    if (index < 0 || index === this.restIndex) return { name, write: undefined, keepsMisfits: false };
    const field = this.fields[index];
    const write = cellWriter(field, this.builder.children[index], decimalMark, this.zone);
    return { name, write, keepsMisfits: field.inferred === true && this.newFields === 'add' };
  }

  private checkWidth({ count, starts }: Cells, isNamed: boolean): Reason | undefined {
    const { places } = this;
    if (!isNamed && count <= MAX_UNNAMED_COLUMNS) {
      while (places.length < count) places.push(this.placeFor(unnamedColumn(places.length), [], this.dialect!));
      return undefined;
    }
    // Spreadsheets pad rows with empty cells.
    if (count >= places.length && starts[count] - starts[places.length] === count - places.length) return undefined;
    const wanted = isNamed ? `not ${places.length}` : `more than ${MAX_UNNAMED_COLUMNS.toLocaleString('en-US')}`;
    return {
      cause: `the row has ${formatCount(count, 'cell')}, ${wanted}`,
      fix: 'check format.delimiter, and put quotes around cells that hold it',
    };
  }

  private writeRow({ view, starts, count }: Cells, slot: number): Reason | undefined {
    const { places, newFields, nullValues, setAside } = this;
    if (setAside.length > 0) setAside.length = 0;
    for (let index = 0; index < count; index++) {
      const start = starts[index];
      const end = starts[index + 1] - 1;
      if (start === end || (nullValues.count > 0 && nullValues.find(view, start, end) >= 0)) continue;
      const { name, write, keepsMisfits } = places[index];
      if (write === undefined) {
        if (newFields === 'reject') return { field: name, ...NO_SUCH_FIELD };
        if (newFields === 'add') setAside.push(index);
        continue;
      }
      const misfit = write(slot, view, start, end);
      if (misfit === undefined) continue;
      if (!keepsMisfits) return { field: name, ...misfit, excerpt: excerptOf(view, start, end) };
      setAside.push(index);
    }
    for (const index of this.requiredIndexes) {
      if (this.builder.children[index].validity[slot] === 0) return { field: this.fields[index].name, ...MISSING };
    }
    return undefined;
  }

  /** Notes each place that was set aside in `guesses`, with a guess if it could become a field. */
  private keepRest({ view, starts }: Cells, slot: number, guesses: Map<number, CellGuess | undefined>): void {
    const members: string[] = [];
    for (const index of this.setAside) {
      const { name, write } = this.places[index];
      const end = starts[index + 1] - 1;
      if (!guesses.has(index)) {
        const isNew = write === undefined && name.toLowerCase() !== REST_FIELD.name;
        guesses.set(index, isNew ? new CellGuess(this.dialect!.decimalMark) : undefined);
      }
      guesses.get(index)?.add(view, starts[index], end);
      if (this.restIndex >= 0)
        members.push(`${JSON.stringify(name)}:${JSON.stringify(textOf(view, starts[index], end))}`);
    }
    (this.builder.children[this.restIndex] as BytesBuilder | undefined)?.setBytes(
      slot,
      Buffer.from(`{${members.join()}}`),
    );
  }

  private discoveredIn(guesses: ReadonlyMap<number, CellGuess | undefined>): Field[] {
    const found = this.places.flatMap(({ name }, index) => {
      const type = guesses.get(index)?.type;
      return type ? [{ name, type, required: false, inferred: true }] : [];
    });
    return found.length < guesses.size && this.restIndex < 0 ? [...found, REST_FIELD] : found;
  }
}
