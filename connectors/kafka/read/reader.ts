import type { BadRecord } from '../../../core/pipeline/format.ts';
import type { Assignment, RawBatch, Reader, ReaderContext } from '../../../core/pipeline/source.ts';
import type { Runtime } from '../../../core/runtime.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { Cluster } from '../client/cluster.ts';
import type { Dialer } from '../client/link.ts';
import { columnParts } from '../columns.ts';
import { within } from '../deadline.ts';
import { type KeyFormat, openKeyFormat } from '../key-format.ts';
import type { TopicOptions } from '../options.ts';
import type { TopicPartition } from '../partition.ts';
import { Fetcher, type Slice } from './fetcher.ts';
import { unreadableBatch } from './record-batch.ts';
import { RecordColumns } from './record-columns.ts';
import { Records } from './records.ts';

export async function openReader(
  dialer: Dialer,
  options: TopicOptions,
  assignments: readonly Assignment<TopicPartition>[],
  context: ReaderContext,
): Promise<Reader> {
  const keyFormat = options.columns?.key ? await openKeyFormat(options.key_format, context) : undefined;
  return new KafkaReader(new Cluster(dialer), assignments, { options, keyFormat, context });
}

const READ_WAIT_MS = 500;
const MOST_GATHERED_BYTES = 4 * MiB;
const LEAST_GATHERED_BYTES = 16 * KiB;
const MOST_GATHERED_RECORDS = 65_536;
/** Of the reader's memory: half for fetching, and the rest for gathered records, their overshoot and their index. */
const FETCH_SHARE = 1 / 2;
const GATHER_SHARE = 1 / 6;

/** Turns what the fetcher has brought into raw batches. */
class KafkaReader implements Reader {
  readonly #runtime: Runtime;
  readonly #fetcher: Fetcher;
  readonly #records: Records;
  readonly #columns: RecordColumns;
  readonly #gatherBytes: number;
  /** Gathered records are kept for the next read until they have been returned. */
  #isReturned = true;
  #damage: unknown;
  #isClosed = false;
  #wake: () => void = () => {};

  constructor(
    cluster: Cluster,
    assignments: readonly Assignment<TopicPartition>[],
    {
      options,
      keyFormat,
      context,
    }: { options: TopicOptions; keyFormat: KeyFormat | undefined; context: ReaderContext },
  ) {
    const { runtime, memoryBytes } = context;
    this.#runtime = runtime;
    this.#gatherBytes = Math.max(
      Math.min(Math.floor(memoryBytes * GATHER_SHARE), MOST_GATHERED_BYTES),
      LEAST_GATHERED_BYTES,
    );
    // The batch that fills it runs over. Pages that are never touched cost nothing.
    this.#records = new Records(2 * this.#gatherBytes);
    this.#columns = new RecordColumns(this.#records, columnParts(options), keyFormat);
    this.#fetcher = new Fetcher(cluster, assignments, {
      runtime,
      memoryBytes: memoryBytes * FETCH_SHARE,
      onChange: () => this.#wake(),
    });
  }

  async read(): Promise<RawBatch | undefined> {
    const records = this.#records;
    if (this.#isReturned) {
      await this.#waitForNews();
      if (this.#isClosed) return undefined;
      this.#gather();
      // Records that came before a failure are returned first.
      if (records.spans.length === 0) return this.#throwAnyFailure();
      this.#isReturned = false;
    }
    await this.#columns.prepare();
    this.#isReturned = true;
    return {
      spans: records.spans,
      length: records.length,
      bytes: new Uint8Array(records.arena.bytes.buffer, records.arena.bytes.byteOffset, records.arena.length),
      starts: records.valueStarts,
      lengths: records.valueLengths,
      columns: (reject?: (bad: BadRecord) => void) => this.#columns.build(reject),
      describe: (record) => records.describe(record),
    };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#fetcher.close();
    this.#wake();
  }

  async #waitForNews(): Promise<void> {
    const { replies, failure } = this.#fetcher;
    if (this.#isClosed || replies.length > 0 || failure !== undefined) return;
    await within(this.#runtime, READ_WAIT_MS, new Promise<void>((resolve) => (this.#wake = resolve)));
  }

  #gather(): void {
    const { replies } = this.#fetcher;
    this.#records.clear();
    while (replies.length > 0 && this.#damage === undefined) {
      const { slices, release } = replies[0];
      while (slices.length > 0) {
        if (!this.#drain(slices[0])) return;
        slices.shift();
      }
      replies.shift();
      release();
    }
  }

  /** Whether the whole slice was taken. */
  #drain(slice: Slice): boolean {
    const records = this.#records;
    const { split, batches } = slice;
    for (const [index, batch] of batches.entries()) {
      if (records.arena.length >= this.#gatherBytes || records.length >= MOST_GATHERED_RECORDS) {
        slice.batches = batches.slice(index);
        return false;
      }
      const to = Math.min(batch.nextOffset, slice.to);
      try {
        records.add(split, batch, slice.from, to);
      } catch (error) {
        this.#damage = unreadableBatch(split.label, batch.baseOffset, error);
        return false;
      }
      slice.from = to;
    }
    // Markers and aborted records at the end take offsets too.
    if (slice.from < slice.to) records.cover(split, slice.from, slice.to);
    return true;
  }

  #throwAnyFailure(): undefined {
    const failure = this.#damage ?? this.#fetcher.failure;
    if (failure !== undefined) throw failure;
  }
}
