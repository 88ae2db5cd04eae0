import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { formatScalar, toPlain } from '../../../core/columns/text.ts';
import { childrenOf, formatType, isPrimitive, REST_FIELD } from '../../../core/columns/types.ts';
import type { DataType, Field } from '../../../core/columns/types.ts';
import { columnOf, rowsOf, type Row, type Scalar, type Value } from '../../../core/columns/values.ts';
import { isFloating, isNumeric, isText } from '../../../core/expression/cast.ts';
import type { Decoder, Format, FormatDefinition } from '../../../core/pipeline/format.ts';
import { rawBatchOf } from '../../../core/pipeline/raw-batch.ts';
import type { Runtime } from '../../../core/runtime.ts';
import { refusal, type Refill } from './columns.ts';
import { editField, fieldsAlong, type FieldPath } from './edits.ts';

/** The JSON format, as a thread can load it. Values go through it, so they convert as a record's would. */
export interface JsonFormat {
  /** It exports `jsonFormat`. */
  moduleUrl: string;
  timezone?: string;
}

type JsonObject = Record<string, unknown>;

/** Gives added and retyped columns their values, from the columns that they replace and from `_rest`. */
export class Refiller {
  /** What to read files as: the new fields, with each replaced column as it was. */
  readonly storedFields: readonly Field[];
  /** Values moved out of `_rest` so far. */
  takenCount = 0;
  private readonly fields: readonly Field[];
  private readonly refills: readonly (Refill & { decoder: Decoder })[];

  static async open(
    fields: readonly Field[],
    refills: readonly Refill[],
    json: JsonFormat,
    runtime: Runtime,
  ): Promise<Refiller> {
    const definition = (await runtime.load(json.moduleUrl)).jsonFormat as FormatDefinition;
    const context = { pipelineName: 'alter', folder: '.', runtime, emit() {} };
    return new Refiller(fields, refills, await definition.open({ timezone: json.timezone }, context));
  }

  private constructor(fields: readonly Field[], refills: readonly Refill[], format: Format) {
    this.fields = fields;
    this.refills = refills.map((refill) => ({
      ...refill,
      decoder: format.decoder([{ ...refill.input, name: 'v' }], 'reject'),
    }));
    this.storedFields = refills.reduce(
      (stored, { path, replaces }) => (replaces ? editField(stored, path, () => replaces) : stored),
      fields,
    );
  }

  /** Whether batches of `_rest` alone hold something for one of the columns. */
  async wantsAny(batches: AsyncIterable<ColumnBatch>): Promise<boolean> {
    const isWanted = (members: unknown): boolean =>
      this.refills.some(({ path }) => memberAt(members, path) !== undefined);
    for await (const batch of batches) {
      if (rowsOf(batch).some((row) => isWanted(parseRest(row[REST_FIELD.name])))) return true;
    }
    return false;
  }

  /** From `storedFields` to the new fields. Throws `config` if a stored value would be lost. */
  apply(batch: ColumnBatch, location: string): ColumnBatch {
    const touched = new Set([REST_FIELD.name, ...this.refills.map(({ path }) => path[0])]);
    const isTouched = (_: unknown, index: number): boolean => touched.has(batch.fields[index].name);
    const rows = rowsOf({ ...batch, fields: batch.fields.filter(isTouched), columns: batch.columns.filter(isTouched) });
    for (const refill of this.refills) {
      if (refill.replaces) convert(rows, refill, refill.replaces.type, location);
      if (restFieldOf(batch.fields)) this.takeFromRest(rows, refill);
    }
    const columns = this.fields.map(({ name, type }, index) =>
      touched.has(name)
        ? columnOf(
            type,
            rows.map((row) => row[name]),
          )
        : batch.columns[index],
    );
    return { fields: this.fields, columns, length: batch.length };
  }

