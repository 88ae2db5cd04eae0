import { Alarm } from '../alarm.ts';
import type { Field } from '../columns/types.ts';
import { kindOf } from '../errors.ts';
import { SECOND_MS } from '../units.ts';
import type { Context } from './component.ts';
import { countLeaves } from './learn.ts';
import type { Patience } from './patience.ts';
import { joinMoves, type Move } from './position.ts';
import type { Epoch } from './protocol.ts';
import { nothingFits } from './rejects.ts';
import type { Sink } from './sink.ts';
import type { Assignment } from './source.ts';
import type { Lane } from './workers.ts';

export interface StintOptions {
  context: Context;
  sink: Sink;
  patience: Patience;
  lanes: readonly Lane[];
  assignments: readonly Assignment[];
  fields: readonly Field[];
  /** The pipeline has never stored a row. */
  unproven: boolean;
  /** Other replicas commit to the same table. */
  hasRivals: boolean;
  /** Asks the stint to commit what it has read, and to end. */
  ending: AbortSignal;
  /** Never rejects. */
  beforeCommit(): Promise<void>;
  onCommitted(moves: readonly Move[]): void;
}

/** While commits fail, lanes read on for this many intervals and this long more. */
const LEEWAY_INTERVALS = 3;
const LEEWAY_MS = 30 * SECOND_MS;
/** Files wait for their commit in memory, each with statistics for every column. Past these, it comes early. */
const MOST_FILES = 1000;
const MOST_FILE_COLUMNS = 50_000;

/**
 * The lanes' work on one set of assignments, from the table's position to a last commit. Whatever goes wrong, the cure
 * is the same: drop what is not committed, and begin a new stint from the table.
 */
export class Stint {
  private readonly options: StintOptions;
  private readonly alarm: Alarm;
  /** Lanes that may hold unsealed rows. */
  private readonly active = new Set<Lane>();
  /** Active lanes that read no more. */
  private readonly halted = new Set<Lane>();
  private uncommitted: Epoch[] = [];
  private unproven: boolean;
  private nextSealMs: number;
  private filesSinceSeal = 0;
  private failure: unknown;

  constructor(options: StintOptions) {
    this.options = options;
    this.alarm = new Alarm(options.context.runtime);
    this.unproven = options.unproven;
    // A rebalance starts every replica's stint at once. Left in step, they would collide at each commit.
    const { runtime } = options.context;
    this.nextSealMs = runtime.now() + options.sink.commitEveryMs * (options.hasRivals ? 1 - runtime.random() : 1);
  }

  /** Resolves when it was asked to end, or every assignment is stored. */
  async run(): Promise<void> {
    const { context, lanes, ending, sink, patience } = this.options;
    ending.addEventListener('abort', () => this.alarm.ring());
    if (ending.aborted) return;
    try {
      this.startLanes();
      while (this.active.size > 0) {
        // The clock may have been set back.
        this.nextSealMs = Math.min(this.nextSealMs, context.runtime.now() + sink.commitEveryMs);
        await this.alarm.wait(this.nextSealMs - context.runtime.now());
        const sealingMs = context.runtime.now();
        await this.sealDueLanes();
        await this.commit(sealingMs);
        await patience.persist('finish a commit', async () => sink.settle?.());
        for (const lane of this.active) lane.tell('extend');
      }
    } finally {
      await Promise.all(lanes.map((lane) => lane.call('stop')));
    }
    if (this.failure) throw this.failure;
  }

  /** Hears that a lane has finished a file ahead of its seal. */
  countFile(): void {
    const { context, fields } = this.options;
    if (++this.filesSinceSeal < Math.min(MOST_FILES, MOST_FILE_COLUMNS / countLeaves(fields))) return;
    this.nextSealMs = context.runtime.now();
    this.alarm.ring();
  }

