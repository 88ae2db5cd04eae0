import { TWO_TO_32, type ColumnBatch } from '../../../core/columns/batch.ts';
import { conformBatch } from '../../../core/columns/conform.ts';
import type { Field } from '../../../core/columns/types.ts';
import { rowsOf } from '../../../core/columns/values.ts';
import type { Limits } from '../../../core/pipeline/pipeline.ts';
import type { RawBatch } from '../../../core/pipeline/source.ts';
import type { Processed } from '../../../core/pipeline/stages.ts';
import type { Runtime } from '../../../core/runtime.ts';
import type { OffsetRanges } from '../../../core/table/footer-metadata.ts';
import type { Retained } from './edits.ts';
import { Findings, type Finding } from './findings.ts';
import { EXCUSED, EXPECTED, Ledger, STORED, type Report, type Side } from './ledger.ts';
import { HASH_WORDS, hashRows, mix } from './row-hashes.ts';
import { openStored, type StoredFile } from './stored.ts';
import type { Stretch } from './stretches.ts';

export interface Outcome {
  /** Records that were read, and what the pipeline makes of them. */
  records: number;
  filtered: number;
  tombstones: number;
  /** Rows in the main table and the routes. */
  rows: number;
  /** Records that the rejects table accounts for. */
  rejected: number;
  /** Rows whose records have left the source, or are another pipeline's. */
  unchecked: number;
  /** Rows that the records give, and that are older than `retain`. Those are compared on neither side. */
  pastRetention: number;
  missing: Finding;
  duplicated: Finding;
  /** More copies than the source gives, where an identical record may have left it. */
  perhapsDuplicated: Finding;
  /** Rows that no record gives, and some of the files that hold them. */
  unexpected: { count: number; files: string[] };
}

const NAMED_FILES = 100;
const REJECT_COLUMNS = ['split', 'split_identity', 'offset'];

/** Takes the records first, and then the table's files. Rows are matched by their values, and rejects by their offsets. */
export class Comparison {
  readonly #stretches: readonly Stretch[];
  readonly #indexes: ReadonlyMap<string, number>;
  readonly #fields: readonly Field[];
  readonly #retained: Retained | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #rows: Ledger;
  readonly #rejects: Ledger;
  readonly #files: string[] = [];
  readonly #counts = { records: 0, filtered: 0, tombstones: 0, rows: 0, rejected: 0, unchecked: 0, pastRetention: 0 };
  readonly #placeHash = new Int32Array(HASH_WORDS);

  constructor(
    stretches: readonly Stretch[],
    fields: readonly Field[],
    retained: Retained | undefined,
    { runtime, limits, signal }: { runtime: Runtime; limits: Limits; signal?: AbortSignal },
  ) {
    this.#stretches = stretches;
    this.#indexes = new Map(stretches.map(({ split }, index) => [split.id, index]));
    this.#fields = fields;
    this.#retained = retained;
    this.#signal = signal;
    this.#rows = new Ledger(runtime, limits);
    this.#rejects = new Ledger(runtime, limits);
  }

  checkRoom(storedRows: number): void {
    this.#rows.checkRoom(2 * storedRows);
  }

