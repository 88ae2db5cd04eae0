import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { VarveError } from '../../../core/errors.ts';
import type { DataFile, FileSettings } from '../../../core/table/layout.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { Inputs } from './inputs.ts';
import type { Job } from './job.ts';
import { Output } from './output.ts';
import type { Chain, OrderedRows, ReadSizes, Run } from './runs.ts';
import type { SpillFolder } from './spill-folder.ts';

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

/** Keeps sorted rows on disk, as Parquet files, until they are read. */
export class Spiller {
  bytesWritten = 0;
  private readonly job: Job;
  private readonly folder: SpillFolder;
  private readonly inputs: Inputs;

  constructor(job: Job, folder: SpillFolder) {
    this.job = job;
    this.folder = folder;
    this.inputs = new Inputs(job, { store: folder.store, specs: [] });
  }

  /** The rows must be in order. */
  async write(pieces: AsyncIterable<OrderedRows> | Iterable<OrderedRows>): Promise<Chain> {
    const { job, folder } = this;
    const { store, layout } = folder;
    await folder.sweep();
    const settings = { ...SPILL_SETTINGS, fileBytes: Math.min(SPILL_SETTINGS.fileBytes, folder.maxBytes / 16) };
    const output = new Output({
      runtime: job.runtime,
      store,
      layout,
      partition: [],
      settings,
      footerMetadata: () => ({}),
    });
    let countedFiles = 0;
    const account = (): void => {
      for (const { location, sizeBytes } of output.files.slice(countedFiles)) {
        countedFiles++;
        this.bytesWritten += sizeBytes;
        folder.add(location, sizeBytes);
      }
    };
    try {
      for await (const piece of pieces) {
        await output.write(piece);
        account();
        await job.pause();
      }
      await output.finish();
      account();
    } catch (error) {
      await output.discard();
      throw error;
    }
    const chain: Chain = [];
    for (const file of output.files) chain.push(...(await this.runsOf(file)));
    return chain;
  }

  private async runsOf(file: DataFile): Promise<Run[]> {
    const { runs, unsorted } = await this.inputs.survey(file);
    if (unsorted.length > 0) throw new VarveError('internal', `the spilled rows in ${file.location} are out of order`);
    let unread = runs.length;
    const release = async (): Promise<void> => {
      if (--unread === 0) await this.folder.remove(file.location);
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
}
