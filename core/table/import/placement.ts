import { layoutOf } from '../../columns/batch.ts';
import { parseScalar } from '../../columns/parse/text-writers.ts';
import { formatType, type DataType, type Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import { formatTerms, type PartitionTerm } from '../../config/table-terms.ts';
import { VarveError } from '../../errors.ts';
import { compareScalars } from '../bounds.ts';
import type { Draft } from '../commit/draft.ts';
import { constantMetrics, encodeBounds } from '../file-metrics.ts';
import type { ColumnMetrics, DataFile, PartitionSpec } from '../layout.ts';
import { allFields } from '../schema.ts';
import { buildSpec, termsOf } from '../terms.ts';
import { transformScalar } from '../transforms.ts';
import { COPY_INSTEAD, keysOnlyInNames } from './columns.ts';
import type { ColumnSurvey, SurveyedFile } from './survey.ts';

type Constants = ReadonlyMap<string, Scalar | null>;

/**
 * Describes files for a manifest. A file is listed under those of the table's partition terms that its own bounds prove
 * it to keep, since a wrong partition would hide its rows from queries. Values that only its folders hold go into the
 * partition too, which is where readers look for a column that a file lacks. Specs are added to the draft as needed.
 */
export class Placement {
  readonly #draft: Draft;
  readonly #fields: ReadonlyMap<string, Field>;
  readonly #terms: readonly PartitionTerm[];
  readonly #specs = new Map<string, PartitionSpec>();

  constructor(draft: Draft) {
    this.#draft = draft;
    this.#fields = new Map(allFields(draft.layout().fields).map(({ path, field }) => [path, field]));
    this.#terms = termsOf(draft.layout()).partitionBy.filter(({ transform }) => transform.kind !== 'void');
  }

  place(file: SurveyedFile): DataFile {
    const { location, rowCount, sizeBytes, splitOffsets } = file;
    const constants = new Map(keysOnlyInNames(file).map((key) => [key, this.#valueOfFolder(file, key)]));
    const isListed = (key: string): boolean =>
      this.#terms.some(({ column, transform }) => column === key && transform.kind === 'identity');
    const extra = [...constants.keys()].filter((key) => !isListed(key)).map(identityOf);
    const values = [...this.#terms, ...extra]
      .map((term) => ({ term, value: this.#valueOf(term, file, constants) }))
      .filter(({ value }) => value !== undefined);
    const spec = this.#specFor(values.map(({ term }) => term));
    const partition = spec.fields.map(({ transform }) => (transform.kind === 'void' ? null : values.shift()!.value!));
    const metrics = this.#metricsOf(file, constants);
    return {
      content: 'data',
      format: 'PARQUET',
      location,
      specId: spec.id,
      partition,
      rowCount,
      sizeBytes,
      metrics,
      splitOffsets,
    };
  }

  /** Undefined unless all of the file's rows have the same one. */
  #valueOf({ column, transform }: PartitionTerm, file: SurveyedFile, constants: Constants): Scalar | null | undefined {
    const { type } = this.#fields.get(column)!;
    if (constants.has(column)) return transformScalar(transform, constants.get(column)!, type);
    const survey = file.columns.get(column);
    if (!survey || survey.nullCount === file.rowCount) return null;
    const range = rangeIn(type, survey);
    // Bounds say nothing of NaNs.
    if (!range || survey.nullCount !== 0 || isFloat(type)) return undefined;
    if (transform.kind === 'bucket' && compareScalars(...range) !== 0) return undefined;
    const [first, last] = range.map((end) => transformScalar(transform, end, type)!);
    return compareScalars(first, last) === 0 ? first : undefined;
  }

  #valueOfFolder({ folderValues, location }: SurveyedFile, key: string): Scalar | null {
    const { type } = this.#fields.get(key)!;
    const text = folderValues.get(key)!;
    if (text === null || (text === '' && type.kind !== 'string')) return null;
    const parsed = parseScalar(text, type);
    if ('value' in parsed) return parsed.value;
    const cause = `its folder says that ${key} is "${text}", and that column is ${formatType(type)}`;
    throw new VarveError('config', `cannot import ${location}: ${cause}`, { fix: `move it away, or ${COPY_INSTEAD}` });
  }

  #metricsOf({ columns, rowCount }: SurveyedFile, constants: Constants): Map<number, ColumnMetrics> {
    const metrics = new Map<number, ColumnMetrics>();
    for (const [path, survey] of columns) {
      const { id, type } = this.#fields.get(path)!;
      const { sizeBytes, nullCount } = survey;
      const range = rangeIn(type, survey);
      const counts = nullCount === undefined ? {} : { valueCount: rowCount, nullCount };
      metrics.set(id!, { sizeBytes, ...counts, ...(range && encodeBounds(...range, type)) });
    }
    for (const [key, value] of constants) {
      const { id, type } = this.#fields.get(key)!;
      metrics.set(id!, constantMetrics(value, type, rowCount));
    }
    return metrics;
  }

  #specFor(terms: readonly PartitionTerm[]): PartitionSpec {
    const draft = this.#draft;
    const key = formatTerms(terms);
    if (!this.#specs.has(key)) {
      const { fields, spec: forNewRows } = draft.layout();
      const { spec } = buildSpec(fields, terms, draft.state);
      draft.setSpec(spec);
      draft.setSpec(forNewRows);
      this.#specs.set(key, spec);
    }
    return this.#specs.get(key)!;
  }
}

export function identityOf(column: string): PartitionTerm {
  return { column, transform: { kind: 'identity' } };
}

/** In the table's type, which may be wider than the file's. Older writers do not tell the two zeros apart. */
function rangeIn(type: DataType, { range }: ColumnSurvey): readonly [Scalar, Scalar] | undefined {
  if (!range) return undefined;
  const [least, greatest] = range;
  if (isFloat(type)) return [least === 0 ? -0 : least, greatest === 0 ? 0 : greatest];
  return layoutOf(type) === 'int64' ? [BigInt(least as bigint), BigInt(greatest as bigint)] : range;
}

function isFloat({ kind }: DataType): boolean {
  return kind === 'float' || kind === 'double';
}