  /** A value that does not fit, or whose column already has one, stays in `_rest`. */
  private takeFromRest(rows: readonly Row[], { path, input, decoder }: Refill & { decoder: Decoder }): void {
    const parents = fieldsAlong(this.fields, path.slice(0, -1));
    const found = rows.flatMap((row) => {
      const members = parseRest(row[REST_FIELD.name]);
      const member = memberAt(members, path);
      return member === undefined || memberAt(row, path) !== undefined ? [] : [{ row, members: members!, member }];
    });
    const values = decodeAll(
      decoder,
      found.map(({ member }) => jsonFor(member, input.type)),
    );
    found.forEach(({ row, members }, index) => {
      const parent = values[index] === null ? undefined : makeParents(row, parents);
      if (!parent) return;
      parent[path.at(-1)!] = values[index];
      removeMember(members, path);
      row[REST_FIELD.name] = Object.keys(members).length > 0 ? JSON.stringify(members) : null;
      this.takenCount++;
    });
  }
}

export function restFieldOf(fields: readonly Field[]): Field | undefined {
  return fields.find(({ name, type }) => name === REST_FIELD.name && type.kind === 'string');
}

function convert(rows: readonly Row[], refill: Refill & { decoder: Decoder }, from: DataType, location: string): void {
  const { path, input, decoder } = refill;
  const filled = rows.filter((row) => memberAt(row, path) !== undefined);
  const before = filled.map((row) => memberAt(row, path) as Value);
  const [parentPath, name] = [path.slice(0, -1), path.at(-1)!];
  const holdsJson = isText(from) && !isPrimitive(input.type);
  const texts = before.map((value) => jsonFor(toPlain(value, holdsJson ? REST_FIELD.type : from), input.type));
  decodeAll(decoder, texts).forEach((value, index) => {
    if (value === null || isRounded(before[index], from, value, input.type)) {
      // The value itself is not shown, as it may be private.
      const cause = `a value of ${path.join('.')} in ${location} does not fit ${formatType(input.type)} exactly`;
      throw refusal(`${cause}, so the table is unchanged`, 'choose a type that holds every value, such as string');
    }
    (memberAt(filled[index], parentPath) as Row)[name] = value;
  });
}

/** The decoder refuses to round to an exact type, but rounds to a float as any reader of JSON does. */
function isRounded(before: Value, from: DataType, after: Value, to: DataType): boolean {
  if (!isNumeric(from) || !isFloating(to)) return false;
  const digitsOf = (value: Value, type: DataType): string =>
    formatScalar(value as Scalar, type)
      .replace(/e.*|\./g, '')
      .replace(/^-?0*|0+$/g, '');
  return digitsOf(before, from) !== digitsOf(after, to);
}

function jsonFor(value: unknown, type: DataType): string {
  const json = JSON.stringify(value);
  return type.kind === 'string' && typeof value !== 'string' ? JSON.stringify(json) : json;
}

/** Null for each text that does not fit. */
function decodeAll(decoder: Decoder, texts: readonly string[]): Value[] {
  const values: Value[] = texts.map(() => null);
  if (texts.length === 0) return values;
  const { batch } = decoder.decode(rawBatchOf(texts.map((text) => `{"v":${text}}`)));
  rowsOf(batch).forEach(({ v }, row) => (values[batch.origins![row]] = v));
  return values;
}

function parseRest(text: Value | undefined): JsonObject | undefined {
  const parsed = typeof text === 'string' ? toPlain(text, REST_FIELD.type) : undefined;
  return isObject(parsed) ? parsed : undefined;
}

/** Undefined also for a null. */
function memberAt(object: unknown, path: FieldPath): unknown {
  let member = object;
  for (const name of path) member = isObject(member) && Object.hasOwn(member, name) ? member[name] : undefined;
  return member ?? undefined;
}

function removeMember(object: JsonObject, [name, ...below]: FieldPath): void {
  const member = object[name] as JsonObject;
  if (below.length > 0) removeMember(member, below);
  if (below.length === 0 || Object.keys(member).length === 0) delete object[name];
}

/** Undefined if a null struct on the way has required fields, for which there would be no values. */
function makeParents(row: Row, [parent, ...below]: readonly Field[]): Row | undefined {
  if (!parent) return row;
  const children = childrenOf(parent.type);
  if (row[parent.name] === null && children.some(({ required }) => required)) return undefined;
  const struct = (row[parent.name] as Row | null) ?? Object.fromEntries(children.map(({ name }) => [name, null]));
  const innermost = makeParents(struct, below);
  if (innermost) row[parent.name] = struct;
  return innermost;
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
