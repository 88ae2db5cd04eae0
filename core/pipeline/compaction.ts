import type { Runtime } from '../runtime.ts';
import type { Component, Context } from './component.ts';
import type { Limits } from './pipeline.ts';
import type { Sink } from './sink.ts';

export interface CompactionDefinition<Options = unknown> extends Component<'compaction', Options> {
  /** See `SinkContext.lateAfterMs`. */
  lateAfterMs?(options: Options): number;
  /** See `SinkContext.keepHistoryMs`. */
  keepHistoryMs?(options: Options): number | undefined;
  /** Runs in the coordinator beside ingest until the signal aborts. It throws only what must stop the service. */
  serve(options: Options, context: CompactionContext): Promise<void>;
}

export function defineCompaction<Options>(
  definition: Omit<CompactionDefinition<Options>, 'kind'>,
): CompactionDefinition<Options> {
  return { kind: 'compaction', ...definition };
}

export interface CompactionContext extends Context {
  sink: Sink;
  limits: Limits;
  workers: Workers;
  /** Whether the run stops by itself, as under `--until-end`. */
  endsByItself: boolean;
  /** Whether this replica reads the source's first split, which makes it the one to do shared work. */
  isLeader(): boolean;
  signal: AbortSignal;
}

/** The pipeline's threads, lent for tasks. Each thread runs one task at a time, and further tasks wait. */
export interface Workers {
  readonly count: number;
  /** What each task may use. */
  readonly taskMemoryBytes: number;
  run<Input, Output>(call: TaskCall<Input>): Promise<Output>;
}

export interface TaskCall<Input> {
  /** The URL of a module, and the name under which it exports a `Task`. */
  moduleUrl: string;
  exportName: string;
  /** Plain data, as the output must be. */
  input: Input;
  signal?: AbortSignal;
  onProgress?(done: number): void;
}

export type Task<Input, Output> = (input: Input, context: TaskContext) => Promise<Output>;

export interface TaskContext {
  runtime: Runtime;
  memoryBytes: number;
  signal: AbortSignal;
  /** Reports how much is done so far, in a unit that the caller knows. */
  progress(done: number): void;
  /** Tells the thread that this much of `memoryBytes` is lost where it cannot see, so that garbage does not fill it. */
  setAside?(bytes: number): void;
}
