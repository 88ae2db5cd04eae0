import { pause } from '../alarm.ts';
import { kindOf, messageOf, VarveError } from '../errors.ts';
import { backoffMs } from '../retry.ts';
import { SECOND_MS } from '../units.ts';
import type { Ends } from './ends.ts';
import type { InputSchema } from './input-schema.ts';
import { Patience } from './patience.ts';
import { applyMoves, type Move, type Position } from './position.ts';
import type { Sampler } from './sample.ts';
import type { Assignment, Member, Split } from './source.ts';
import { findStanding, registerSplits, startUp } from './start-up.ts';
import { Stint } from './stint.ts';
import type { Lane } from './workers.ts';

export interface CoordinatorOptions {
  ends: Ends;
  schema: InputSchema;
  sampler: Sampler;
  lanes: readonly Lane[];
  /** The source's splits never change. */
  bounded: boolean;
  /** Stop at the offsets that were last at the start. */
  endsByItself: boolean;
  signal: AbortSignal;
}

const DISCOVER_EVERY_MS = 5 * SECOND_MS;
/** How often to look again while waiting for a first record, or for other replicas to finish. */
const POLL_MS = SECOND_MS;

/** Decides what this replica reads, and runs one stint after another until it is stopped or done. */
export class Coordinator implements Member {
  private readonly options: CoordinatorOptions;
  private readonly patience: Patience;
  private splits: Split[] = [];
  private position: Position = new Map();
  /** By split id, when the run ends by itself. */
  private ends: ReadonlyMap<string, number> | undefined;
  private owned: ReadonlySet<string> | 'all' = new Set();
  private ending = new AbortController();
  private stint: Promise<unknown> = Promise.resolve();
  private failure: unknown;
  private outage: { sinceMs: number; failures: number } | undefined;

  constructor(options: CoordinatorOptions) {
    this.options = options;
    this.patience = new Patience(options.ends.context, options.signal);
    options.signal.addEventListener('abort', () => this.ending.abort());
  }

  /** Makes the table ready. False if the run ended before there was a record to infer columns from. */
  async start(): Promise<boolean> {
    const { ends, schema, sampler, endsByItself, signal } = this.options;
    const discover = (): Promise<Split[]> => this.discover();
    for (let isFirstTry = true; !signal.aborted; isFirstTry = false) {
      const found = await this.patience.persist('start', () =>
        startUp({ ends, schema, sampler, discover }, isFirstTry),
      );
      this.patience.started(endsByItself);
      if (endsByItself) this.ends = new Map(found.splits.map((split) => [split.id, split.end]));
      if (found.hasColumns || endsByItself) return found.hasColumns;
      if (isFirstTry)
        ends.context.emit({ type: 'noted', level: 'info', message: 'waiting for a record to infer columns from' });
      await pause(ends.context.runtime, POLL_MS, signal);
    }
    return false;
  }

  async run(): Promise<void> {
    const { ends, signal } = this.options;
    const { enumerator } = ends;
    if (enumerator.join) await this.patience.persist('join the group', () => enumerator.join!(this));
    else this.owned = 'all';
    while (!signal.aborted && this.failure === undefined) {
      this.ending = new AbortController();
      try {
        if ((await this.takeTurn(this.ending.signal)) === 'done') return;
        this.outage = undefined;
      } catch (error) {
        await this.recover(error);
      }
    }
    if (this.failure !== undefined) throw this.failure;
  }

  isLeader(): boolean {
    const [first] = this.splits.map((split) => split.id).sort();
    return this.owns(first);
  }

  assign(splitIds: readonly string[]): void {
    this.owned = new Set(splitIds);
    this.options.ends.context.emit({ type: 'splitsAssigned', splitIds });
    this.ending.abort();
  }

  async release(): Promise<void> {
    this.owned = new Set();
    this.ending.abort();
    await this.stint.catch(() => {});
  }

  fail(error: unknown): void {
    this.failure ??= error;
    this.ending.abort();
  }

