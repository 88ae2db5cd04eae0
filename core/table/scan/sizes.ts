import { PageType, type ColumnMetaData, type RowGroup } from '../../parquet/format.ts';
import type { Leaf } from '../../parquet/read/schema.ts';
import { sumOf } from '../../sum.ts';
import type { DataFile } from '../layout.ts';
import type { Amount } from './report.ts';

export function amountOfFile({ rowCount, sizeBytes, splitOffsets }: DataFile): Amount {
  return { files: 1, rowGroups: splitOffsets?.length ?? 0, pages: 0, rows: rowCount, bytes: sizeBytes };
}

/** Of these columns of a row group. */
export function amountOf(group: RowGroup, leaves: readonly Leaf[]): Amount {
  const metas = leaves.flatMap((leaf) => group.columns[leaf.index].meta_data ?? []);
  const bytes = sumOf(metas, (meta) => meta.total_compressed_size);
  return { files: 0, rowGroups: 1, pages: sumOf(metas, dataPagesOf), rows: group.num_rows, bytes };
}

function dataPagesOf({ encoding_stats: kinds = [] }: ColumnMetaData): number {
  return sumOf(kinds, (kind) => (kind.page_type === PageType.DICTIONARY_PAGE ? 0 : kind.count));
}
