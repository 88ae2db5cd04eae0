import { takeBatch } from '../../../core/columns/take.ts';
import type { EncodedRowGroup } from '../../../core/parquet/format.ts';
import { MAX_PAGE_ROWS } from '../../../core/parquet/write/page-levels.ts';
import { Scratch } from '../../../core/parquet/write/scratch.ts';
import { countLeaves } from '../../../core/pipeline/learn.ts';
import { DataFileWriter, type DataFileWriterOptions } from '../../../core/table/data-file-writer.ts';
import type { DataFile, PartitionValues } from '../../../core/table/layout.ts';
import { partitionKey, splitByPartition } from '../../../core/table/partitioning.ts';
import type { OrderedRows } from './runs.ts';

export interface OutputOptions extends Omit<DataFileWriterOptions, 'partition' | 'onFile'> {
  /** Undefined where rows decide their own, and arrive one partition after another. */
  partition: PartitionValues | undefined;
}

/** Fewer rows than this are handed over as a batch, which the writer joins with others to make a full page. */
const MIN_RUN_ROWS = MAX_PAGE_ROWS / 4;
/** Unless they have this many cells: joining would hold two more copies of them. */
const MIN_RUN_CELLS = 500_000;

/** Writes ordered rows as data files, with one file open at a time. */
export class Output {
  /** Those that are finished. */
  readonly files: DataFile[] = [];
  private readonly options: OutputOptions;
  private readonly minRunRows: number;
  private open: { key: string; writer: DataFileWriter } | undefined;

  constructor(options: OutputOptions) {
    this.options = { scratch: new Scratch(), ...options };
    this.minRunRows = Math.min(MIN_RUN_ROWS, MIN_RUN_CELLS / countLeaves(options.layout.fields));
  }

  async write({ batch, rows }: OrderedRows): Promise<void> {
    const { partition, layout } = this.options;
    if (partition) return this.writeTo(partition, { batch, rows });
    const ordered = rows ? takeBatch(batch, rows) : batch;
    for (const part of splitByPartition({ spec: layout.spec, order: { id: 0, keys: [] } }, ordered)) {
      await this.writeTo(part.partition, { batch: ordered, rows: part.rows });
    }
  }

  async copy(group: EncodedRowGroup): Promise<void> {
    await (await this.writerFor(this.options.partition!)).copyRowGroup(group);
  }

  async finish(): Promise<void> {
    await this.open?.writer.finish();
    this.open = undefined;
  }

  /** Removes all that was written. It never throws, so as not to hide the failure that led here. */
  async discard(): Promise<void> {
    await this.open?.writer.abort();
    await this.options.store.delete(this.files.map((file) => file.location)).catch(() => {});
  }

  private async writeTo(partition: PartitionValues, { batch, rows }: OrderedRows): Promise<void> {
    const writer = await this.writerFor(partition);
    if (rows && rows.length >= this.minRunRows) await writer.writeRun(batch, rows);
    else await writer.write(rows ? takeBatch(batch, rows) : batch);
  }

  private async writerFor(partition: PartitionValues): Promise<DataFileWriter> {
    const key = partitionKey(partition);
    if (this.open?.key === key) return this.open.writer;
    await this.finish();
    const writer = new DataFileWriter({ ...this.options, partition, onFile: (file) => this.files.push(file) });
    this.open = { key, writer };
    return writer;
  }
}
