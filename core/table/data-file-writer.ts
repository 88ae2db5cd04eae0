import type { ColumnBatch } from '../columns/batch.ts';
import { BatchBuffer } from '../columns/buffer.ts';
import { rowsUpTo } from '../columns/sort.ts';
import type { Scalar } from '../columns/values.ts';
import { VarveError } from '../errors.ts';
import type { EncodedRowGroup, SortingColumn } from '../parquet/format.ts';
import type { Leaf } from '../parquet/schema.ts';
import { ParquetWriter } from '../parquet/write/file-writer.ts';
import { MAX_PAGE_ROWS } from '../parquet/write/page-levels.ts';
import { Scratch } from '../parquet/write/scratch.ts';
import type { Runtime } from '../runtime.ts';
import type { ObjectStore, Upload } from '../storage/store.ts';
import { MiB } from '../units.ts';
import { metricsOf } from './file-metrics.ts';
import { placeNewFile, StoredColumns } from './folder/writing.ts';
import type { FooterMetadata } from './footer-metadata.ts';
import type { DataFile, FileSettings, PartitionValues, SortOrder, TableLayout } from './layout.ts';
import { compareSortKeys, isInOrder, sortKeyAt } from './sort-keys.ts';

export interface DataFileWriterOptions {
  runtime: Runtime;
  store: ObjectStore;
  layout: TableLayout;
  partition: PartitionValues;
  settings: FileSettings;
  /** Asked as each file is finished. */
  footerMetadata(): FooterMetadata;
  /** Goes into each file's name, to mark the files as one sorted run. */
  run?: string;
  /** Called once a file is durable. `isFull` is false for the one that `finish` ends. */
  onFile?(file: DataFile, isFull: boolean): void;
  /** Lets writers that take turns share their working memory. */
  scratch?: Scratch;
}

interface OpenFile {
  location: string;
  upload: Upload;
  parquet: ParquetWriter;
  isSorted: boolean;
}

/** A smaller batch waits for others, so that pages come out at a useful size. */
const MIN_BATCH = { rows: MAX_PAGE_ROWS / 2, bytes: 4 * MiB };

/**
 * Writes one partition's rows as data files of about `fileBytes`, uploading each row group as it is cut. Batches have
 * the layout's fields, and their memory is free for other uses once a call resolves. One call at a time, but for `abort`.
 */
export class DataFileWriter {
  private readonly options: DataFileWriterOptions;
  private readonly scratch: Scratch;
  private readonly stored: StoredColumns;
  private readonly files: DataFile[] = [];
  private waiting: BatchBuffer | undefined;
  private open: OpenFile | undefined;
  /** Of the last row in the open file, where that is known. */
  private lastKey: readonly (Scalar | null)[] | undefined;
  private isAborted = false;

  constructor(options: DataFileWriterOptions) {
    this.options = options;
    this.stored = new StoredColumns(options.layout);
    this.scratch = options.scratch ?? new Scratch();
  }

  get heldBytes(): number {
    const fileBytes = this.open ? this.open.parquet.heldBytes + this.open.upload.heldBytes : 0;
    return fileBytes + (this.waiting?.heldBytes ?? 0) + (this.options.scratch ? 0 : this.scratch.heldBytes);
  }

  /** Takes rows in any order. Row groups and files claim the table's order only where the rows turn out to be in it. */
  async write(batch: ColumnBatch): Promise<void> {
    if (batch.length >= MIN_BATCH.rows) {
      await this.writeWaiting();
      return this.writeAsItIs(batch);
    }
    const waiting = (this.waiting ??= new BatchBuffer(this.options.layout.fields));
    waiting.append(batch);
    if (waiting.length >= MIN_BATCH.rows || waiting.usedBytes >= MIN_BATCH.bytes) await this.writeWaiting();
  }

  /** Takes rows that the caller has put in the table's order. A run that does not follow on starts a new row group. */
  async writeRun(batch: ColumnBatch, rows: Int32Array): Promise<void> {
    await this.writeWaiting();
    if (rows.length === 0) return;
    if (!this.followsOn(batch, rows[0])) await this.cutRowGroup();
    await this.encode(batch, rows, true);
  }

  /** The caller vouches that the group is in the table's order, in itself and with its neighbours. */
  async copyRowGroup(group: EncodedRowGroup): Promise<void> {
    await this.cutRowGroup();
    const file = this.openFile();
    file.parquet.copyRowGroup({ ...group, sortingColumns: this.sortingColumns(file) });
    this.lastKey = undefined;
    await this.send(file);
  }

  /** Ends the open row group early, which lets go of its pages and dictionaries. */
  async cutRowGroup(): Promise<void> {
    await this.writeWaiting();
    if (!this.open) return;
    this.open.parquet.cutRowGroup();
    await this.send(this.open);
  }

