import type { ColumnBatch } from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import type { ChecksColumns, Component, Context, MemoryLease } from './component.ts';
import type { Move, Position } from './position.ts';

/** `Staged` is what a writer hands over for a commit, as plain data. */
export interface SinkDefinition<Options = unknown, Staged = unknown>
  extends Component<'sink', Options>, ChecksColumns<Options> {
  /** Runs in the coordinator, and writes nothing yet. */
  open(options: Options, context: Context): Promise<Sink<Staged>>;
  /** Runs in a lane. After a rebalance or a rewind, a new writer is opened. */
  openWriter(options: Options, context: WriterContext): Promise<SinkWriter<Staged>>;
}

export function defineSink<Options, Staged>(
  definition: Omit<SinkDefinition<Options, Staged>, 'kind'>,
): SinkDefinition<Options, Staged> {
  return { kind: 'sink', ...definition };
}

/** The sink keeps the pipeline's position, and changes it in the same atomic step that makes rows visible. */
export interface Sink<Staged = unknown> {
  readonly commitEveryMs: number;
  /** Reads what is stored just now. */
  load(): Promise<SinkState>;
  /**
   * Makes the destination ready for the columns that `plan` gives, and stores the learned fields with them, atomically.
   * `plan` is called again if another replica got there first. Returns the learned fields as stored.
   */
  prepare(plan: (learned: readonly Field[]) => ColumnPlan): Promise<readonly Field[]>;
  /**
   * Publishes the staged rows and makes the moves, all or nothing. Throws `fenced` unless every move starts at the
   * stored position. After `unavailable` the outcome is unknown: the commit may have landed, or may still land.
   */
  commit(moves: readonly Move[], staged: readonly Staged[]): Promise<void>;
  /** Answers a writer's `ask`. */
  answer?(question: unknown): Promise<unknown>;
  close(): Promise<void>;
}

export interface SinkState {
  /** Empty before the first run. */
  position: Position;
  /** Input fields that were found in records and not declared. Replicas agree on them through the sink. */
  learned: readonly Field[];
  /** The positions of other pipelines that write here, by name. */
  others?: ReadonlyMap<string, Position>;
  /** Set when the position can no longer be trusted, such as after a rollback by another tool. */
  doubt?: string;
}

export interface ColumnPlan {
  learned: readonly Field[];
  /** What the processors give. */
  columns: readonly Field[];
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
  write(batch: ColumnBatch): Promise<void>;
  /** Keeps records that cannot be stored, in `REJECT_FIELDS`. Without it, such a record stops the pipeline. */
  reject?(batch: ColumnBatch): Promise<void>;
  /** Makes all that was written durable, but not visible, and starts a new epoch. */
  seal(): Promise<Staged>;
  /** Drops anything unsealed. Safe to call twice. */
  close(): Promise<void>;
}
