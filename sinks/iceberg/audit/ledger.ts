import { TWO_TO_32 } from '../../../core/columns/batch.ts';
import { VarveError } from '../../../core/errors.ts';
import type { Limits } from '../../../core/pipeline/pipeline.ts';
import type { Runtime } from '../../../core/runtime.ts';
import { joinLocation } from '../../../core/storage/locations.ts';
import type { ObjectStore, Upload } from '../../../core/storage/store.ts';
import { formatBytes } from '../../../core/units.ts';

/** A record says that the table should hold this. */
export const EXPECTED = 0;
/** The table holds this. */
export const STORED = 1;
/** The table holds this, and its record may be gone from the source. */
export const EXCUSED = 2;
export type Side = typeof EXPECTED | typeof STORED | typeof EXCUSED;
const SIDES = 3;

/** The first three come with an expected entry's place and offset, and the last two with a stored one's. */
export type Discrepancy = 'missing' | 'duplicated' | 'perhapsDuplicated' | 'unexpected' | 'unchecked';
export type Report = (kind: Discrepancy, place: number, offset: number, count: number) => void;

/** An entry is two words of hash, the place and side, and two words of offset. */
const ENTRY_WORDS = 5;
const ENTRY_BYTES = ENTRY_WORDS * Int32Array.BYTES_PER_ELEMENT;
const BUCKETS = 256;
const CHUNK_ENTRIES = 2048;
const CHUNKS_PER_READ = 32;
/** A tally is two words of hash, a count for each side, and whether it is in use. */
const TALLY_WORDS = 6;
const COUNTS = 2;
const IN_USE = 5;
const SPARE_TALLIES = 1024;

interface Bucket {
  count: number;
  /** The entries after the last full chunk. */
  chunk: Int32Array | undefined;
  file?: { location: string; upload: Upload };
}

/** Compares two bags of hashes exactly, in any order. They are spread over buckets on disk, and counted a bucket at a time. */
export class Ledger {
  readonly #runtime: Runtime;
  readonly #store: ObjectStore;
  readonly #limits: Limits;
  readonly #buckets: Bucket[] = Array.from({ length: BUCKETS }, () => ({ count: 0, chunk: undefined }));
  readonly #full: { bucket: Bucket; chunk: Int32Array }[] = [];
  #count = 0;

  constructor(runtime: Runtime, limits: Limits) {
    this.#runtime = runtime;
    this.#store = runtime.store();
    this.#limits = limits;
  }

  /** Refuses early what would not fit. Tallies may take half of the memory. */
  checkRoom(entries: number): void {
    const { spillBytes, memoryBytes } = this.#limits;
    const diskBytes = entries * ENTRY_BYTES;
    const neededMemory = 2 * tallyCount(entries) * TALLY_WORDS * Int32Array.BYTES_PER_ELEMENT;
    if (diskBytes <= spillBytes && neededMemory <= memoryBytes) return;
    const [limit, bytes] = diskBytes > spillBytes ? ['spill_size', diskBytes] : ['memory', neededMemory];
    throw new VarveError('config', `an audit of this table needs more than limits.${limit} allows`, {
      fix: `raise it to ${formatBytes(bytes)} or more`,
    });
  }

  /** Call `flush` after each few thousand. */
  add(first: number, second: number, side: Side, place: number, offset: number): void {
    const bucket = this.#buckets[second & (BUCKETS - 1)];
    const chunk = (bucket.chunk ??= new Int32Array(CHUNK_ENTRIES * ENTRY_WORDS));
    const at = (bucket.count++ % CHUNK_ENTRIES) * ENTRY_WORDS;
    chunk[at] = first;
    chunk[at + 1] = second;
    chunk[at + 2] = place * SIDES + side;
    chunk[at + 3] = offset % TWO_TO_32;
    chunk[at + 4] = offset / TWO_TO_32;
    this.#count++;
    if (at + ENTRY_WORDS < chunk.length) return;
    this.#full.push({ bucket, chunk });
    bucket.chunk = undefined;
  }

