import { VarveError } from '../../../core/errors.ts';
import { joinLocation } from '../../../core/storage/locations.ts';
import type { ByteRange, ObjectStore } from '../../../core/storage/store.ts';
import { sumOf } from '../../../core/sum.ts';
import type { TableLayout } from '../../../core/table/layout.ts';
import { namedAtMs, newDataFileLocation } from '../../../core/table/names.ts';
import { DAY_MS, formatBytes } from '../../../core/units.ts';
import type { Job } from './job.ts';
import type { Spill } from './types.ts';

/** By now, a file's task has surely been killed. */
const STALE_MS = 3 * DAY_MS;

/** The files that one task keeps on disk. */
export class SpillFolder {
  readonly store: ObjectStore;
  readonly maxBytes: number;
  private readonly job: Job;
  private readonly folder: string;
  private readonly naming: Pick<TableLayout, 'tableUuid' | 'dataLocation'>;
  private readonly sizes = new Map<string, number>();
  private swept: Promise<void> | undefined;

  constructor(job: Job, store: ObjectStore, { folder, maxBytes }: Spill) {
    this.job = job;
    this.folder = folder;
    this.maxBytes = maxBytes;
    // Other users share the temporary folder.
    this.store = { ...store, upload: (location) => store.upload(location, { isPrivate: true }) };
    const dataLocation = joinLocation(folder, `varve-spill-${process.getuid?.() ?? 0}`);
    this.naming = { tableUuid: job.layout.tableUuid, dataLocation };
  }

  get usedBytes(): number {
    return sumOf([...this.sizes.values()], Number);
  }

  newLocation(): string {
    return newDataFileLocation(this.naming, '', this.job.runtime);
  }

  /** Throws once the files pass the limit. */
  add(location: string, sizeBytes: number): void {
    this.sizes.set(location, sizeBytes);
    if (this.usedBytes <= this.maxBytes) return;
    const cause = `a compaction task needs more than its ${formatBytes(this.maxBytes)} of disk in ${this.folder}`;
    throw new VarveError('denied', cause, { fix: 'raise limits.spill_size' });
  }

  async read(location: string, range: ByteRange): Promise<Uint8Array> {
    const bytes = await this.store.read(location, range);
    if (bytes?.length !== range.end - range.start) throw spillDamaged();
    return bytes;
  }

  async remove(location: string): Promise<void> {
    await this.store.delete([location]);
    this.sizes.delete(location);
  }

  /** Removes what killed tasks left behind. Call it before writing. */
  sweep(): Promise<void> {
    return (this.swept ??= this.removeStale());
  }

  /** Never throws: what stays behind is removed by a later task. */
  async close(): Promise<void> {
    await this.store.delete([...this.sizes.keys()]).catch(() => {});
  }

  private async removeStale(): Promise<void> {
    const prefix = `${this.naming.dataLocation}/`;
    const isStale = (location: string): boolean =>
      (namedAtMs(location) ?? Infinity) < this.job.runtime.now() - STALE_MS;
    const found = await Array.fromAsync(this.store.list(prefix), ({ location }) => location);
    await this.store.delete(found.filter(isStale));
    await this.store.abortUploads(prefix, isStale);
  }
}

/** The task is tried again, from its inputs. */
export function spillDamaged(): VarveError {
  return new VarveError('unavailable', 'a file that compaction put in limits.spill_dir is missing or damaged', {
    fix: 'check that disk, and that nothing else cleans the folder',
  });
}