  async addRecords(raw: RawBatch, { batch: given, bad, filteredCount, tombstoneCount }: Processed): Promise<void> {
    const batch = this.#retained?.filter(given) ?? given;
    const { splits, offsets } = this.#placesOf(raw);
    const hashes = hashRows(conformBatch(batch, this.#fields));
    for (let row = 0; row < batch.length; row++) {
      const record = batch.origins![row];
      this.#rows.add(hashes[row * HASH_WORDS], hashes[row * HASH_WORDS + 1], EXPECTED, splits[record], offsets[record]);
    }
    for (const { record } of bad) this.#addReject(EXPECTED, splits[record], offsets[record]);
    this.#counts.records += raw.length;
    this.#counts.pastRetention += given.length - batch.length;
    this.#counts.filtered += filteredCount;
    this.#counts.tombstones += tombstoneCount;
    await this.#pause();
  }

  async addRowFile(file: StoredFile): Promise<void> {
    const { ranges, read } = await openStored(file);
    const side = this.#mayHoldGoneRecords(ranges) ? EXCUSED : STORED;
    const place = this.#files.push(file.file.location) - 1;
    const names = [...this.#fields.map(({ name }) => name), ...(this.#retained?.columnNames ?? [])];
    for await (const batch of read(names)) await this.#addRows(this.#retained?.filter(batch) ?? batch, side, place);
  }

  async addRejectFile(file: StoredFile): Promise<void> {
    for await (const batch of (await openStored(file)).read(REJECT_COLUMNS)) {
      for (const { split, split_identity: identity, offset } of rowsOf(batch)) {
        const index = this.#indexes.get(split as string);
        if (index === undefined || this.#stretches[index].split.identity !== identity) continue;
        this.#addReject(STORED, index, Number(offset));
      }
      await this.#pause();
    }
  }

  async finish(): Promise<Outcome> {
    const found = { missing: new Findings(), duplicated: new Findings(), perhapsDuplicated: new Findings() };
    const unexpected = { count: 0, files: new Set<string>() };
    const reportRow: Report = (kind, place, offset, count) => {
      // A record that fits today may have been rejected under an older pipeline file.
      if (kind === 'missing') this.#addReject(EXPECTED, place, offset);
      else if (kind === 'unchecked') this.#counts.unchecked++;
      else if (kind !== 'unexpected') found[kind].add(place, offset, count);
      else {
        unexpected.count++;
        if (unexpected.files.size < NAMED_FILES) unexpected.files.add(this.#files[place]);
      }
    };
    // A record may be among the rejects twice, or in the table too: replays do that.
    const reportReject: Report = (kind, place, offset, count) => {
      if (kind === 'missing') found.missing.add(place, offset, count);
    };
    await this.#rows.settle(reportRow, () => this.#pause());
    await this.#rejects.settle(reportReject, () => this.#pause());
    const splitIds = [...this.#indexes.keys()];
    const missing = found.missing.summary(splitIds);
    return {
      ...this.#counts,
      rejected: this.#counts.rejected - missing.count,
      missing,
      duplicated: found.duplicated.summary(splitIds),
      perhapsDuplicated: found.perhapsDuplicated.summary(splitIds),
      unexpected: { count: unexpected.count, files: [...unexpected.files].sort() },
    };
  }

  async close(): Promise<void> {
    await Promise.all([this.#rows.close(), this.#rejects.close()]);
  }

  /** Each record's split and offset. It also notes the holes that compaction may have left. */
  #placesOf(raw: RawBatch): { splits: Int32Array; offsets: Float64Array } {
    const splits = new Int32Array(raw.length);
    const offsets = new Float64Array(raw.length);
    let first = 0;
    for (const { splitId, from, to, recordCount } of raw.spans) {
      const index = this.#indexes.get(splitId)!;
      const stretch = this.#stretches[index];
      const hasHoles = recordCount !== to - from;
      if (hasHoles && stretch.isThinned) stretch.goneBelow = Math.max(stretch.goneBelow, to);
      splits.fill(index, first, first + recordCount);
      for (let at = 0; at < recordCount; at++)
        offsets[first + at] = hasHoles ? raw.describe(first + at).offset : from + at;
      first += recordCount;
    }
    return { splits, offsets };
  }

  #mayHoldGoneRecords(ranges: OffsetRanges): boolean {
    const sources = Object.entries(ranges);
    if (sources.length === 0) return this.#stretches.some(({ goneBelow }) => goneBelow > 0);
    return sources.some(([splitId, [[from]]]) => {
      const index = this.#indexes.get(splitId);
      return index === undefined || from < this.#stretches[index].goneBelow;
    });
  }

  async #addRows(batch: ColumnBatch, side: Side, place: number): Promise<void> {
    const hashes = hashRows(conformBatch(batch, this.#fields));
    for (let at = 0; at < hashes.length; at += HASH_WORDS) this.#rows.add(hashes[at], hashes[at + 1], side, place, 0);
    this.#counts.rows += batch.length;
    await this.#pause();
  }

  #addReject(side: Side, split: number, offset: number): void {
    const hash = this.#placeHash.fill(0);
    mix(hash, 0, split);
    mix(hash, 0, offset % TWO_TO_32);
    mix(hash, 0, offset / TWO_TO_32);
    this.#rejects.add(hash[0], hash[1], side, split, offset);
    if (side === EXPECTED) this.#counts.rejected++;
  }

  async #pause(): Promise<void> {
    this.#signal?.throwIfAborted();
    await this.#rows.flush();
    await this.#rejects.flush();
  }
}
