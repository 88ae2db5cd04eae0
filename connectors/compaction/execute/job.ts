import type { DictionaryPool } from '../../../core/parquet/read/dictionary-pool.ts';
import type { Runtime } from '../../../core/runtime.ts';
import type { FileSettings, PartitionValues, TableLayout } from '../../../core/table/layout.ts';
import type { Budget } from './budget.ts';
import type { MergeOrder } from './keys.ts';

/** What every step of one rewrite needs to know. */
export interface Job {
  runtime: Runtime;
  layout: TableLayout;
  settings: FileSettings;
  /** Undefined unless all inputs lie in one partition of the current spec. */
  partition: PartitionValues | undefined;
  order: MergeOrder;
  budget: Budget;
  dictionaries: DictionaryPool;
  /** Call it between batches. It lets requests move on, and throws once the task is to stop. */
  pause(): Promise<void>;
}
