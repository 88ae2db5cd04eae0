import { pause } from '../alarm.ts';
import { kindOf, messageOf, VarveError } from '../errors.ts';
import { backoffMs } from '../retry.ts';
import { SECOND_MS } from '../units.ts';
import type { Ends } from './ends.ts';
import type { InputSchema } from './input-schema.ts';
import { Lookout } from './lookout.ts';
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

/** How often to look again while waiting for a first record, or for other replicas to finish. */
const POLL_MS = SECOND_MS;

/** Decides what this replica reads, and runs one stint after another until it is stopped or done. */
export class Coordinator implements Member {
  private readonly options: CoordinatorOptions;
  private readonly patience: Patience;
  private readonly lookout: Lookout;
  private position: Position = new Map();
  private watermarkMs: number | undefined;
  /** Whether the source now differs from what the present turn was planned on. */
  private isPlanStale = (): boolean => false;
  /** By split id, when the run ends by itself. */
  private stopOffsets: ReadonlyMap<string, number> | undefined;
  /** Undefined while the group has not said. */
  private owned: ReadonlySet<string> | 'all' | undefined;
  private ending = new AbortController();
  private stint: Stint | undefined;
  private stintEnded: Promise<unknown> = Promise.resolve();
  private failure: unknown;
  private outage: { sinceMs: number; failures: number } | undefined;

  constructor(options: CoordinatorOptions) {
    this.options = options;
    this.patience = new Patience(options.ends.context, options.signal);
    this.lookout = new Lookout(options.ends, options);
    options.signal.addEventListener('abort', () => this.ending.abort());
  }

  /** Makes the table ready. False if the run ended before there was a record to infer columns from. */
  async start(): Promise<boolean> {
    const { ends, schema, sampler, endsByItself, signal } = this.options;
    const discover = (): Promise<readonly Split[]> => this.lookout.discover();
    for (let isFirstTry = true; !signal.aborted; isFirstTry = false) {
      const found = await this.patience.persist('start', () =>
        startUp({ ends, schema, sampler, discover }, isFirstTry),
      );
      this.position = found.state.position;
      this.patience.started(endsByItself);
      if (endsByItself) this.stopOffsets = new Map(found.splits.map((split) => [split.id, split.end]));
      if (found.hasColumns || endsByItself) return found.hasColumns;
      if (isFirstTry)
        ends.context.emit({ type: 'noted', level: 'info', message: 'waiting for a record to infer columns from' });
      await pause(ends.context.runtime, POLL_MS, signal);
    }
    return false;
  }

  async run(): Promise<void> {
    const { enumerator } = this.options.ends;
    if (enumerator.join) await this.patience.persist('join the group', () => enumerator.join!(this));
    else this.owned = 'all';
    // It outlasts turns, so that lag is still measured while the table cannot be reached.
    const ended = new AbortController();
    this.lookout.watch(ended.signal, () => this.onLook()).catch((error: unknown) => this.fail(error));
    await this.takeTurns().finally(() => ended.abort());
  }

  isLeader(): boolean {
    const [first] = this.lookout.splits.map((split) => split.id).sort();
    return this.owns(first);
  }

  countFile(): void {
    this.stint?.countFile();
  }

  assign(splitIds: readonly string[]): void {
    this.owned = new Set(splitIds);
    this.options.ends.context.emit({ type: 'splitsAssigned', splitIds });
    this.ending.abort();
  }

  async release(): Promise<void> {
    this.owned = undefined;
    this.reportBacklog();
    this.ending.abort();
    await this.stintEnded.catch(() => {});
  }

  fail(error: unknown): void {
    this.failure ??= error;
    this.ending.abort();
  }

  private async takeTurns(): Promise<void> {
    while (!this.options.signal.aborted && this.failure === undefined) {
      this.ending = new AbortController();
      this.isPlanStale = () => false;
      try {
        if ((await this.takeTurn(this.ending.signal)) === 'done') return;
        this.outage = undefined;
      } catch (error) {
        await this.recover(error);
      }
    }
    if (this.failure !== undefined) throw this.failure;
  }