  /** Every file that was written, all durable. */
  async finish(): Promise<DataFile[]> {
    await this.writeWaiting();
    this.throwIfAborted();
    if (this.open) await this.finishFile(this.open, false);
    return this.files;
  }

  /** Drops the open file, and fails any call under way. Finished files stay: only the caller knows if they are listed. */
  async abort(): Promise<void> {
    const { open } = this;
    this.isAborted = true;
    this.open = this.waiting = undefined;
    await open?.upload.abort();
  }

  private async writeWaiting(): Promise<void> {
    const { waiting } = this;
    if (!waiting?.length) return;
    await this.writeAsItIs(waiting.view());
    waiting.clear();
  }

  private writeAsItIs({ columns, length }: ColumnBatch): Promise<void> {
    const { fields, order } = this.options.layout;
    const batch = { fields, columns, length };
    return this.encode(batch, rowsUpTo(length), isInOrder(order, batch));
  }

  private async encode(batch: ColumnBatch, rows: Int32Array, isSorted: boolean): Promise<void> {
    const { layout, runtime } = this.options;
    const stored = this.stored.of(batch);
    let followsOn = this.followsOn(batch, rows[0]);
    for (let done = 0; done < rows.length; followsOn = true) {
      const file = this.openFile();
      const { parquet } = file;
      if (!parquet.hasOpenRowGroup) parquet.sortingColumns = isSorted ? this.sortingColumns(file) : undefined;
      else if (!isSorted || !followsOn) parquet.sortingColumns = undefined;
      file.isSorted &&= isSorted && followsOn;
      done += parquet.step(stored, rows.subarray(done));
      if (done === rows.length)
        this.lastKey = sortKeyAt(layout.order, { ...batch, fields: layout.fields }, rows[done - 1]);
      await this.send(file);
      await runtime.breathe();
    }
  }

  private followsOn(batch: ColumnBatch, row: number): boolean {
    const { order, fields } = this.options.layout;
    if (!this.open || !this.lastKey) return true;
    return compareSortKeys(order, this.lastKey, sortKeyAt(order, { ...batch, fields }, row)) <= 0;
  }

  private sortingColumns({ parquet }: OpenFile): SortingColumn[] {
    return sortingColumnsOf(this.stored.order, parquet.schema.leaves);
  }

  private openFile(): OpenFile {
    this.throwIfAborted();
    if (this.open) return this.open;
    const { layout, partition, runtime, store, settings, run } = this.options;
    const { location, uploadTo } = placeNewFile(layout, partition, runtime, run);
    const parquet = new ParquetWriter(this.stored.fields, settings, this.scratch);
    return (this.open = { location, upload: store.upload(uploadTo), parquet, isSorted: layout.order.keys.length > 0 });
  }

  /** Uploads the row groups that are ready, and rolls the file if it is full. */
  private async send(file: OpenFile): Promise<void> {
    if (file.parquet.isFull) await this.finishFile(file, true);
    else await this.upload(file);
  }

  private async upload({ parquet, upload }: OpenFile): Promise<void> {
    for (const piece of parquet.takeOutput()) {
      await upload.write(piece);
      this.throwIfAborted();
    }
  }

  private async finishFile(open: OpenFile, isFull: boolean): Promise<void> {
    const { layout, partition, footerMetadata, onFile } = this.options;
    const { location, parquet } = open;
    const footer = parquet.finish(footerMetadata());
    await this.upload(open);
    await open.upload.finish();
    this.open = undefined;
    const file: DataFile = {
      content: 'data',
      location,
      format: 'PARQUET',
      specId: layout.spec.id,
      partition,
      rowCount: footer.num_rows,
      sizeBytes: parquet.sizeBytes,
      metrics: new Map([
        ...metricsOf(parquet.schema.leaves, parquet.chunksByLeaf),
        ...this.stored.metricsOfOthers(partition, footer.num_rows),
      ]),
      splitOffsets: footer.row_groups.map((group) => group.file_offset!),
      sortOrderId: open.isSorted ? layout.order.id : undefined,
    };
    this.files.push(file);
    onFile?.(file, isFull);
  }

  private throwIfAborted(): void {
    if (this.isAborted) throw new VarveError('internal', 'the data file writer was closed while it was writing');
  }
}

/** Parquet can only say that columns themselves are in order, so the claim ends at the first transformed key. */
function sortingColumnsOf({ keys }: SortOrder, leaves: readonly Leaf[]): SortingColumn[] {
  const transformedAt = keys.findIndex((key) => key.transform.kind !== 'identity');
  return keys.slice(0, transformedAt < 0 ? undefined : transformedAt).map(({ sourceId, descending, nullsFirst }) => {
    return { column_idx: leaves.findIndex((leaf) => leaf.field.id === sourceId), descending, nulls_first: nullsFirst };
  });
}
