import type { Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import { contextOf } from '../../core/pipeline/ends.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import { Draft } from '../../core/table/commit/draft.ts';
import { fitTable } from '../../sinks/iceberg/columns.ts';
import { IcebergSink } from '../../sinks/iceberg/committer.ts';
import type { IcebergOptions } from '../../sinks/iceberg/options.ts';
import { tryViews } from '../../sinks/iceberg/views/declare.ts';
import type { ParquetOptions } from '../../sinks/parquet/options.ts';
import type { Session } from '../session.ts';

export interface SinkTrial {
  /** What a run would do to the table, in words. */
  changes: readonly string[];
  /** Why a run would stop. */
  failure?: VarveError;
}

/** Tries the columns on the sink and on its table, and writes nothing. */
export async function trySink(session: Session, pipeline: Pipeline, columns: readonly Field[]): Promise<SinkTrial> {
  const { definition, options } = pipeline.sink;
  const [problem] = (columns.length > 0 && definition.check?.(options, columns)) || [];
  if (problem) return { changes: [], failure: new VarveError('config', problem.cause, { fix: problem.fix }) };
  const sink = await definition.open(options, contextOf(pipeline, session));
  try {
    await sink.load();
    return sink instanceof IcebergSink ? await tryTable(session, sink, pipeline, columns) : { changes: [] };
  } finally {
    await sink.close();
  }
}

async function tryTable(
  { runtime }: Session,
  sink: IcebergSink,
  pipeline: Pipeline,
  columns: readonly Field[],
): Promise<SinkTrial> {
  const options = pipeline.sink.options as IcebergOptions | ParquetOptions;
  const family = await sink.family();
  const neverCommitted = family && new Draft(family.main.state, 0n, runtime);
  try {
    const terms = { partitionBy: options.partition_by, sortBy: options.sort_by };
    const changes = neverCommitted
      ? fitTable(neverCommitted, family.main.name, columns, terms)
      : [`create ${'path' in options ? options.path : options.table}`];
    if ('views' in options)
      await tryViews(options, neverCommitted?.layout().fields ?? columns, pipeline.folder, family);
    return { changes };
  } catch (error) {
    if (error instanceof VarveError) return { changes: [], failure: error };
    throw error;
  }
}
