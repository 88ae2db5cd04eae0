import type { ColumnBatch } from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import type { Workers } from './compaction.ts';
import type { ChecksColumns, Component, Context, MemoryLease } from './component.ts';
import type { Move, Position } from './position.ts';
import type { Span } from './source.ts';

/** `Staged` is what a writer hands over for a commit, as plain data. */
export interface SinkDefinition<Options = unknown, Staged = unknown>
  extends Component<'sink', Options>, ChecksColumns<Options> {
  /** Runs in the coordinator, and writes nothing yet. */
  open(options: Options, context: SinkContext): Promise<Sink<Staged>>;
  /** Runs in a lane. After a rebalance or a rewind, a new writer is opened. */
  openWriter(options: Options, context: WriterContext): Promise<SinkWriter<Staged>>;
}

export function defineSink<Options, Staged>(
  definition: Omit<SinkDefinition<Options, Staged>, 'kind'>,
): SinkDefinition<Options, Staged> {
  return { kind: 'sink', ...definition };
}

export interface SinkContext extends Context {
  /** How far in time from its neighbours a row must be for compaction to want it kept apart. */
  lateAfterMs?: number;
  /** How long old snapshots stay readable, when the pipeline says. */
  keepHistoryMs?: number;
  /** A time by which all that was written to the source lies below this position, if one is known. It may fall. */
  watermarkOf?(position: Position): number | undefined;
}

/** The sink keeps the pipeline's position, and changes it in the same atomic step that makes rows visible. */
export interface Sink<Staged = unknown> {
  readonly commitEveryMs: number;
  /** Reads what is stored just now. */
  load(): Promise<SinkState>;
  /**
   * Makes the destination ready for the columns that `plan` gives, and stores the learned fields with them, atomically.
   * `plan` is given what is stored, and is called again if another replica got there first.
   */
  prepare(plan: (stored: StoredColumns) => ColumnPlan): Promise<void>;
  /**
   * Publishes the staged rows and makes the moves, all or nothing. Throws `fenced` unless every move starts at the
   * stored position. After `unavailable` the outcome is unknown: the commit may have landed, or may still land.
   * `decision` says why a person moved the position. It is kept on record, and settles any `doubt`.
   */
  commit(moves: readonly Move[], staged: readonly Staged[], decision?: string): Promise<void>;
  /** Does what commits have left owing, whichever replica made them. Called at each interval and each rebalance. */
  settle?(): Promise<void>;
  /** Does what `settle` has left because it is slow. Called often, beside ingest, so with nothing to do it must cost nothing. */
  catchUp?(work: CatchUp): Promise<void>;
  /** Takes over the position that is stored under another pipeline's name. */
  adopt?(pipelineName: string): Promise<void>;
  /** Answers a writer's `ask`. */
  answer?(question: unknown): Promise<unknown>;
  close(): Promise<void>;
}

export interface CatchUp {
  workers: Workers;
  signal: AbortSignal;
  /** The run is about to end, so nothing may be left to a process that may have died. */
  mustFinish: boolean;
}

export interface SinkState extends StoredColumns {
  /** Empty before the first run. */
  position: Position;
  /** False while this pipeline has never stored a row. */
  hasRows?: boolean;
  /** The latest that `SinkContext.watermarkOf` has given for a committed position. */
  watermarkMs?: number;
  /** The positions of other pipelines that write here, by name. */
  others?: ReadonlyMap<string, Position>;
  /** Set when the position no longer matches the rows, as after a rollback by another tool. */
  doubt?: { cause: string; positionOfRows: Position | undefined };
}

export interface ColumnPlan {
  /** The input's fields, declared or found in records. Replicas agree on them through the sink. */
  learned: readonly Field[];
  /** What the processors give. Empty while the source has no record to infer from. */
  columns: readonly Field[];
}

export interface StoredColumns extends ColumnPlan {
  /** The dotted paths of columns that were dropped or renamed, which records must not bring back. */
  retired?: readonly string[];
}

export interface WriterContext extends Context {
  memory: MemoryLease;
  /** Puts a question, as plain data, to the sink in the coordinator. */
  ask(question: unknown): Promise<unknown>;
  /** What the open epoch covers so far, the batch being written included. */
  moves(): readonly Move[];
}

/** One call at a time, except that `close` may come at any time. */
export interface SinkWriter<Staged = unknown> {
  /** Resolves once the batch is accepted, not yet durable. Waiting here is the back-pressure. */
  write(batch: ColumnBatch, spans: readonly Span[]): Promise<void>;
  /** Keeps records that cannot be stored, as `rejectBatch` lays them out. Without it, such a record stops the pipeline. */
  reject?(batch: ColumnBatch): Promise<void>;
  /** Makes all that was written durable, but not visible, and starts a new epoch. */
  seal(): Promise<Staged>;
  /** Drops anything unsealed. Safe to call twice. */
  close(): Promise<void>;
}
