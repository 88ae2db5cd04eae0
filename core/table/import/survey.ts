import type { Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import { mapInParallel } from '../../parallel.ts';
import { PhysicalType } from '../../parquet/format.ts';
import { ParquetReader } from '../../parquet/read/file-reader.ts';
import { chunkMetaOf } from '../../parquet/read/footer.ts';
import { chunkRange } from '../../parquet/read/row-group.ts';
import type { Leaf } from '../../parquet/read/schema.ts';
import { chunkBounds } from '../../parquet/read/statistics.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { sumOf } from '../../sum.ts';
import { compareScalars } from '../bounds.ts';
import { allFields } from '../schema.ts';
import type { FoundFile } from './find.ts';

/** What a file's footer says. */
export interface SurveyedFile extends FoundFile {
  rowCount: number;
  /** Files that are alike share one list. */
  fields: readonly Field[];
  /** By dotted path. */
  columns: ReadonlyMap<string, ColumnSurvey>;
  splitOffsets: number[];
  /** A column in a form that Iceberg does not have, which other engines may refuse or misread. */
  unusualColumn: string | undefined;
}

/** Whatever one row group leaves unknown is left out. */
export interface ColumnSurvey {
  sizeBytes: number;
  nullCount?: number;
  range?: readonly [least: Scalar, greatest: Scalar];
}

const FOOTERS_AT_ONCE = 32;

/** Reads footers, and no rows. */
export async function surveyFiles(
  store: ObjectStore,
  files: readonly FoundFile[],
  onProgress?: (done: number, total: number) => void,
): Promise<SurveyedFile[]> {
  const schemas = new Map<string, readonly Field[]>();
  let done = 0;
  const survey = async (file: FoundFile): Promise<SurveyedFile> => {
    const reader = await ParquetReader.open(store, file.location, file.sizeBytes);
    const key = JSON.stringify(reader.fields);
    if (!schemas.has(key)) schemas.set(key, reader.fields);
    onProgress?.(++done, files.length);
    return { ...file, ...describe(reader), fields: schemas.get(key)! };
  };
  return mapInParallel(files, FOOTERS_AT_ONCE, survey);
}

function describe(reader: ParquetReader): Omit<SurveyedFile, keyof FoundFile | 'fields'> {
  const { footer, leaves, rowCount } = reader;
  const paths = new Map(allFields(reader.fields).map(({ field, path }) => [field, path]));
  const unusual = leaves.find(isUnusual);
  return {
    rowCount,
    columns: new Map(leaves.map((leaf) => [paths.get(leaf.field)!, surveyColumn(reader, leaf)])),
    splitOffsets: footer.row_groups
      .filter((group) => group.num_rows > 0 && leaves.length > 0)
      .map((group) => chunkRange(chunkMetaOf(group, leaves[0])).start),
    unusualColumn: unusual && paths.get(unusual.field),
  };
}

function surveyColumn({ footer }: ParquetReader, leaf: Leaf): ColumnSurvey {
  const chunks = footer.row_groups.filter((group) => group.num_rows > 0).map((group) => chunkMetaOf(group, leaf));
  const sizeBytes = sumOf(chunks, (chunk) => chunk.total_compressed_size);
  if (leaf.maxRepetition > 0) return { sizeBytes };
  const nulls = sumOf(chunks, (chunk) => (leaf.maxDefinition === 0 ? 0 : (chunk.statistics?.null_count ?? NaN)));
  const ends = chunks
    .filter((chunk) => chunk.statistics?.null_count !== chunk.num_values)
    .map((chunk) => chunkBounds(footer, leaf, chunk))
    .flatMap(({ lower, upper }) => [lower, upper]);
  const known = ends.filter((end) => end !== undefined).sort(compareScalars);
  return {
    sizeBytes,
    nullCount: Number.isNaN(nulls) ? undefined : nulls,
    range: known.length > 0 && known.length === ends.length ? [known[0], known.at(-1)!] : undefined,
  };
}

function isUnusual({ element: { logicalType: logical, type }, type: { kind } }: Leaf): boolean {
  const isUnsigned = logical?.INTEGER?.isSigned === false && kind !== 'int';
  const isNanos = (logical?.TIMESTAMP ?? logical?.TIME)?.unit.NANOS !== undefined;
  return isUnsigned || isNanos || logical?.FLOAT16 !== undefined || (kind === 'time' && type === PhysicalType.INT32);
}
