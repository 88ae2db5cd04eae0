import {
  entryAt,
  TWO_TO_32,
  wordsOf,
  type BytesColumn,
  type ColumnBatch,
  type NumberColumn,
} from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import { DataFileReader, type TableFiles } from './data-file-reader.ts';
import { DeletedRows, type DeleteTargets } from './deleted-rows.ts';
import { markEqualityDeletes } from './equality-deletes.ts';
import type { DataFile } from './layout.ts';

export interface FileWithDeletes {
  file: DataFile;
  /** The position and equality delete files that apply to it. */
  deletes: readonly DataFile[];
}

const POSITION_FIELDS: readonly Field[] = [
  { id: 2147483546, name: 'file_path', type: { kind: 'string' }, required: true },
  { id: 2147483545, name: 'pos', type: { kind: 'long' }, required: true },
];

/**
 * The deleted rows of each data file that has delete files, by location. Each delete file is read once, however many
 * data files share it. The result takes a bit for each row, and the work about `memoryBytes` more.
 */
export async function findDeletedRows(
  table: TableFiles,
  files: readonly FileWithDeletes[],
  memoryBytes: number,
): Promise<Map<string, DeletedRows>> {
  const deleted = new Map<string, DeletedRows>();
  const byLocation = new Map<string, DeleteTargets>();
  for (const { file, deletes } of files.filter((input) => input.deletes.length > 0)) {
    const rows = new DeletedRows(file);
    deleted.set(file.location, rows);
    for (const deleteFile of deletes) {
      const entry = byLocation.get(deleteFile.location) ?? { deleteFile, targets: new Map() };
      byLocation.set(deleteFile.location, entry);
      entry.targets.set(file.location, rows);
    }
  }
  const byContent = Object.groupBy(byLocation.values(), ({ deleteFile }) => deleteFile.content);
  for (const { deleteFile, targets } of byContent.positionDeletes ?? []) {
    const reader = await DataFileReader.open(table, deleteFile);
    for await (const batch of reader.read(POSITION_FIELDS)) markPositions(batch, targets);
  }
  await markEqualityDeletes(table, byContent.equalityDeletes ?? [], memoryBytes);
  return deleted;
}

function markPositions(batch: ColumnBatch, targets: ReadonlyMap<string, DeletedRows>): void {
  const paths = batch.columns[0] as BytesColumn;
  const positions = wordsOf((batch.columns[1] as NumberColumn<'int64'>).values);
  const decoder = new TextDecoder();
  let path: Uint8Array = new Uint8Array(0);
  let target: DeletedRows | undefined;
  for (let row = 0; row < batch.length; row++) {
    if (row === 0 || paths.codes[row] !== paths.codes[row - 1]) {
      const next = entryAt(paths.entries, paths.codes[row]);
      if (Buffer.compare(next, path) !== 0) target = targets.get(decoder.decode(next));
      path = next;
    }
    target?.add(positions[row * 2 + 1] * TWO_TO_32 + (positions[row * 2] >>> 0));
  }
}
