import PQueue from 'p-queue';
import type { RowGroup } from '../../../core/parquet/format.ts';
import type { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { copyPages } from '../../../core/parquet/read/page-copy.ts';
import { RangeReader } from '../../../core/parquet/read/ranges.ts';
import { storedBytesOf, type PageCopy, type RowRange } from '../../../core/parquet/read/row-group.ts';
import { parseLocation } from '../../../core/storage/locations.ts';
import { KiB } from '../../../core/units.ts';
import type { Job } from './job.ts';
import type { SpillFolder } from './spill-folder.ts';

/** A request costs about as much as bringing this many bytes through the disk. */
const BYTES_PER_REQUEST = 256 * KiB;
/** The rest is kept for sorted rows, which have nowhere else to go. */
const DISK_SHARE = 1 / 4;
const DOWNLOADS_AT_ONCE = 4;

/** Rows that are about to be read. */
export interface Reading {
  parquet: ParquetReader;
  group: RowGroup;
  rows: RowRange;
  /** The memory that they have for requests. */
  fetchBytes: number;
}

/**
 * Many wide files, read side by side, leave each column a tiny window, and so take thousands of requests. Their pages
 * are first copied to disk in large pieces. That only saves time, so without room or a working disk they are read in place.
 */
export class Stager {
  private readonly job: Job;
  private readonly folder: SpillFolder;
  private readonly downloads = new PQueue({ concurrency: DOWNLOADS_AT_ONCE });
  private isStopped = false;

  constructor(job: Job, folder: SpillFolder) {
    this.job = job;
    this.folder = folder;
  }

  /** Undefined where the rows are to be read in place. */
  async stage(reading: Reading): Promise<PageCopy | undefined> {
    if (this.isStopped || !this.isWorthIt(reading)) return undefined;
    const location = this.folder.newLocation();
    this.folder.add(location, storedBytesOf(reading.group));
    return this.downloads.add(() =>
      // If the fault lies with the file, its reader meets it too, and names it.
      this.download(reading, location).catch(async () => {
        this.isStopped = true;
        await this.folder.remove(location).catch(() => {});
        return undefined;
      }),
    );
  }

  /** Gives the disk back. */
  async release({ file }: PageCopy): Promise<void> {
    await this.folder.remove(file.location).catch(() => {});
  }

  /** Afterwards, no new file appears in the folder. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await this.downloads.onIdle();
  }

  private isWorthIt(reading: Reading): boolean {
    const sizeBytes = storedBytesOf(reading.group);
    const savedRequests = requestsInPlace(reading) - sizeBytes / reading.fetchBytes;
    return (
      parseLocation(reading.parquet.file.location).kind !== 'local' &&
      sizeBytes < savedRequests * BYTES_PER_REQUEST &&
      this.folder.usedBytes + sizeBytes <= this.folder.maxBytes * DISK_SHARE
    );
  }

  private async download({ parquet, group, rows, fetchBytes }: Reading, location: string): Promise<PageCopy> {
    const { folder, job } = this;
    this.throwIfStopped();
    await folder.sweep();
    const upload = folder.store.upload(location);
    let sizeBytes = 0;
    const write = async (bytes: Uint8Array): Promise<void> => {
      this.throwIfStopped();
      sizeBytes += bytes.length;
      await upload.write(bytes);
      await job.pause();
    };
    try {
      const pieceBytes = Math.ceil(Math.max(fetchBytes, job.budget.downloadBytes));
      const plans = await copyPages(parquet.file, group, parquet.leaves, { rows, pieceBytes, write });
      await upload.finish();
      folder.add(location, sizeBytes);
      return { file: new RangeReader(folder, location, sizeBytes), plans };
    } catch (error) {
      await upload.abort();
      throw error;
    }
  }

  private throwIfStopped(): void {
    if (this.isStopped) throw new Error('staging has stopped');
  }
}

function requestsInPlace({ group, rows, fetchBytes }: Reading): number {
  // Without an index, the pages before the first row are fetched too.
  const firstRow = group.columns[0].offset_index_offset ? rows.start : 0;
  const windowCount = (storedBytesOf(group) * (rows.end - firstRow)) / group.num_rows / fetchBytes;
  return windowCount <= 1 ? 1 : windowCount * group.columns.length;
}
