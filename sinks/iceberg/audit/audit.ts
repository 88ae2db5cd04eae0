import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { chooseFrom } from '../../../core/config/suggest.ts';
import { VarveError } from '../../../core/errors.ts';
import { lookAtEnds, withEnds, type EndsOptions } from '../../../core/pipeline/ends.ts';
import { InputSchema } from '../../../core/pipeline/input-schema.ts';
import { sourceOf, type Pipeline } from '../../../core/pipeline/pipeline.ts';
import { readThrough } from '../../../core/pipeline/read-through.ts';
import { Stages } from '../../../core/pipeline/stages.ts';
import { assertTableSink } from '../../../core/table/table-sink.ts';
import { MiB } from '../../../core/units.ts';
import type { Retention } from '../changes/retention.ts';
import { Comparison, type Outcome } from './comparison.ts';
import { renameWarnings, retainedRows, type PastEdit } from './edits.ts';
import { pinStored, type Stored } from './stored.ts';
import { findStretches } from './stretches.ts';

export interface AuditOptions extends EndsOptions {
  /** Columns to leave out of the comparison, such as those that depend on the time of the run. */
  ignore?: readonly string[];
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
}

export interface AuditReport extends Outcome {
  /** No row is missing, duplicated or unexpected. */
  agrees: boolean;
  /** What was read of each split. `until` is the offset after the last. */
  splits: { id: string; from: number; until: number }[];
  columns: string[];
  /** Where the position no longer fits the source, and renamed columns that may explain missing rows. */
  warnings: string[];
  /** What the history shows of changes that the audit cannot allow for. Their rows are among the findings. */
  edits: PastEdit[];
}

const READER_BYTES = 32 * MiB;

/** Runs the records below the table's position through the pipeline's stages, and compares the rows with those stored. */
export function auditPipeline(pipeline: Pipeline, options: AuditOptions): Promise<AuditReport> {
  return withEnds(pipeline, options, async (ends) => {
    const { context, sink, enumerator } = ends;
    assertTableSink(sink, pipeline);
    const stored = await pinStored(sink, pipeline.name);
    if (stored.position.size === 0) {
      throw new VarveError('config', `the table has no position under the name "${pipeline.name}"`, {
        fix: "check the pipeline's name with `varve position FILE show`",
      });
    }
    const { state, splits, misfits } = await lookAtEnds(ends);
    const stretches = await findStretches(enumerator, splits, stored);
    const stages = await Stages.open(pipeline, context);
    const input = new InputSchema(pipeline, stages).known(state);
    const fields = comparedFields(stages.columnsFor(input), stored, options.ignore ?? []);
    const retained = retainedRows(pipeline.sink.options as Retention, stored.main.layout(), options.runtime.now());
    const comparison = new Comparison(stretches, fields, retained, { ...options, limits: pipeline.limits });
    const rowCount = stored.rowFiles.reduce((sum, { file }) => sum + file.rowCount, 0);
    const total = stretches.reduce((sum, { from, until }) => sum + until - from, rowCount);
    let done = 0;
    try {
      comparison.checkRoom(rowCount);
      const bound = stages.bind(input);
      const readerContext = { ...context, format: pipeline.format, memoryBytes: READER_BYTES };
      for await (const raw of readThrough(sourceOf(pipeline), stretches, readerContext)) {
        options.signal?.throwIfAborted();
        if (!raw) continue;
        await stages.prepare(raw);
        await comparison.addRecords(raw, bound.process(raw, bound.decoder.decode(raw)));
        for (const { from, to } of raw.spans) done += to - from;
        options.onProgress?.(done, total);
      }
      for (const file of stored.rowFiles) {
        await comparison.addRowFile(file);
        done += file.file.rowCount;
        options.onProgress?.(done, total);
      }
      for (const file of stored.rejectFiles) await comparison.addRejectFile(file);
      const outcome = await comparison.finish();
      return {
        agrees: outcome.missing.count + outcome.duplicated.count + outcome.unexpected.count === 0,
        ...outcome,
        splits: stretches.map(({ split, from, until }) => ({ id: split.id, from, until })),
        columns: fields.map(({ name }) => name),
        warnings: [
          ...misfits.map(({ cause }) => cause),
          ...(outcome.missing.count > 0 ? renameWarnings(stored.main, fields) : []),
        ],
        edits: stored.edits.filter(({ change }) => !retained || change !== 'retention'),
      };
    } finally {
      await comparison.close();
    }
  });
}

/** `_rest` is left out, because what it holds depends on which columns there were when a row was written. */
function comparedFields(columns: readonly Field[], { main }: Stored, ignore: readonly string[]): Field[] {
  const names = columns.map(({ name }) => name);
  const unknown = ignore.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new VarveError('config', `the pipeline gives no column "${unknown}"`, { fix: chooseFrom(unknown, names) });
  }
  const isCompared = (name: string): boolean =>
    names.includes(name) && name !== REST_FIELD.name && !ignore.includes(name);
  const fields = main.layout().fields.filter(({ name }) => isCompared(name));
  if (fields.length > 0 || ignore.length === 0) return fields;
  throw new VarveError('config', 'no column is left to compare', { fix: 'ignore fewer of them' });
}