  private startLanes(): void {
    const { lanes, assignments, fields, sink } = this.options;
    const leewayMs = sink.commitEveryMs * LEEWAY_INTERVALS + LEEWAY_MS;
    deal(assignments, lanes.length).forEach((hand, index) => {
      const lane = lanes[index];
      this.active.add(lane);
      void lane
        .call('read', { assignments: hand, fields, leewayMs, unproven: this.unproven })
        .catch((error: unknown) => this.fail(error))
        .then(() => {
          this.halted.add(lane);
          this.alarm.ring();
        });
    });
  }

  private async sealDueLanes(): Promise<void> {
    const { context, sink, ending } = this.options;
    const isEnding = ending.aborted || this.failure !== undefined;
    const isTime = context.runtime.now() >= this.nextSealMs;
    if (isTime) [this.nextSealMs, this.filesSinceSeal] = [context.runtime.now() + sink.commitEveryMs, 0];
    const sealing = [...this.active].map(async (lane) => {
      const last = isEnding || this.halted.has(lane);
      if (last) this.active.delete(lane);
      if (!last && !isTime) return;
      try {
        const epoch = await lane.call('seal', last);
        if (epoch.moves.length > 0) this.uncommitted.push(epoch);
      } catch (error) {
        this.active.delete(lane);
        this.fail(error);
      }
    });
    await Promise.all(sealing);
  }

  private async commit(sealingMs: number): Promise<void> {
    const { context, sink, patience, beforeCommit, onCommitted } = this.options;
    if (this.uncommitted.length === 0 || this.holdsBackRejects()) return;
    await beforeCommit();
    const startedMs = context.runtime.now();
    const moves = await patience.persist('commit', async (isRetry) => {
      // If the failed attempt did land, the table fences this one, and the next stint starts after it.
      if (isRetry) await this.sealDueLanes();
      const joined = joinMoves(this.uncommitted.flatMap((epoch) => epoch.moves));
      await sink.commit(
        joined,
        this.uncommitted.map((epoch) => epoch.staged),
      );
      return joined;
    });
    const durationMs = context.runtime.now() - startedMs;
    const counts = { rowCount: this.total('rowCount'), rejectCount: this.total('rejectCount') };
    this.uncommitted = [];
    context.emit({ type: 'epochsCommitted', ...counts, sealMs: startedMs - sealingMs, durationMs });
    onCommitted(moves);
  }

  /** A pipeline that has never stored a row does not commit rejects alone: more likely it is wrong than they are. */
  private holdsBackRejects(): boolean {
    if (this.total('acceptedCount') > 0) this.unproven = false;
    const example = this.uncommitted.find((epoch) => epoch.firstReject)?.firstReject;
    if (!this.unproven || example === undefined) return false;
    // A lane that finished early waits for the others, which may have good records.
    const othersMayFollow = this.halted.size > 0 && this.active.size > 0;
    const wasCutShort = this.options.ending.aborted || this.failure !== undefined;
    if (!othersMayFollow && !wasCutShort) this.fail(nothingFits(this.total('rejectCount'), example));
    return true;
  }

  private total(count: 'rowCount' | 'acceptedCount' | 'rejectCount'): number {
    return this.uncommitted.reduce((sum, epoch) => sum + epoch[count], 0);
  }

  private fail(error: unknown): void {
    // A fault that stops the pipeline must not hide behind one that passes.
    if (this.failure === undefined || kindOf(this.failure) === 'unavailable') this.failure = error;
    this.alarm.ring();
  }
}

/** Shares assignments among at most `laneCount` lanes: by size where they end, and else by number. */
function deal(assignments: readonly Assignment[], laneCount: number): Assignment[][] {
  const weight = ({ from, until }: Assignment): number => (Number.isFinite(until) ? until - from : 1);
  const hands = Array.from({ length: laneCount }, () => ({ assignments: [] as Assignment[], weight: 0 }));
  for (const assignment of assignments.toSorted((a, b) => weight(b) - weight(a))) {
    const lightest = hands.reduce((best, hand) => (hand.weight < best.weight ? hand : best));
    lightest.assignments.push(assignment);
    lightest.weight += weight(assignment);
  }
  return hands.map((hand) => hand.assignments).filter((hand) => hand.length > 0);
}
