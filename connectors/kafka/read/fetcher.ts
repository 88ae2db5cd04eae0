import { kindOf, VarveError } from '../../../core/errors.ts';
import type { Assignment } from '../../../core/pipeline/source.ts';
import { backoffMs } from '../../../core/retry.ts';
import type { Runtime } from '../../../core/runtime.ts';
import { KiB, MiB } from '../../../core/units.ts';
import type { Cluster } from '../client/cluster.ts';
import { BrokerError } from '../client/errors.ts';
import { describeTopics, type Leader } from '../client/topics.ts';
import { type Address, formatAddress } from '../connection-options.ts';
import type { KafkaSplit, TopicPartition } from '../partition.ts';
import type { FetchLimits } from './fetch-request.ts';
import { type FetchedPartition, fetchRecords } from './fetch.ts';
import { type RecordBatch, splitBatches, unreadableBatch } from './record-batch.ts';
import { committedBatches } from './transactions.ts';

/** A stretch of a partition that has been fetched, with the batches in it that hold committed records. */
export interface Slice {
  split: KafkaSplit;
  from: number;
  to: number;
  batches: RecordBatch[];
}

/** One broker's answer to one fetch. */
export interface Reply {
  slices: Slice[];
  /** Gives its memory back for the next fetch. */
  release(): void;
}

interface Cursor {
  split: KafkaSplit;
  next: number;
  until: number;
  /** Undefined while it must be looked up. */
  leader: Leader | undefined;
  failures: number;
}

/** The fetches to one broker. */
interface Channel {
  isFetching: boolean;
  /** Fetching waits for one of these to come back. */
  spareBuffers: Buffer[];
}

/** One is read while the other fills. */
const BUFFERS_PER_BROKER = 2;
/** One more for the slack in each, and for links that gather a reply in memory of their own. */
const COPIES_PER_BROKER = BUFFERS_PER_BROKER + 1;
const MOST_FETCH_BYTES = 4 * MiB;
const LEAST_FETCH_BYTES = 16 * KiB;
/** Much less would waste more of each turn on a batch that is cut short. */
const PARTITION_BYTES = MiB;
/** A service waits for this much, or for the time, so that a trickle does not cost a round trip for each record. */
const WORTHWHILE_BYTES = 256 * KiB;
const WAIT_MS = 400;
/** Of one partition in a row: some ten seconds of backing off. */
const MOST_FAILURES = 8;

/** Keeps one fetch under way to each leader, so a slow or dead broker holds up only its own partitions. */
export class Fetcher {
  /** In the order of arrival, which keeps each partition in order. */
  readonly replies: Reply[] = [];
  /** Once it is set, nothing more is fetched. */
  failure: unknown;
  readonly #cluster: Cluster;
  readonly #runtime: Runtime;
  readonly #memoryBytes: number;
  readonly #onChange: () => void;
  readonly #closing = new AbortController();
  readonly #channels = new Map<string, Channel>();
  /** Longest unserved first. */
  readonly #cursors: Set<Cursor>;
  #isFindingLeaders = false;