  private async takeTurn(ending: AbortSignal): Promise<'done' | 'again'> {
    const { ends, schema, lanes } = this.options;
    const { context, sink } = ends;
    const standing = await findStanding(ends, () => this.discover());
    this.position = await registerSplits(ends, standing);
    await sink.settle?.();
    this.publishOffsets(this.splits.map((split) => split.id));
    if (this.ends?.entries().every(([id, end]) => this.position.get(id)!.next >= end)) return 'done';

    const assignments = this.assignments();
    const fields = await schema.agree(sink);
    this.reportBacklog();
    void this.watchSplits(ending);
    if (assignments.length === 0) {
      do await pause(context.runtime, POLL_MS, ending);
      while (!ending.aborted && !this.ends);
    } else {
      const unproven = standing.state.hasRows === false;
      const onCommitted = (moves: readonly Move[]): void => this.advance(moves);
      const { patience } = this;
      this.stint = new Stint({
        context,
        sink,
        patience,
        lanes,
        assignments,
        fields,
        unproven,
        ending,
        onCommitted,
      }).run();
      await this.stint.catch((error: unknown) => this.doubtPosition(error));
    }
    this.ending.abort();
    return 'again';
  }

  /** A reader cannot tell a moving leader from lost records. The next turn checks, and stops if it must. */
  private async doubtPosition(error: unknown): Promise<void> {
    if (kindOf(error) !== 'position') throw error;
    await findStanding(this.options.ends, () => this.discover({ fresh: true }));
    throw new VarveError('unavailable', messageOf(error), { cause: error });
  }

  private async recover(error: unknown): Promise<void> {
    const { runtime, emit } = this.options.ends.context;
    const { signal } = this.options;
    this.ending.abort();
    const kind = kindOf(error);
    if (kind !== 'fenced' && kind !== 'unavailable') throw error;
    this.outage ??= { sinceMs: runtime.now(), failures: 0 };
    if ((kind === 'unavailable' && signal.aborted) || this.patience.hasRunOut(this.outage.sinceMs)) throw error;
    emit({ type: 'lanesRewound', cause: messageOf(error) });
    await pause(runtime, backoffMs(runtime, ++this.outage.failures), signal);
  }

  private async discover({ fresh = false } = {}): Promise<Split[]> {
    const { ends, bounded } = this.options;
    if (fresh || !bounded || this.splits.length === 0) this.splits = await ends.enumerator.discover();
    return this.splits;
  }

  /** Ends the stint when a split comes, goes or is replaced. */
  private async watchSplits(ending: AbortSignal): Promise<void> {
    const { context } = this.options.ends;
    const fingerprint = (): string => String(this.splits.map((split) => `${split.id} ${split.identity}`).sort());
    const before = fingerprint();
    while (!this.ends) {
      await pause(context.runtime, DISCOVER_EVERY_MS, ending);
      if (ending.aborted) return;
      try {
        await this.discover();
        if (ending.aborted) return;
        if (fingerprint() !== before) return this.ending.abort();
        this.reportBacklog();
      } catch (error) {
        if (ending.aborted) return;
        if (kindOf(error) !== 'unavailable') return this.fail(error);
        context.emit({ type: 'attemptFailed', action: 'look for new splits', cause: messageOf(error) });
      }
    }
  }

  private assignments(): Assignment[] {
    return this.splits
      .filter((split) => this.owns(split.id))
      .map((split) => ({
        split,
        from: this.position.get(split.id)?.next ?? Infinity,
        until: this.ends ? (this.ends.get(split.id) ?? 0) : Infinity,
      }))
      .filter(({ from, until }) => from < until);
  }

  private owns(splitId: string): boolean {
    return this.owned === 'all' || this.owned.has(splitId);
  }

  private advance(moves: readonly Move[]): void {
    this.outage = undefined;
    this.position = applyMoves(this.position, moves);
    this.publishOffsets(moves.map((move) => move.splitId));
  }

  private reportBacklog(): void {
    const offsets = this.assignments().reduce(
      (sum, { split, from, until }) => sum + Math.min(split.end, until) - from,
      0,
    );
    this.options.ends.context.emit({ type: 'backlogMeasured', offsets: Math.max(offsets, 0) });
  }

  private publishOffsets(splitIds: readonly string[]): void {
    const { enumerator, context } = this.options.ends;
    const owned = splitIds.filter((id) => this.owns(id) && this.position.has(id));
    if (owned.length === 0) return;
    enumerator.committed?.(new Map(owned.map((id) => [id, this.position.get(id)!.next]))).catch((error: unknown) => {
      context.emit({
        type: 'noted',
        level: 'debug',
        message: `could not copy offsets to the group: ${messageOf(error)}`,
      });
    });
  }
}
