import type { ColumnBatch } from '../../core/columns/batch.ts';
import type { EvaluateOptions } from '../../core/expression/compile.ts';
import type { BadRecord } from '../../core/pipeline/format.ts';
import type { Runtime } from '../../core/runtime.ts';

/** A row for which an expression has no answer makes its record bad, so that no value is quietly nulled. */
export function rejectingFailures(
  batch: ColumnBatch,
  reject: (bad: BadRecord) => void,
  runtime: Runtime,
): EvaluateOptions {
  const fix = 'guard that part with CASE, or wrap it in try() to get null';
  return { nowMs: runtime.now(), fail: (row, cause) => reject({ record: batch.origins![row], cause, fix }) };
}
