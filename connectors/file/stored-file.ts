import { createHash } from 'node:crypto';
import { VarveError } from '../../core/errors.ts';
import type { InputFile } from '../../core/pipeline/file-layout.ts';
import type { ObjectInfo, ObjectStore } from '../../core/storage/store.ts';
import { KiB } from '../../core/units.ts';

// Tables hold fingerprints, so a change to how they are taken would make every file look changed.
const SAMPLE_BYTES = 64 * KiB;
const SAMPLE_COUNT = 3;
const FINGERPRINT_DIGITS = 16;

/** A file's bytes as they are stored. Reading throws `position` once the file is no longer the one that was opened. */
export class StoredFile implements InputFile {
  readonly label: string;
  readonly sizeBytes: number;
  /** The size, and a hash of the start, the middle and the end. Not the time, which a mere copy changes. */
  readonly identity: string;
  private readonly store: ObjectStore;
  private readonly info: ObjectInfo;
  /** The first sample, which is all of a small file. */
  private readonly start: Uint8Array;

  static async open(store: ObjectStore, location: string): Promise<StoredFile> {
    const info = await store.stat(location);
    if (!info) throw changed(location);
    const samples = await Promise.all(
      sampleRanges(info.sizeBytes).map(([start, end]) => readExactly(store, location, start, end)),
    );
    return new StoredFile(store, { ...info, location }, samples);
  }

  private constructor(store: ObjectStore, info: ObjectInfo, samples: readonly Uint8Array[]) {
    const hash = samples.reduce((hash, sample) => hash.update(sample), createHash('sha256'));
    this.label = info.location;
    this.sizeBytes = info.sizeBytes;
    this.identity = `${info.sizeBytes}:${hash.digest('hex').slice(0, FINGERPRINT_DIGITS)}`;
    this.store = store;
    this.info = info;
    this.start = samples[0];
  }

  async read(start: number, length: number): Promise<Uint8Array> {
    const { store, info } = this;
    const end = Math.min(start + length, info.sizeBytes);
    if (start >= end || end <= this.start.length) return this.start.subarray(start, end);
    const bytes = await readExactly(store, info.location, start, end);
    const now = await store.stat(info.location);
    if (now?.sizeBytes !== info.sizeBytes || now.modifiedMs !== info.modifiedMs) throw changed(info.location);
    return bytes;
  }
}

export function changed(location: string): VarveError {
  return new VarveError('position', `${location} was changed or removed while it was being read`, {
    fix: 'give varve only finished files: write each under another name, then rename it',
  });
}

function sampleRanges(sizeBytes: number): [number, number][] {
  if (sizeBytes <= SAMPLE_BYTES * SAMPLE_COUNT) return [[0, sizeBytes]];
  return Array.from({ length: SAMPLE_COUNT }, (_, index) => {
    const start = Math.floor(((sizeBytes - SAMPLE_BYTES) * index) / (SAMPLE_COUNT - 1));
    return [start, start + SAMPLE_BYTES];
  });
}

async function readExactly(store: ObjectStore, location: string, start: number, end: number): Promise<Uint8Array> {
  const bytes = start === end ? new Uint8Array(0) : await store.read(location, { start, end });
  if (bytes?.length !== end - start) throw changed(location);
  return bytes;
}
