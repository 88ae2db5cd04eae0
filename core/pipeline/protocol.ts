import type { Field } from '../columns/types.ts';
import type { TaskCall } from './compaction.ts';
import type { PipelineEvent } from './events.ts';
import type { Move } from './position.ts';
import type { Assignment } from './source.ts';

/** What the coordinator asks of a lane. */
export interface LaneCalls {
  /** Resolves when every assignment is read to its end, or reading is stopped. What was read can be sealed after it. */
  read(job: ReadJob): Promise<void>;
  /** With `last`, the lane reads no further. */
  seal(last: boolean): Promise<Epoch>;
  /** Lets the lane read on for another `ReadJob.leewayMs`. */
  extend(): void;
  /** Drops what is unsealed. */
  stop(): Promise<void>;
  runTask(call: Pick<TaskCall<unknown>, 'moduleUrl' | 'exportName' | 'input'>): Promise<unknown>;
  abortTask(): void;
}

/** What a lane asks of the coordinator. */
export interface CoordinatorCalls {
  emit(event: PipelineEvent): void;
  /** Offers fields found in records, and returns the input fields that all replicas now agree on. */
  learn(discovered: readonly Field[]): Promise<readonly Field[]>;
  ask(question: unknown): Promise<unknown>;
  taskProgressed(done: number): void;
}

export interface ReadJob {
  assignments: readonly Assignment[];
  fields: readonly Field[];
  /** How long the lane may read without hearing that commits still land. */
  leewayMs: number;
  /** The pipeline has never stored a row, so a run of rejects means that it is set up wrongly. */
  unproven: boolean;
}

/** What one lane read between two seals. It commits whole or not at all. */
export interface Epoch {
  moves: readonly Move[];
  staged: unknown;
  rowCount: number;
  /** Records that were not rejected, whether or not a filter kept them. */
  acceptedCount: number;
  rejectCount: number;
  firstReject: string | undefined;
}
