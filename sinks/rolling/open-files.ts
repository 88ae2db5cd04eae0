import type { ColumnBatch } from '../../core/columns/batch.ts';
import { VarveError } from '../../core/errors.ts';
import { Scratch } from '../../core/parquet/write/scratch.ts';
import type { PipelineEvent, RollReason } from '../../core/pipeline/events.ts';
import { DataFileWriter, type DataFileWriterOptions } from '../../core/table/data-file-writer.ts';
import type { DataFile, TableLayout } from '../../core/table/layout.ts';
import { partitionKey } from '../../core/table/partitioning.ts';
import { topBy } from '../../core/top.ts';
import type { Run } from './flush-plan.ts';

export interface OpenFilesOptions extends Pick<
  DataFileWriterOptions,
  'runtime' | 'store' | 'settings' | 'footerMetadata'
> {
  emit(event: PipelineEvent): void;
}

interface OpenFile {
  key: string;
  writer: DataFileWriter;
  rowCount: number;
  hasOpenRowGroup: boolean;
  reason: RollReason;
}

/** Memory mostly bounds them first. In a local folder each holds a file descriptor. */
const MAX_OPEN_FILES = 400;
/** Small files wait on the store's latency, so several finish at once. */
const MAX_FINISHING_FILES = 16;

/** The files that can still take runs, and those on their way to the store. Bounded in number and in memory. */
export class OpenFiles {
  private readonly options: OpenFilesOptions;
  private readonly budgetBytes: () => number;
  private scratch = new Scratch();
  private readonly open = new Map<string, OpenFile>();
  /** These promises never reject. */
  private readonly finishing = new Map<OpenFile, Promise<void>>();
  private finished = new Map<TableLayout, DataFile[]>();
  private failure: { error: unknown } | undefined;

  constructor(options: OpenFilesOptions, budgetBytes: () => number) {
    this.options = options;
    this.budgetBytes = budgetBytes;
  }

  get heldBytes(): number {
    return this.fileBytes() + this.scratch.heldBytes;
  }

  /** `reason` is why files are finished, should this run leave too many open. */
  async write(layout: TableLayout, batch: ColumnBatch, run: Run, reason: RollReason): Promise<void> {
    this.throwIfFailed();
    const file = this.fileFor(layout, run);
    await file.writer.writeRun(batch, run.rows);
    file.rowCount += run.rows.length;
    file.hasOpenRowGroup = true;
    if (this.open.size > MAX_OPEN_FILES) {
      const smallest = topBy(this.open.values(), ({ rowCount }) => -rowCount);
      await this.startFinishing(smallest, reason);
    }
    while (this.fileBytes() > this.budgetBytes()) await this.freeMemory(reason);
  }

  /** Every file since the last call, all durable. */
  async finishAll(): Promise<Map<TableLayout, DataFile[]>> {
    for (const file of this.open.values()) await this.startFinishing(file, 'commit');
    await Promise.all(this.finishing.values());
    this.throwIfFailed();
    const { finished } = this;
    this.finished = new Map();
    if (finished.size === 0) this.scratch = new Scratch();
    return finished;
  }

  async abort(): Promise<void> {
    this.failure ??= { error: new VarveError('internal', 'the writer was closed while it was writing') };
    const files = this.allFiles();
    this.open.clear();
    await Promise.all(files.map((file) => file.writer.abort()));
  }

  private fileBytes(): number {
    return this.allFiles().reduce((sum, file) => sum + file.writer.heldBytes, 0);
  }

  private allFiles(): OpenFile[] {
    return [...this.open.values(), ...this.finishing.keys()];
  }

  private fileFor(layout: TableLayout, { partition, lateness }: Run): OpenFile {
    const key = `${layoutKey(layout)} ${lateness} ${partitionKey(partition)}`;
    const known = this.open.get(key);
    if (known) return known;
    const onFile = (done: DataFile, isFull: boolean): void => this.record(layout, done, isFull ? 'size' : file.reason);
    const writer = new DataFileWriter({ ...this.options, layout, partition, scratch: this.scratch, onFile });
    const file: OpenFile = { key, writer, rowCount: 0, hasOpenRowGroup: false, reason: 'commit' };
    this.open.set(key, file);
    return file;
  }

  private record(layout: TableLayout, file: DataFile, reason: RollReason): void {
    const { location, rowCount, sizeBytes } = file;
    if (!this.finished.has(layout)) this.finished.set(layout, []);
    this.finished.get(layout)!.push(file);
    this.options.emit({ type: 'fileWritten', location, rowCount, sizeBytes, reason });
  }

  /** Takes the mildest step that is left: waiting, then a short row group, then a short file. */
  private async freeMemory(reason: RollReason): Promise<void> {
    if (this.finishing.size > 0) return this.awaitOneFinished();
    const largest = topBy(this.open.values(), ({ writer }) => writer.heldBytes);
    if (!largest.hasOpenRowGroup) return this.startFinishing(largest, reason);
    largest.hasOpenRowGroup = false;
    await largest.writer.cutRowGroup();
  }

  private async startFinishing(file: OpenFile, reason: RollReason): Promise<void> {
    while (this.finishing.size >= MAX_FINISHING_FILES) await this.awaitOneFinished();
    this.open.delete(file.key);
    file.reason = reason;
    this.finishing.set(file, this.finish(file));
  }

  private async finish(file: OpenFile): Promise<void> {
    try {
      await file.writer.finish();
    } catch (error) {
      this.failure ??= { error };
      await file.writer.abort();
    }
    this.finishing.delete(file);
  }

  private async awaitOneFinished(): Promise<void> {
    await Promise.race(this.finishing.values());
    this.throwIfFailed();
  }

  private throwIfFailed(): void {
    if (this.failure) throw this.failure.error;
  }
}

/** Equal for layouts whose rows can share a file. */
export function layoutKey({ tableUuid, schemaId, spec, order, dataLocation }: TableLayout): string {
  return `${tableUuid} ${schemaId} ${spec.id} ${order.id} ${dataLocation}`;
}
