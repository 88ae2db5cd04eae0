import { rowsOf, type Row } from '../../../core/columns/values.ts';
import { VarveError } from '../../../core/errors.ts';
import { DataFileReader } from '../../../core/table/data-file-reader.ts';
import { namedAtMs } from '../../../core/table/names.ts';
import type { LiveFile, Table } from '../../../core/table/table.ts';

/** A reject's offset is its commit's sequence number times this, plus its place among that commit's rows. */
const OFFSETS_PER_COMMIT = 2 ** 28;

export interface Reject {
  /** In the log of rejects, not in the source. */
  offset: number;
  row: Row;
}

export function endOfRejects(table: Table): number {
  return ((table.currentSnapshot?.sequenceNumber ?? 0) + 1) * OFFSETS_PER_COMMIT;
}

/** The rejects of the named pipelines from an offset on, in an order that never changes. */
export async function* readRejects(
  table: Table,
  from: number,
  pipelineNames: readonly string[],
  onMissing: (cause: string) => void,
): AsyncGenerator<Reject[]> {
  const files = (await table.liveFiles())
    .filter(({ sequenceNumber }) => sequenceNumber >= Math.floor(from / OFFSETS_PER_COMMIT))
    .sort((a, b) => a.sequenceNumber - b.sequenceNumber || (a.file.location < b.file.location ? -1 : 1));
  let offset = 0;
  for (const live of files) {
    offset = Math.max(offset, live.sequenceNumber * OFFSETS_PER_COMMIT);
    if (offset + live.file.rowCount > (live.sequenceNumber + 1) * OFFSETS_PER_COMMIT) {
      throw new VarveError('unreadable', `one commit to ${table.name} holds more than ${OFFSETS_PER_COMMIT} rejects`);
    }
    if (wasChanged(live)) {
      onMissing(
        `${live.file.location} was rewritten or has deletes, so it is not known which of its rejects were replayed`,
      );
      offset += live.file.rowCount;
      continue;
    }
    const reader = await DataFileReader.open({ store: table.store, specs: table.state.specs }, live.file);
    for await (const batch of reader.read(table.layout().fields)) {
      const rejects = rowsOf(batch).map((row) => ({ offset: offset++, row }));
      yield rejects.filter((reject) => reject.offset >= from && pipelineNames.includes(reject.row.pipeline as string));
    }
  }
}

function wasChanged({ file, deletes, sequenceNumber, fileSequenceNumber }: LiveFile): boolean {
  return deletes.length > 0 || sequenceNumber !== fileSequenceNumber || namedAtMs(file.location) === undefined;
}
