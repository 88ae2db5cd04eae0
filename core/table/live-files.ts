import { canonicalLocation } from '../storage/locations.ts';
import type { DataFile } from './layout.ts';
import type { Entry } from './manifests/entries.ts';
import { partitionKeyOf } from './manifests/partition.ts';
import { namedAtMs } from './names.ts';

export interface LiveFile {
  /** Each use of `file.metrics` decodes them afresh, so take what you need from them once. */
  file: DataFile;
  /** The data sequence number: the age of its rows, which a rewrite keeps. */
  sequenceNumber: number;
  /** The sequence number of the snapshot that added the file. */
  fileSequenceNumber: number;
  /** The snapshot that added the file. It may have expired. */
  snapshotId: bigint;
  /** The position and equality delete files that apply to it. */
  deletes: readonly DataFile[];
}

/** The field id of the column in a position delete file that names data files. */
const FILE_PATH_ID = 2147483546;
const NO_DELETES: readonly DataFile[] = [];

/** Pairs each live data entry with the delete files that apply to it. */
export function liveFilesOf(entries: readonly Entry[]): LiveFile[] {
  const index = new DeleteIndex(entries.filter(({ file }) => file.content !== 'data'));
  return entries
    .filter(({ file }) => file.content === 'data')
    .map((entry) => {
      const { file, sequenceNumber, fileSequenceNumber, snapshotId } = entry;
      return { file, sequenceNumber, fileSequenceNumber, snapshotId, deletes: index.deletesFor(entry) };
    });
}

interface Delete extends Entry {
  /** Bounds on the locations that a position delete file names. */
  lower?: Uint8Array;
  upper?: Uint8Array;
}

export class DeleteIndex {
  /** By the one data file that they name, or else by partition, or else under `EVERYWHERE`. */
  readonly #byScope: Map<string, Delete[]>;

  constructor(deleteEntries: readonly Entry[]) {
    const deletes = deleteEntries.map((entry): Delete => {
      const { lower, upper } = entry.file.metrics.get(FILE_PATH_ID) ?? {};
      return { ...entry, lower, upper };
    });
    this.#byScope = Map.groupBy(deletes, scopeOf);
  }

  deletesFor(data: Omit<Entry, 'status' | 'snapshotId'>): readonly DataFile[] {
    if (this.#byScope.size === 0) return NO_DELETES;
    return [canonicalLocation(data.file.location), partitionKeyOf(data.file), EVERYWHERE]
      .flatMap((scope) => this.#byScope.get(scope) ?? [])
      .filter((candidate) => applies(candidate, data))
      .map(({ file }) => file);
  }
}

const EVERYWHERE = '';

function scopeOf({ file, lower, upper }: Delete): string {
  if (file.content === 'equalityDeletes') return file.partition.length === 0 ? EVERYWHERE : partitionKeyOf(file);
  const onlyTarget = lower && upper && Buffer.compare(lower, upper) === 0 ? Buffer.from(lower).toString() : undefined;
  const target = file.referencedDataFile ?? onlyTarget;
  return target === undefined ? partitionKeyOf(file) : canonicalLocation(target);
}

function applies(candidate: Delete, data: Omit<Entry, 'status' | 'snapshotId'>): boolean {
  if (candidate.file.content === 'equalityDeletes') return data.sequenceNumber < candidate.sequenceNumber;
  if (data.sequenceNumber > candidate.sequenceNumber) return false;
  // A rewrite's output has an old sequence number, but a name that no earlier delete file can hold.
  const isNewer = data.fileSequenceNumber > candidate.fileSequenceNumber;
  if (isNewer && namedAtMs(data.file.location) !== undefined) return false;
  const { lower, upper } = candidate;
  if (!lower || !upper || Buffer.compare(lower, upper) === 0) return true;
  const location = Buffer.from(data.file.location);
  return location.compare(lower) >= 0 && location.compare(upper) <= 0;
}
