import { parseLocation } from '../../../core/storage/locations.ts';
import type { ByteRange, ObjectStore } from '../../../core/storage/store.ts';
import { KiB } from '../../../core/units.ts';
import type { SpillFolder } from './spill-folder.ts';

/** A request costs about as much as bringing this many bytes through the disk. */
const BYTES_PER_REQUEST = 256 * KiB;
/** The rest is kept for sorted rows, which have nowhere else to go. */
const DISK_SHARE = 1 / 4;

/** A row group that is about to be read. */
export interface Reading {
  location: string;
  range: ByteRange;
  /** How many requests it would take. */
  requestCount: number;
  /** The memory that it has for them. */
  fetchBytes: number;
}

interface Copy {
  of: string;
  range: ByteRange;
  location: string;
}

/**
 * Many wide files, read side by side, leave each column a tiny window, and so take thousands of requests. Such row groups
 * are first copied to disk in large pieces. That only saves time, so without room or a working disk they are read in place.
 */
export class Stager {
  /** Reads from the copies where it can. */
  readonly store: ObjectStore;
  private readonly origin: ObjectStore;
  private readonly folder: SpillFolder;
  private readonly pause: () => Promise<void>;
  private readonly copies = new Set<Copy>();
  private readonly underWay = new Set<Promise<unknown>>();
  private isStopped = false;

  constructor(origin: ObjectStore, folder: SpillFolder, pause: () => Promise<void>) {
    this.origin = origin;
    this.folder = folder;
    this.pause = pause;
    this.store = {
      ...origin,
      read: async (location, range) =>
        (range && (await this.readCopy(location, range))) ?? origin.read(location, range),
    };
  }

  /** Resolves to a function that gives the disk back. */
  async stage(reading: Reading): Promise<(() => Promise<void>) | undefined> {
    if (this.isStopped || !this.isWorthIt(reading)) return undefined;
    const { location: of, range, fetchBytes } = reading;
    const copy = { of, range, location: this.folder.newLocation() };
    this.folder.add(copy.location, range.end - range.start);
    const release = (): Promise<void> => {
      this.copies.delete(copy);
      return this.folder.remove(copy.location).catch(() => {});
    };
    const download = this.download(copy, Math.ceil(fetchBytes)).catch(() => {
      this.isStopped = true;
      return release();
    });
    this.underWay.add(download);
    await download;
    this.underWay.delete(download);
    return release;
  }

  /** Afterwards, no new file appears in the folder. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all(this.underWay);
  }

  private isWorthIt({ location, range, requestCount, fetchBytes }: Reading): boolean {
    const sizeBytes = range.end - range.start;
    return (
      parseLocation(location).kind !== 'local' &&
      sizeBytes < (requestCount - sizeBytes / fetchBytes) * BYTES_PER_REQUEST &&
      this.folder.usedBytes + sizeBytes <= this.folder.maxBytes * DISK_SHARE
    );
  }

  private async download(copy: Copy, pieceBytes: number): Promise<void> {
    await this.folder.sweep();
    const upload = this.folder.store.upload(copy.location);
    try {
      for (let { start } = copy.range; start < copy.range.end; start += pieceBytes) {
        const end = Math.min(start + pieceBytes, copy.range.end);
        const piece = await this.origin.read(copy.of, { start, end });
        // The reader meets the same fault, and names it.
        if (this.isStopped || piece?.length !== end - start) return await upload.abort();
        await upload.write(piece);
        await this.pause();
      }
      await upload.finish();
      this.copies.add(copy);
    } catch (error) {
      await upload.abort();
      throw error;
    }
  }

  private readCopy(location: string, { start, end }: ByteRange): Promise<Uint8Array | undefined> | undefined {
    const copy = this.copies
      .values()
      .find(({ of, range }) => of === location && range.start <= start && end <= range.end);
    return copy && this.origin.read(copy.location, { start: start - copy.range.start, end: end - copy.range.start });
  }
}
