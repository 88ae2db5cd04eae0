import { VarveError } from '../../core/errors.ts';
import type { Cut, FileLayout, InputFile } from '../../core/pipeline/file-layout.ts';
import type { Assignment, RawBatch, Reader } from '../../core/pipeline/source.ts';
import type { Runtime } from '../../core/runtime.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { KiB, MiB } from '../../core/units.ts';
import { cutLines } from '../formats/lines.ts';
import { toByte, toOffset } from './offsets.ts';
import { checkKind } from './other-kinds.ts';
import type { FileDetails } from './splits.ts';
import { changed, StoredFile } from './stored-file.ts';
import { UnpackedFile } from './unpacked-file.ts';

export interface ReaderSettings {
  runtime: Runtime;
  store: ObjectStore;
  formatType: string;
  layout: FileLayout;
  memoryBytes: number;
}

const WAIT_MS = 500;
const START_BYTES = 4 * KiB;
const MAX_BATCH_BYTES = 4 * MiB;
/** The batch in use, the one being read ahead, and the unpacked chunks that the latter is copied from. */
const BATCHES_IN_MEMORY = 4;

/** Reads its splits one after another, always one batch ahead. */
export class FileReader implements Reader {
  private readonly settings: ReaderSettings;
  private readonly closing = new AbortController();
  private readonly batches: AsyncGenerator<RawBatch, void>;
  /** Stays rejected after a failure, so that no later read passes over the gap. */
  private next: Promise<IteratorResult<RawBatch, void>> | undefined;
  private file: StoredFile | undefined;

  constructor(assignments: readonly Assignment<FileDetails>[], settings: ReaderSettings) {
    this.settings = settings;
    this.batches = this.readAll(assignments);
  }

  async read(): Promise<RawBatch | undefined> {
    if (this.closing.signal.aborted) return undefined;
    const answered = new AbortController();
    const signal = AbortSignal.any([this.closing.signal, answered.signal]);
    const waited = this.settings.runtime.sleep(WAIT_MS, signal).catch(() => undefined);
    try {
      const result = await Promise.race([(this.next ??= this.batches.next()), waited]);
      if (!result || result.done) return void (await waited);
      this.next = this.batches.next();
      // The next read reports it.
      this.next.catch(() => undefined);
      return result.value;
    } finally {
      answered.abort();
    }
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.batches.return();
  }

  private async *readAll(assignments: readonly Assignment<FileDetails>[]): AsyncGenerator<RawBatch, void> {
    for (const assignment of assignments) {
      const { split, from } = assignment;
      const until = Math.min(assignment.until, split.end);
      if (from < split.earliest || from > split.end) throw outside(split.label, from);
      if (from >= until) continue;
      const { name, isPacked, member } = split.details;
      const stored = await this.open(split.details);
      const unpacked = isPacked ? new UnpackedFile(name, stored, member) : undefined;
      try {
        yield* this.readSplit(unpacked ? this.untilClosed(unpacked) : stored, { split, from, until });
      } finally {
        await unpacked?.close();
      }
    }
  }

  /** The parts and members of one file mostly follow each other. */
  private async open({ location, fileIdentity }: FileDetails): Promise<StoredFile> {
    if (this.file?.label !== location) this.file = await StoredFile.open(this.settings.store, location);
    if (this.file.identity !== fileIdentity) throw changed(location);
    return this.file;
  }

  /** Finding the place to resume in a packed file takes many reads, and `close` should not wait for them all. */
  private untilClosed(file: InputFile): InputFile {
    const read: InputFile['read'] = (start, length) => {
      this.closing.signal.throwIfAborted();
      return file.read(start, length);
    };
    return { label: file.label, sizeBytes: file.sizeBytes, read };
  }

  private async *readSplit(file: InputFile, assignment: Assignment<FileDetails>): AsyncGenerator<RawBatch, void> {
    const { layout, formatType, memoryBytes } = this.settings;
    const { split, until } = assignment;
    const start = await file.read(0, START_BYTES);
    checkKind(start, file.label, formatType);
    layout.checkStart?.(start, file.label);

    const batchBytes = Math.min(Math.ceil(memoryBytes / BATCHES_IN_MEMORY), MAX_BATCH_BYTES);
    let { from } = assignment;
    const first = toByte(split.details.stretch, from);
    for await (const cut of layout.cut?.(file, first, batchBytes) ?? cutLines(file, first, batchBytes)) {
      const batch = batchOf(cut, { split, from, until });
      yield batch;
      from = batch.spans[0].to;
      if (from === until) return;
    }
    yield batchOf(NO_RECORDS, { split, from, until });
  }
}

const NO_RECORDS: Cut = {
  length: 0,
  bytes: new Uint8Array(0),
  starts: new Int32Array(0),
  lengths: new Int32Array(0),
  next: Infinity,
  locate: () => ({ offset: 0, place: 'the end' }),
};

/** The records of a cut that start before `until`. */
function batchOf(cut: Cut, { split, from, until }: Assignment<FileDetails>): RawBatch {
  const { name, stretch } = split.details;
  const describe: RawBatch['describe'] = (record) => {
    const { offset, place, findPlace } = cut.locate(record);
    return {
      splitId: split.id,
      offset: toOffset(stretch, offset),
      place: `${name}, ${place}`,
      findPlace: findPlace && (async () => `${name}, ${await findPlace()}`),
    };
  };
  const to = Math.min(toOffset(stretch, cut.next), until);
  let length = cut.length;
  for (let kept = to === until ? 0 : length; kept < length;) {
    const middle = (kept + length) >> 1;
    if (describe(middle).offset < until) kept = middle + 1;
    else length = middle;
  }
  const { bytes, starts, lengths, fileHeader } = cut;
  const spans = [{ splitId: split.id, from, to, recordCount: length }];
  return { spans, length, bytes, starts, lengths, fileHeader, describe };
}

function outside(label: string, offset: number): VarveError {
  return new VarveError('position', `offset ${offset} is outside ${label}`, {
    fix: 'look at `varve position FILE show`',
  });
}
