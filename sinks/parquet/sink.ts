import type { Field } from '../../core/columns/types.ts';
import { problemOf, type OptionProblem } from '../../core/pipeline/component.ts';
import { defineSink } from '../../core/pipeline/sink.ts';
import { icebergSink } from '../iceberg/sink.ts';
import { ParquetSink } from './committer.ts';
import { checkSpelling } from './keys.ts';
import { parquetOptions, tableOptionsOf, type ParquetOptions } from './options.ts';

export const parquetSink = defineSink({
  type: 'parquet',
  description: 'Writes sorted Parquet files to Hive-style folders, for readers that just list files.',
  options: parquetOptions,
  check,
  open: async (options, context) => new ParquetSink(options, context),
  openWriter: (options, context) => icebergSink.openWriter(tableOptionsOf(options, context.folder), context),
});

function check(options: ParquetOptions, columns: readonly Field[]): OptionProblem[] {
  const { partition_by = [] } = options;
  const problems = icebergSink.check!({ ...icebergSink.options.parse({ table: options.path }), ...options }, columns);
  if (problems.length > 0) return problems;
  return partition_by.flatMap((term, index) => problemOf(['partition_by', index], () => checkSpelling(columns, term)));
}