  private async takeTurn(ending: AbortSignal): Promise<'done' | 'again'> {
    const { ends, schema, lanes } = this.options;
    const { context, sink } = ends;
    const standing = await findStanding(ends, () => this.lookout.discover());
    this.position = await registerSplits(ends, standing);
    this.watermarkMs = standing.state.watermarkMs;
    if (this.watermarkMs !== undefined) context.emit({ type: 'watermarkSeen', watermarkMs: this.watermarkMs });
    await sink.settle?.();
    this.publishOffsets(standing.splits.map((split) => split.id));
    if (this.stopOffsets?.entries().every(([id, end]) => this.position.get(id)!.next >= end)) return 'done';

    const assignments = this.assignments(standing.splits);
    this.isPlanStale = () => hasChanged(standing.splits, this.lookout.splits);
    const fields = await schema.agree(sink);
    this.reportBacklog();
    if (assignments.length === 0) {
      do await pause(context.runtime, POLL_MS, ending);
      while (!ending.aborted && !this.stopOffsets);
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
        hasRivals: !this.stopOffsets && standing.splits.some((split) => !this.owns(split.id)),
        ending,
        beforeCommit: () => this.lookout.glance(),
        onCommitted,
      });
      this.stintEnded = this.stint.run();
      await this.stintEnded.catch((error: unknown) => this.doubtPosition(error));
    }
    this.ending.abort();
    return 'again';
  }

  /** A reader cannot tell a moving leader from lost records. The next turn checks, and stops if it must. */
  private async doubtPosition(error: unknown): Promise<void> {
    if (kindOf(error) !== 'position') throw error;
    await findStanding(this.options.ends, () => this.lookout.discover({ fresh: true }));
    throw new VarveError('unavailable', messageOf(error), { cause: error });
  }

  private async recover(error: unknown): Promise<void> {
    const { runtime, emit } = this.options.ends.context;
    const { signal } = this.options;
    this.ending.abort();
    const kind = kindOf(error);
    if (kind !== 'fenced' && kind !== 'unavailable') throw error;
    // What it had read is another replica's now, so a run that is stopping has nothing left to do.
    if (kind === 'fenced' && signal.aborted) return;
    this.outage ??= { sinceMs: runtime.now(), failures: 0 };
    if (signal.aborted || this.patience.hasRunOut(this.outage.sinceMs)) throw error;
    emit({ type: 'lanesRewound', cause: messageOf(error) });
    await pause(runtime, backoffMs(runtime, ++this.outage.failures), signal);
  }

  private onLook(): void {
    if (this.isPlanStale()) this.ending.abort();
    this.reportBacklog();
  }

  private assignments(splits: readonly Split[]): Assignment[] {
    return splits
      .filter((split) => this.owns(split.id) && !split.unreachable)
      .map((split) => ({
        split,
        from: this.position.get(split.id)?.next ?? Infinity,
        until: this.stopOffsets ? (this.stopOffsets.get(split.id) ?? 0) : Infinity,
      }))
      .filter(({ from, until }) => from < until);
  }

  private owns(splitId: string): boolean {
    return this.owned === 'all' || (this.owned?.has(splitId) ?? false);
  }

  private advance(moves: readonly Move[]): void {
    this.outage = undefined;
    this.position = applyMoves(this.position, moves);
    this.publishOffsets(moves.map((move) => move.splitId));
    this.reportBacklog();
  }

  private reportBacklog(): void {
    const { ends, bounded } = this.options;
    const { lookout } = this;
    const left = ({ split, from, until }: Assignment): number => Math.max(Math.min(split.end, until) - from, 0);
    const streams = bounded ? [] : lookout.splits.filter((split) => this.owns(split.id));
    ends.context.emit({
      type: 'backlogMeasured',
      offsets: this.assignments(lookout.splits).reduce((sum, assignment) => sum + left(assignment), 0),
      isAssigned: this.owned !== undefined,
      commitEveryMs: ends.sink.commitEveryMs,
      splits: streams.map((split) => lookout.lagOf(split, this.position, this.watermarkMs)),
    });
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

/**
 * Whether a split came, went, was replaced or can be reached again. One that was lost a moment ago is left to its
 * reader, since a leader mostly moves within the reader's retries.
 */
function hasChanged(before: readonly Split[], now: readonly Split[]): boolean {
  const known = new Map(before.map((split) => [split.id, split]));
  const differs = ({ id, identity, unreachable }: Split): boolean =>
    known.get(id)?.identity !== identity || (known.get(id)!.unreachable !== undefined && !unreachable);
  return before.length !== now.length || now.some(differs);
}