  /** `onChange` hears of each reply, and of the failure. */
  constructor(
    cluster: Cluster,
    assignments: readonly Assignment<TopicPartition>[],
    { runtime, memoryBytes, onChange }: { runtime: Runtime; memoryBytes: number; onChange(): void },
  ) {
    this.#cluster = cluster;
    this.#runtime = runtime;
    this.#memoryBytes = memoryBytes;
    this.#onChange = onChange;
    const unread = assignments.filter(({ from, until }) => from < until);
    this.#cursors = new Set(
      unread.map(({ split, from, until }) => ({ split, next: from, until, leader: undefined, failures: 0 })),
    );
    this.#fetchMore();
  }

  close(): void {
    this.#closing.abort();
    this.#cluster.close();
  }

  #fetchMore(): void {
    if (this.failure !== undefined || this.#closing.signal.aborted) return;
    const byLeader = Map.groupBy(this.#cursors, ({ leader }) => leader && formatAddress(leader.address));
    for (const [broker, cursors] of byLeader) {
      if (broker === undefined) {
        if (!this.#isFindingLeaders) this.#start(this.#findLeaders(cursors));
        continue;
      }
      const channel = this.#channelTo(broker);
      if (channel.isFetching || channel.spareBuffers.length === 0) continue;
      this.#start(this.#fetch(channel, cursors[0].leader!.address, cursors, this.#limitsFor(cursors, byLeader.size)));
    }
  }

  #start(work: Promise<void>): void {
    void work.catch((error: unknown) => this.#fail(error)).then(() => this.#fetchMore());
  }

  /** A cursor's leader changes only here, when no fetch holds it, so no partition is ever in two fetches. */
  async #findLeaders(cursors: readonly Cursor[]): Promise<void> {
    this.#isFindingLeaders = true;
    try {
      const failures = cursors.reduce((most, cursor) => Math.max(most, cursor.failures), 0);
      if (failures > 0) await this.#runtime.sleep(backoffMs(this.#runtime, failures), this.#closing.signal);
      const topics = await describeTopics(this.#cluster, [...new Set(cursors.map(({ split }) => split.details.topic))]);
      for (const cursor of cursors) {
        const { details, identity, label } = cursor.split;
        const topic = topics.get(details.topic);
        if (topic?.id !== identity) throw new VarveError('position', `topic ${details.topic} was deleted or replaced`);
        cursor.leader = topic.leaders[details.partition];
        if (!cursor.leader) this.#stumble([cursor], new VarveError('unavailable', `${label} has no leader`));
      }
    } catch (error) {
      this.#stumble(cursors, error);
    } finally {
      this.#isFindingLeaders = false;
    }
  }

  async #fetch(channel: Channel, address: Address, cursors: readonly Cursor[], limits: FetchLimits): Promise<void> {
    channel.isFetching = true;
    let buffer = channel.spareBuffers.pop()!;
    const allocate = (bytes: number): Buffer => (buffer = resized(buffer, bytes, limits.maxBytes));
    const targets = cursors.map(({ split, next, leader }) => ({
      ...split.details,
      topicId: split.identity,
      leaderEpoch: leader!.epoch,
      offset: next,
    }));
    const slices: Slice[] = [];
    try {
      const answers = await fetchRecords(await this.#cluster.broker(address), targets, limits, allocate);
      const firstFilled = answers.find((answer) => answer?.records.length);
      for (const [index, answer] of answers.entries()) {
        if (answer) this.#take(cursors[index], answer, answer === firstFilled, slices);
      }
    } catch (error) {
      this.#stumble(cursors, error);
    }
    channel.isFetching = false;
    if (slices.length === 0) return void channel.spareBuffers.push(buffer);
    const release = (): void => {
      channel.spareBuffers.push(buffer);
      this.#fetchMore();
    };
    this.replies.push({ slices, release });
    this.#onChange();
  }

  #take(cursor: Cursor, answer: FetchedPartition, isFirstFilled: boolean, slices: Slice[]): void {
    const { split, next: from, until } = cursor;
    if (answer.errorCode !== 0)
      return this.#stumble([cursor], new BrokerError(answer.errorCode, `${split.label}, offset ${from}`));
    cursor.failures = 0;
    const { batches, damage } = splitBatches(answer.records, {
      label: split.label,
      offset: from,
      highWatermark: answer.highWatermark,
    });
    cursor.next = Math.min(batches.at(-1)?.nextOffset ?? from, until);
    if (batches.length > 0) {
      const wanted = committedBatches(batches, answer.aborted).filter(({ baseOffset }) => baseOffset < until);
      slices.push({ split, from, to: cursor.next, batches: wanted });
      this.#cursors.delete(cursor);
      if (cursor.next < until) this.#cursors.add(cursor);
    }
    if (damage && cursor.next < until) this.#fail(damage);
    // Whatever the limits, a broker sends the first batch of a reply whole. Asking again would go on for ever.
    if (isFirstFilled && batches.length === 0)
      this.#fail(unreadableBatch(split.label, from, new Error('it is cut short')));
  }

  /** Sends the cursors to look for their leader again, unless that cannot help or has been tried enough. */
  #stumble(cursors: readonly Cursor[], error: unknown): void {
    for (const cursor of cursors) {
      cursor.leader = undefined;
      if (kindOf(error) !== 'unavailable' || ++cursor.failures >= MOST_FAILURES) this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.failure ??= error;
    this.#onChange();
  }

  #limitsFor(cursors: readonly Cursor[], brokerCount: number): FetchLimits {
    const share = Math.floor(this.#memoryBytes / (COPIES_PER_BROKER * brokerCount));
    const maxBytes = Math.max(Math.min(share, MOST_FETCH_BYTES), LEAST_FETCH_BYTES);
    const partitionMaxBytes = Math.max(Math.min(maxBytes, PARTITION_BYTES), Math.floor(maxBytes / cursors.length));
    const hasRecordsWaiting = cursors.some(({ next, split }) => next < split.end);
    const minBytes = hasRecordsWaiting ? 1 : Math.min(WORTHWHILE_BYTES, partitionMaxBytes);
    return { waitMs: WAIT_MS, minBytes, maxBytes, partitionMaxBytes };
  }

  #channelTo(broker: string): Channel {
    const spareBuffers = (): Buffer[] => Array.from({ length: BUFFERS_PER_BROKER }, () => Buffer.alloc(0));
    const channel = this.#channels.get(broker) ?? { isFetching: false, spareBuffers: spareBuffers() };
    this.#channels.set(broker, channel);
    return channel;
  }
}

/** A buffer with room for `bytes`: the same one, unless it is too small or was made for an outsized reply. */
function resized(buffer: Buffer, bytes: number, usualBytes: number): Buffer {
  if (bytes <= buffer.length && buffer.length <= 2 * Math.max(bytes, usualBytes)) return buffer;
  return Buffer.allocUnsafeSlow(Math.ceil(bytes * 1.25));
}
