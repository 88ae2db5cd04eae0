import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import { heldBytesOf } from '../../../core/parquet/read/memory.ts';
import { storedBytesOf } from '../../../core/parquet/read/row-group.ts';
import { DataFileReader, type TableFiles } from '../../../core/table/data-file-reader.ts';
import type { DeletedRows } from '../../../core/table/deleted-rows.ts';
import type { FooterMetadata } from '../../../core/table/footer-metadata.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import { KiB } from '../../../core/units.ts';
import { isWorthCopying } from './copying.ts';
import type { Job } from './job.ts';
import type { ReadSizes, Rows, Run } from './runs.ts';
import type { Stager } from './staging.ts';
import { scanKeys, type KeyScan } from './key-scan.ts';

/** What a file holds of the task's rows. */
export interface FileRows {
  runs: Run[];
  unsorted: Rows[];
  /** Deleted rows included. */
  rowsRead: number;
  rowsDeleted: number;
  metadata: FooterMetadata;
}

/** About what a decoded footer takes for each chunk, and what is kept of the file's tail. */
const FOOTER_BYTES_PER_CHUNK = KiB;
const TAIL_BYTES = 64 * KiB;

/** Turns files into rows that can be read later. Their footers are kept for as long as those fit the budget. */
export class Inputs {
  private readonly job: Job;
  private readonly table: TableFiles;
  private readonly stager: Stager;
  private footerBytesLeft: number;
  /** A file's row groups are mostly read one after another. */
  private latest: DataFileReader | undefined;

  constructor(job: Job, table: TableFiles, stager: Stager) {
    this.job = job;
    this.table = table;
    this.stager = stager;
    this.footerBytesLeft = job.budget.footerBytes;
  }

  async rowsOf(file: DataFile, deleted?: DeletedRows): Promise<FileRows> {
    const reader = await DataFileReader.open(this.table, file);
    const open = this.opener(file, this.mayKeep(reader) ? reader : undefined);
    const found: FileRows = { runs: [], unsorted: [], rowsRead: 0, rowsDeleted: 0, metadata: reader.parquet.keyValues };
    for (const [index, group] of reader.parquet.footer.row_groups.entries()) {
      const scan = await scanKeys(this.job, reader, index, deleted);
      found.rowsRead += scan.rowCount;
      found.rowsDeleted += scan.deletedCount;
      const rowCount = scan.rowCount - scan.deletedCount;
      if (rowCount === 0) continue;
      const sizeBytes = storedBytesOf(group);
      const { read, readEncoded } = this.readers(open, index, scan, deleted);
      const rows: Rows = { rowCount, sizeBytes, heldBytes: heldBytesOf(group, scan.rows.start), read };
      const mayCopy = rowCount === group.num_rows && isWorthCopying(this.job, reader.parquet, group, sizeBytes);
      if (scan.ends) found.runs.push({ ...rows, ...scan.ends, readEncoded: mayCopy ? readEncoded : undefined });
      else found.unsorted.push(rows);
    }
    return found;
  }

  private mayKeep({ file, parquet }: DataFileReader): boolean {
    const chunkCount = parquet.footer.row_groups.length * parquet.leaves.length;
    this.footerBytesLeft -= chunkCount * FOOTER_BYTES_PER_CHUNK + Math.min(file.sizeBytes, TAIL_BYTES);
    return this.footerBytesLeft >= 0;
  }

  // The closures below are made apart from `rowsOf`, or they would keep every footer alive.

  private opener(file: DataFile, kept: DataFileReader | undefined): () => Promise<DataFileReader> {
    return async () => {
      if (kept) return kept;
      return this.latest?.file === file ? this.latest : (this.latest = await DataFileReader.open(this.table, file));
    };
  }

  private readers(
    open: () => Promise<DataFileReader>,
    index: number,
    { rows, rowCount }: KeyScan,
    deleted: DeletedRows | undefined,
  ): Required<Pick<Run, 'read' | 'readEncoded'>> {
    const { job, stager } = this;
    const { layout, order, dictionaries } = job;
    const hasStrays = rowCount < rows.end - rows.start;
    return {
      readEncoded: async () => (await open()).parquet.readEncoded(index),
      async *read(sizes: ReadSizes): AsyncGenerator<ColumnBatch> {
        const reader = await open();
        const { parquet } = reader;
        const copy = await stager.stage({ parquet, group: parquet.footer.row_groups[index], rows, ...sizes });
        const options = { ...sizes, rows, deleted, dictionaries, copy, reusesMemory: true };
        for await (const stored of reader.readRowGroup(index, layout.fields, options)) {
          const batch = hasStrays ? takeBatch(stored, order.rowsInRange(stored)) : stored;
          if (batch.length > 0) yield batch;
        }
        if (copy) await stager.release(copy);
      },
    };
  }
}
