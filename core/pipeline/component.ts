import type { z } from 'zod';
import type { Field } from '../columns/types.ts';
import { MissingColumnError, VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { PipelineEvent } from './events.ts';

export type ComponentKind = 'source' | 'format' | 'processor' | 'sink' | 'compaction';

/** What every source, format, processor, sink and compactor declares about itself. */
export interface Component<Kind extends ComponentKind = ComponentKind, Options = unknown> {
  kind: Kind;
  /** Its `type` in a pipeline file. */
  type: string;
  description: string;
  /**
   * The one declaration of its options, without `type`. Validation, types, the reference and the editor schema all
   * come from it. The parsed options must be plain data, or the pipeline cannot use worker threads.
   */
  options: z.ZodType<Options>;
}

export interface Context {
  pipelineName: string;
  /** Relative paths in options start here: the folder of the pipeline file. */
  folder: string;
  runtime: Runtime;
  emit(event: PipelineEvent): void;
}

/** A mistake in a component's options that shows only beside the columns it is given. */
export interface OptionProblem {
  /** Into the component's options, such as `['sort_by', 0]`. */
  path: readonly (string | number)[];
  cause: string;
  fix: string;
  /** The column that the option names, when the only problem is that it is not there. */
  missingColumn?: string;
}

/** What `attempt` throws, as a problem with the option at `path`. Empty if it throws nothing. */
export function problemOf(path: OptionProblem['path'], attempt: () => unknown): OptionProblem[] {
  try {
    attempt();
    return [];
  } catch (error) {
    if (!(error instanceof VarveError)) throw error;
    const missingColumn = error instanceof MissingColumnError ? error.column : undefined;
    return [{ path, cause: error.message, fix: error.fix ?? 'correct it', missingColumn }];
  }
}

export interface ChecksColumns<Options> {
  /** Finds mistakes without touching any service. */
  check?(options: Options, fields: readonly Field[]): OptionProblem[];
}

/** How much memory its holder may use just now. It shrinks while a compaction task shares the thread. */
export interface MemoryLease {
  readonly bytes: number;
}
