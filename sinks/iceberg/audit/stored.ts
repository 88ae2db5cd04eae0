import type { ColumnBatch } from '../../../core/columns/batch.ts';
import type { Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import type { Position } from '../../../core/pipeline/position.ts';
import { DataFileReader, tableFilesOf, type TableFiles } from '../../../core/table/data-file-reader.ts';
import { findDeletedRows, type FileWithDeletes } from '../../../core/table/deletes.ts';
import { rangesOf, type OffsetRanges } from '../../../core/table/footer-metadata.ts';
import type { SinkTable, TableSink } from '../../../core/table/table-sink.ts';
import type { TableState } from '../../../core/table/table.ts';
import { MiB } from '../../../core/units.ts';
import { appliedThrough, readDebts } from '../pending.ts';
import { readPosition } from '../stored-position.ts';
import { editsOf, type PastEdit } from './edits.ts';

const LOOKS = 20;
const DELETES_BYTES = 32 * MiB;

export interface StoredFile extends FileWithDeletes {
  table: TableFiles;
  /** The table's, with their ids. */
  fields: readonly Field[];
}

/** All that a pipeline had stored when its main table stood at one position. */
export interface Stored {
  main: TableState;
  position: Position;
  /** Of the main table and the routes. */
  rowFiles: StoredFile[];
  rejectFiles: StoredFile[];
  /** Of the main table and the routes. */
  edits: PastEdit[];
}

/** Works while the pipeline runs: it looks until no other table moved around the time that the main one was loaded. */
export async function pinStored(sink: TableSink, pipelineName: string): Promise<Stored> {
  let before: string | undefined;
  for (let look = 0; look < LOOKS; look++) {
    const tables = (await sink.tables()).filter(({ role }) => role !== 'view');
    if (tables.length === 0) {
      throw new VarveError('config', 'the pipeline has no table yet', { fix: 'use `varve run` first' });
    }
    const { uuid } = tables[0].table.state;
    const paid = tables.map(({ table: { state } }) => `${state.uuid} ${appliedThrough(state.properties, uuid)}`).join();
    if (paid === before) return listStored(tables, pipelineName);
    before = paid;
  }
  throw new VarveError('unavailable', "the pipeline's tables change too often to be seen at one position", {
    fix: 'raise commit_every, or stop the pipeline while the audit starts',
  });
}

async function listStored(tables: readonly SinkTable[], pipelineName: string): Promise<Stored> {
  const main = tables[0].table;
  const debts = await readDebts(main, main.state);
  const { position } = await readPosition(main, main.properties, pipelineName);
  const stored: Stored = { main: main.state, position, rowFiles: [], rejectFiles: [], edits: [] };
  for (const { role, table } of tables) {
    const { state, store } = table;
    const applied = appliedThrough(state.properties, main.state.uuid);
    const owed = debts.filter((debt) => debt.tableUuid === state.uuid && debt.sequenceNumber > applied);
    if (owed.some(({ drops, reset }) => drops || reset)) {
      throw new VarveError('unavailable', `a rollback has not reached ${table.name} yet`, {
        fix: 'run the pipeline, and then audit again',
      });
    }
    const files = [
      ...(await table.liveFiles()),
      ...owed.flatMap((debt) => debt.files.map((file) => ({ file, deletes: [] }))),
    ];
    const access = tableFilesOf(store, state);
    const { fields } = state.layout();
    if (role !== 'rejects') stored.edits.push(...editsOf(table));
    const into = role === 'rejects' ? stored.rejectFiles : stored.rowFiles;
    for (const { file, deletes } of files) into.push({ file, deletes, table: access, fields });
  }
  return stored;
}

/** `ranges` says which offsets the rows came from, and is empty in another writer's file. */
export async function openStored(
  stored: StoredFile,
): Promise<{ ranges: OffsetRanges; read(names: readonly string[]): AsyncGenerator<ColumnBatch> }> {
  const reader = await DataFileReader.open(stored.table, stored.file);
  return {
    ranges: rangesOf(reader.parquet.keyValues),
    async *read(names) {
      const deleted = (await findDeletedRows(stored.table, [stored], DELETES_BYTES)).get(stored.file.location);
      yield* reader.read(
        stored.fields.filter(({ name }) => names.includes(name)),
        { deleted },
      );
    },
  };
}