  async flush(): Promise<void> {
    this.checkRoom(this.#count);
    for (const { bucket, chunk } of this.#full.splice(0)) {
      if (!bucket.file) {
        const location = joinLocation(this.#limits.spillFolder, `varve-audit-${this.#runtime.uuid()}`);
        bucket.file = { location, upload: this.#store.upload(location, { isPrivate: true }) };
      }
      await bucket.file.upload.write(new Uint8Array(chunk.buffer));
    }
  }

  /** Reports every entry that has no match. `pause` is awaited between batches of reports. */
  async settle(report: Report, pause: () => Promise<void>): Promise<void> {
    await this.flush();
    const tallies = new Int32Array(tallyCount(this.#count) * TALLY_WORDS);
    for (const bucket of this.#buckets.filter(({ count }) => count > 0)) {
      await bucket.file?.upload.finish();
      tallies.fill(0);
      for await (const entries of this.#read(bucket)) tally(entries, tallies);
      for await (const entries of this.#read(bucket)) {
        judge(entries, tallies, report);
        await pause();
      }
    }
  }

  async close(): Promise<void> {
    const files = this.#buckets.flatMap(({ file }) => file ?? []);
    for (const { upload } of files) await upload.abort();
    await this.#store.delete(files.map(({ location }) => location));
  }

  async *#read({ count, chunk, file }: Bucket): AsyncGenerator<Int32Array> {
    const inMemory = count % CHUNK_ENTRIES;
    const fileBytes = (count - inMemory) * ENTRY_BYTES;
    const step = CHUNKS_PER_READ * CHUNK_ENTRIES * ENTRY_BYTES;
    for (let start = 0; start < fileBytes; start += step) {
      const end = Math.min(start + step, fileBytes);
      const bytes = await this.#store.read(file!.location, { start, end });
      if (bytes?.length !== end - start)
        throw new VarveError('unreadable', `${file!.location} changed during the audit`);
      yield new Int32Array(new Uint8Array(bytes).buffer);
    }
    if (chunk) yield chunk.subarray(0, inMemory * ENTRY_WORDS);
  }
}

/** Distinct hashes spread evenly over the buckets, so this leaves about half of the tallies free. */
function tallyCount(entries: number): number {
  return 2 * Math.ceil(entries / BUCKETS) + SPARE_TALLIES;
}

/** Where the counts of the entry at `at` start. */
function findCounts(entries: Int32Array, at: number, tallies: Int32Array): number {
  const first = entries[at];
  const second = entries[at + 1];
  const home = ((first >>> 0) % (tallies.length / TALLY_WORDS)) * TALLY_WORDS;
  let slot = home;
  while (tallies[slot + IN_USE] && (tallies[slot] !== first || tallies[slot + 1] !== second)) {
    slot = (slot + TALLY_WORDS) % tallies.length;
    if (slot === home) throw new VarveError('internal', 'the hashes of the rows are not spread evenly');
  }
  tallies[slot] = first;
  tallies[slot + 1] = second;
  tallies[slot + IN_USE] = 1;
  return slot + COUNTS;
}

function tally(entries: Int32Array, tallies: Int32Array): void {
  for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
    tallies[findCounts(entries, at, tallies) + (entries[at + 2] % SIDES)]++;
  }
}

/** Counts are evened out as they are reported, so that equal entries do not report the same thing again. */
function judge(entries: Int32Array, tallies: Int32Array, report: Report): void {
  for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
    const counts = findCounts(entries, at, tallies);
    const expected = tallies[counts + EXPECTED];
    const stored = tallies[counts + STORED];
    const surplus = stored + tallies[counts + EXCUSED] - expected;
    if (surplus === 0) continue;
    const side = entries[at + 2] % SIDES;
    const place = Math.floor(entries[at + 2] / SIDES);
    const offset = (entries[at + 3] >>> 0) + entries[at + 4] * TWO_TO_32;
    if (side !== EXPECTED) {
      if (expected === 0) report(side === STORED ? 'unexpected' : 'unchecked', place, offset, 1);
    } else if (surplus < 0) {
      report('missing', place, offset, 1);
      tallies[counts + EXPECTED]--;
    } else {
      const certain = Math.max(stored - expected, 0);
      if (certain > 0) report('duplicated', place, offset, certain);
      if (surplus > certain) report('perhapsDuplicated', place, offset, surplus - certain);
      tallies[counts + EXPECTED] += surplus;
    }
  }
}
