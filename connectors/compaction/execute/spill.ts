import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { VarveError } from '../../../core/errors.ts';
import { sumOf } from '../../../core/sum.ts';
import { joinLocation } from '../../../core/storage/locations.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import type { DataFile, FileSettings, TableLayout } from '../../../core/table/layout.ts';
import { namedAtMs } from '../../../core/table/names.ts';
import { DAY_MS, formatBytes, KiB, MiB } from '../../../core/units.ts';
import { Inputs } from './inputs.ts';
import type { Job } from './job.ts';
import { Output } from './output.ts';
import type { Chain, OrderedRows, ReadSizes, Run } from './runs.ts';
import type { Spill } from './types.ts';

/** Small row groups, so that many runs can be open at once, and small files, so that disk is given back as they are read. */
const SPILL_SETTINGS: FileSettings = {
  fileBytes: 32 * MiB,
  rowGroupBytes: 2 * MiB,
  rowGroupMaxRows: 100_000,
  pageBytes: 64 * KiB,
  compression: 'zstd',
  encodings: 'compatible',
  metadata: {},
};
/** By now, a file's task has surely been killed. */
const STALE_MS = 3 * DAY_MS;

/** Keeps sorted rows on disk, as Parquet files, until they are read. */
export class Spiller {
  bytesWritten = 0;
  private readonly job: Job;
  private readonly spill: Spill;
  private readonly store: ObjectStore;
  private readonly layout: TableLayout;
  private readonly inputs: Inputs;
  private readonly onDisk = new Set<DataFile>();

  constructor(job: Job, store: ObjectStore, spill: Spill) {
    this.job = job;
    this.spill = spill;
    // Other users share the temporary folder.
    this.store = { ...store, upload: (location) => store.upload(location, { isPrivate: true }) };
    const dataLocation = joinLocation(spill.folder, `varve-spill-${process.getuid?.() ?? 0}`);
    this.layout = {
      ...job.layout,
      dataLocation,
      folder: undefined,
      spec: { id: 0, fields: [] },
      order: { id: 0, keys: [] },
    };
    this.inputs = new Inputs(job, { store, specs: [] });
  }

  /** The rows must be in order. */
  async write(pieces: AsyncIterable<OrderedRows> | Iterable<OrderedRows>): Promise<Chain> {
    if (this.bytesWritten === 0) await this.removeStale();
    const { job, store, layout } = this;
    const settings = { ...SPILL_SETTINGS, fileBytes: Math.min(SPILL_SETTINGS.fileBytes, this.spill.maxBytes / 16) };
    const output = new Output({
      runtime: job.runtime,
      store,
      layout,
      partition: [],
      settings,
      footerMetadata: () => ({}),
    });
    try {
      for await (const piece of pieces) {
        await output.write(piece);
        this.account(output.files);
        await job.pause();
      }
      await output.finish();
      this.account(output.files);
    } catch (error) {
      await output.discard();
      throw error;
    }
    const chain: Chain = [];
    for (const file of output.files) chain.push(...(await this.runsOf(file)));
    return chain;
  }

  /** Never throws: what stays behind is removed by a later task. */
  async close(): Promise<void> {
    await this.store.delete(Array.from(this.onDisk, (file) => file.location)).catch(() => {});
  }

  private account(files: readonly DataFile[]): void {
    for (const file of files.filter((candidate) => !this.onDisk.has(candidate))) {
      this.onDisk.add(file);
      this.bytesWritten += file.sizeBytes;
    }
    const { folder, maxBytes } = this.spill;
    if (sumOf([...this.onDisk], (file) => file.sizeBytes) <= maxBytes) return;
    throw new VarveError(
      'denied',
      `a compaction task needs more than its ${formatBytes(maxBytes)} of disk in ${folder}`,
      {
        fix: 'raise limits.spill_size',
      },
    );
  }

  private async runsOf(file: DataFile): Promise<Run[]> {
    const { runs, unsorted } = await this.inputs.survey(file);
    if (unsorted.length > 0) throw new VarveError('internal', `the spilled rows in ${file.location} are out of order`);
    let unread = runs.length;
    const release = async (): Promise<void> => {
      if (--unread > 0) return;
      await this.store.delete([file.location]);
      this.onDisk.delete(file);
    };
    return runs.map((run) => ({
      ...run,
      readEncoded: undefined,
      async *read(sizes: ReadSizes): AsyncGenerator<ColumnBatch> {
        yield* run.read(sizes);
        await release();
      },
    }));
  }

  private async removeStale(): Promise<void> {
    const prefix = `${this.layout.dataLocation}/`;
    const isStale = (location: string): boolean =>
      (namedAtMs(location) ?? Infinity) < this.job.runtime.now() - STALE_MS;
    const found = await Array.fromAsync(this.store.list(prefix), ({ location }) => location);
    await this.store.delete(found.filter(isStale));
    await this.store.abortUploads(prefix, isStale);
  }
}
