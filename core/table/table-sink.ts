import { VarveError } from '../errors.ts';
import type { Workers } from '../pipeline/compaction.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import type { Sink } from '../pipeline/sink.ts';
import type { S3Settings } from '../storage/store.ts';
import type { FileSettings } from './layout.ts';
import type { Table } from './table.ts';
import type { UpkeepOptions, UpkeepReport } from './upkeep/upkeep.ts';

/** A sink whose rows lie in tables, which compaction and the table commands can work on. */
export interface TableSink extends Sink {
  /** The tables that exist, freshly loaded: the main one first, then views, routes and rejects. Creates nothing. */
  tables(): Promise<SinkTable[]>;
}

export interface SinkTable {
  role: 'main' | 'view' | 'route' | 'rejects';
  /** As the user would write it. */
  name: string;
  table: Table;
  settings: FileSettings;
  s3: S3Settings | undefined;
  /** Upkeep that also knows which files the sink still needs. With threads, it drops old rows and rebuilds views too. */
  runUpkeep(options: UpkeepOptions & { workers?: Workers }): Promise<UpkeepReport>;
}

export function isTableSink(sink: Sink): sink is TableSink {
  return 'tables' in sink;
}

/** For a command that cannot work without a table. */
export function assertTableSink(sink: Sink, pipeline: Pipeline): asserts sink is TableSink {
  if (isTableSink(sink)) return;
  const fix = 'use this command with an iceberg or parquet sink';
  throw new VarveError('config', `a sink of type ${pipeline.sink.definition.type} has no table`, { fix });
}
