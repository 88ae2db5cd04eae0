import { statSync } from 'node:fs';
import { VarveError } from '../core/errors.ts';
import type { Context } from '../core/pipeline/component.ts';
import { contextOf } from '../core/pipeline/ends.ts';
import type { Pipeline } from '../core/pipeline/pipeline.ts';
import { joinLocation, resolveLocation } from '../core/storage/locations.ts';
import { LOG_FOLDER } from '../core/table/folder/folder.ts';
import { assertTableSink, type SinkTable, type TableSink } from '../core/table/table-sink.ts';
import type { Session } from './session.ts';

export interface OpenedTables {
  /** Without its source, format, schema and processors. */
  pipeline: Pipeline;
  context: Context;
  sink: TableSink;
  /** Never empty. The main table is first. */
  tables: SinkTable[];
}

/** Opens a command's TABLE, which is a pipeline file, a folder or a URL, for the length of `use`. */
export async function withTables<T>(
  session: Session,
  target: string,
  use: (opened: OpenedTables) => Promise<T>,
): Promise<T> {
  const pipeline = await session.load(await pipelineFor(session, target), { tableOnly: true });
  const context = contextOf(pipeline, session);
  const sink = await pipeline.sink.definition.open(pipeline.sink.options, context);
  try {
    assertTableSink(sink, pipeline);
    const tables = await sink.tables();
    if (tables.length === 0) throw noTable(target);
    return await use({ pipeline, context, sink, tables });
  } finally {
    await sink.close();
  }
}

/** The pipeline file, or a pipeline that has nothing but a sink for the table or the plain folder. */
export async function pipelineFor({ runtime }: Session, target: string): Promise<string | object> {
  if (isPipelineFile(target)) return target;
  const hint = joinLocation(resolveLocation(target), LOG_FOLDER, 'metadata/version-hint.text');
  const isPlainFolder = await runtime.store().stat(hint);
  return { name: 'varve', sink: isPlainFolder ? { type: 'parquet', path: target } : { table: target } };
}

export function isPipelineFile(target: string): boolean {
  if (/^\w+:\/\//.test(target)) return false;
  const found = statSync(target, { throwIfNoEntry: false });
  return found ? !found.isDirectory() : /\.(ya?ml|json)$/i.test(target);
}

function noTable(target: string): VarveError {
  if (isPipelineFile(target)) {
    const fix = `\`varve run ${target}\` creates it`;
    return new VarveError('config', `the table that ${target} names does not exist yet`, { fix });
  }
  const fix = 'name the folder or URL that holds metadata/, or a pipeline file, which a table in a catalog needs';
  return new VarveError('config', `there is no table at ${target}`, { fix });
}
