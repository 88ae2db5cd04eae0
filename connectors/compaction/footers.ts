import type { Scalar } from '../../core/columns/values.ts';
import { mapInParallel } from '../../core/parallel.ts';
import type { FileMetaData, RowGroup } from '../../core/parquet/format.ts';
import { chunkMetaOf } from '../../core/parquet/read/footer.ts';
import type { Leaf } from '../../core/parquet/read/schema.ts';
import { chunkBounds } from '../../core/parquet/read/statistics.ts';
import { sumOf } from '../../core/sum.ts';
import { decodeBound, encodeBound } from '../../core/table/bounds.ts';
import { DataFileReader, type TableFiles } from '../../core/table/data-file-reader.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { allFields } from '../../core/table/schema.ts';
import { blanksOf, fileBounds, transformBounds, type Bounds, type TypedKey } from './plan/key-spans.ts';

const FOOTERS_AT_ONCE = 16;

export interface RowGroupSummary {
  rowCount: number;
  sizeBytes: number;
  /** One for each key that was asked for. */
  bounds: Bounds[];
}

/** The row groups of each file. The footer is read unless the manifest shows that there is only one. */
export function readRowGroups(
  table: TableFiles,
  files: readonly DataFile[],
  keys: readonly TypedKey[],
): Promise<RowGroupSummary[][]> {
  return forEachFile(files, (file) => rowGroupsOf(table, file, keys));
}

export function forEachFile<Result>(
  files: readonly DataFile[],
  read: (file: DataFile) => Promise<Result>,
): Promise<Result[]> {
  return mapInParallel(files, FOOTERS_AT_ONCE, read);
}

export async function rowGroupsOf(
  table: TableFiles,
  file: DataFile,
  keys: readonly TypedKey[],
): Promise<RowGroupSummary[]> {
  const ofFile = keys.map((key) => fileBounds(file, key));
  if (file.splitOffsets?.length === 1 || !isParquet(file)) {
    return [{ rowCount: file.rowCount, sizeBytes: file.sizeBytes, bounds: ofFile }];
  }
  const { parquet, storedFields } = await DataFileReader.open(table, file);
  const paths = new Map(allFields(storedFields).map(({ field, path }) => [field.id, path]));
  const leaves = keys.map((key) => parquet.leaves.find((leaf) => leaf.path.join('.') === paths.get(key.sourceId)));
  return parquet.footer.row_groups.map((group) => ({
    rowCount: group.num_rows,
    sizeBytes: sumOf(parquet.leaves, (leaf) => chunkMetaOf(group, leaf).total_compressed_size),
    bounds: leaves.map((leaf, index) => (leaf ? keyBoundsOf(parquet.footer, group, leaf, keys[index]) : ofFile[index])),
  }));
}

export function isParquet(file: DataFile): boolean {
  return file.format.toUpperCase() === 'PARQUET';
}

export function chunkBoundsOf(footer: FileMetaData, group: RowGroup, leaf: Leaf): Bounds {
  const meta = chunkMetaOf(group, leaf);
  return { ...chunkBounds(footer, leaf, meta), blanks: blanksOf(meta.statistics?.null_count, meta.num_values) };
}

function keyBoundsOf(footer: FileMetaData, group: RowGroup, leaf: Leaf, key: TypedKey): Bounds {
  const { lower, upper, blanks } = chunkBoundsOf(footer, group, leaf);
  // The table's column may have been widened since.
  const widened = (value?: Scalar): Scalar | undefined =>
    value === undefined ? undefined : decodeBound(encodeBound(value, leaf.type), key.sourceType);
  return transformBounds(key, { lower: widened(lower), upper: widened(upper), blanks });
}
