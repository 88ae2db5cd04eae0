import { z } from 'zod';
import { VarveError } from '../../core/errors.ts';
import {
  defineSource,
  type Assignment,
  type Member,
  type RawBatch,
  type Reader,
  type Span,
} from '../../core/pipeline/source.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import type { SimulatedClock } from './clock.ts';
import type { Machine } from './machine.ts';

/** An offset holds a value, a tombstone (null), or nothing, as under a transaction marker. */
type Slot = string | null | undefined;

export interface Partition {
  identity: string;
  earliest: number;
  slots: Slot[];
  /** Where an open transaction starts. Nothing from there on can be read. */
  openFrom?: number;
  /** Fetches succeed and bring nothing. */
  isStalled?: boolean;
}

const SESSION_MS = 6000;
const REBALANCE_MS = 10_000;
const OPTIONS = z.strictObject({ start_from: z.enum(['earliest', 'latest']).default('earliest') });

/** Topics, and one consumer group that rebalances as Kafka's does. */
export class SimulatedBroker {
  readonly partitions = new Map<string, Partition>();
  /** Chances for each fetch. */
  readonly faults = { unavailable: 0, falseOutOfRange: 0 };
  readonly injected = { unavailable: 0, falseOutOfRange: 0, rebalances: 0, evictions: 0 };
  readonly groupOffsets = new Map<string, number>();
  private readonly members = new Map<Member, { machine: Machine; silentSinceMs?: number; evicted?: boolean }>();
  private deafUntilMs = 0;
  private rebalancing = Promise.resolve();
  private readonly clock: SimulatedClock;
  private readonly random: () => number;

  constructor(clock: SimulatedClock, random: () => number) {
    this.clock = clock;
    this.random = random;
    this.watchHeartbeats();
  }

  addPartition(id: string, identity = 'first'): void {
    this.partitions.set(id, { identity, earliest: 0, slots: [] });
    if (this.members.size > 0) this.rebalance();
  }

  append(id: string, ...slots: Slot[]): void {
    this.partitions.get(id)!.slots.push(...slots);
  }

  rebalance(): void {
    this.rebalancing = this.rebalancing.then(async () => {
      this.injected.rebalances++;
      const present = () => [...this.members].filter(([, { evicted }]) => !evicted);
      const releasing = present().map(([member, { machine }]) => machine.gated(() => member.release()));
      await Promise.race([Promise.all(releasing), this.clock.sleep(REBALANCE_MS)]);
      const members = present();
      const shift = Math.floor(this.random() * members.length);
      members.forEach(([member, { machine }], place) => {
        const ids = [...this.partitions.keys()].filter((_, index) => (index + shift) % members.length === place);
        void machine.gated(async () => member.assign(ids));
      });
    });
  }

  /** Members that come back are not noticed for a while, so they act on assignments that they have lost. */
  pauseHeartbeats(ms: number): void {
    this.deafUntilMs = this.clock.nowMs + ms;
  }

  /** The source as one machine sees it. Without `group`, the machine reads every partition. */
  sourceFor(machine: Machine, { group = true } = {}) {
    const call = <T>(answer: () => T) => machine.runtime.sleep(1 + this.random() * 10).then(answer);
    return defineSource({
      type: 'simulated',
      description: 'Topics in memory.',
      bounded: false,
      options: OPTIONS,
      openEnumerator: async ({ start_from }) => {
        let joined: Member | undefined;
        const join = (member: Member) =>
          call(() => (this.members.set((joined = member), { machine }), this.rebalance()));
        return {
          replacedCause: 'the topic was deleted and created again',
          discover: () => call(() => this.splits()),
          firstOffsets: async (splits) => splits.map((split) => (start_from === 'latest' ? split.end : split.earliest)),
          join: group ? join : undefined,
          committed: (offsets) => call(() => offsets.forEach((offset, id) => this.groupOffsets.set(id, offset))),
          close: async () => void (joined && this.members.delete(joined) && this.rebalance()),
        };
      },
      openReader: async (_options, assignments) => this.reader(machine, assignments),
    });
  }

  private splits() {
    return [...this.partitions].map(([id, { identity, earliest, slots, openFrom }]) => {
      const bounds = { earliest, end: openFrom ?? slots.length, written: slots.length };
      return { id, label: `partition ${id}`, identity, ...bounds, details: undefined };
    });
  }

  private reader(machine: Machine, assignments: readonly Assignment[]): Reader {
    const places = assignments.map((assignment) => ({ ...assignment }));
    return {
      read: async () => {
        await machine.runtime.sleep(1 + this.random() * 30);
        if (this.strikes('unavailable')) throw new VarveError('unavailable', 'injected: the broker is down');
        if (this.strikes('falseOutOfRange')) throw new VarveError('position', 'injected: offset out of range');
        const batch = this.fetch(places);
        if (!batch) await machine.runtime.sleep(300);
        return batch;
      },
      close: async () => {},
    };
  }

  private fetch(places: Assignment[]): RawBatch | undefined {
    const spans: Span[] = [];
    const records: { splitId: string; offset: number; value: string | null }[] = [];
    for (const place of places) {
      const { id: splitId, identity } = place.split;
      const partition = this.partitions.get(splitId)!;
      if (identity !== partition.identity || place.from < partition.earliest || place.from > partition.slots.length) {
        throw new VarveError('position', `offset ${place.from} of ${splitId} is out of range`);
      }
      const end = partition.isStalled ? place.from : (partition.openFrom ?? partition.slots.length);
      const to = Math.min(place.from + 1 + Math.floor(this.random() * 40), place.until, end);
      if (to === place.from) continue;
      const found = partition.slots
        .slice(place.from, to)
        .flatMap((value, index) => (value === undefined ? [] : [{ splitId, offset: place.from + index, value }]));
      spans.push({ splitId, from: place.from, to, recordCount: found.length });
      records.push(...found);
      place.from = to;
    }
    if (spans.length === 0) return undefined;
    const describe = (index: number) => {
      const { splitId, offset } = records[index];
      return { splitId, offset, place: `partition ${splitId}, offset ${offset}` };
    };
    return { ...rawBatchOf(records.map((record) => record.value)), spans, describe };
  }

  private strikes(fault: keyof typeof this.faults): boolean {
    return this.random() < this.faults[fault] && ++this.injected[fault] > 0;
  }

  /** A silent member is put out without being told. It reads on when it thaws, until its next heartbeat. */
  private watchHeartbeats(): void {
    for (const [member, entry] of this.clock.nowMs < this.deafUntilMs ? [] : this.members) {
      const isSilent = entry.machine.state !== 'running';
      entry.silentSinceMs = isSilent ? (entry.silentSinceMs ?? this.clock.nowMs) : undefined;
      const isLate = isSilent && this.clock.nowMs - entry.silentSinceMs! > SESSION_MS;
      if (isLate ? entry.evicted : isSilent || !entry.evicted) continue;
      entry.evicted = isLate;
      if (isLate) this.injected.evictions++;
      if (entry.machine.state === 'dead') this.members.delete(member);
      this.rebalance();
    }
    this.clock.after(2000, () => this.watchHeartbeats());
  }
}
