import type { Field } from '../../core/columns/types.ts';
import { problemOf, type OptionProblem } from '../../core/pipeline/component.ts';
import { defineSink } from '../../core/pipeline/sink.ts';
import { checkBloomColumn } from '../../core/table/bloom-columns.ts';
import { assignFieldIds } from '../../core/table/schema.ts';
import { buildSortOrder, buildSpec } from '../../core/table/terms.ts';
import { retentionColumn } from './changes/retention-column.ts';
import { IcebergSink } from './committer.ts';
import { icebergOptions, type IcebergOptions } from './options.ts';
import { Router } from './router.ts';
import { designView } from './views/declare.ts';
import { IcebergWriter } from './writer.ts';

const NO_KEYS = { spec: { id: 0, fields: [] }, order: { id: 0, keys: [] } };

export const icebergSink = defineSink({
  type: 'iceberg',
  description: 'Writes sorted, partitioned Parquet files to an Apache Iceberg table, which also keeps the position.',
  options: icebergOptions,
  check,
  open: async (options, context) => new IcebergSink(options, context),
  openWriter: async (options, context) => new IcebergWriter(options, context),
});

function check(options: IcebergOptions, columns: readonly Field[]): OptionProblem[] {
  const { partition_by = [], sort_by = [], bloom_filters = [], route, views, retain, retain_by } = options;
  const keys = [...partition_by, ...sort_by];
  // With neither given, the column comes from the table's own keys.
  const checksAge = retain !== undefined && (retain_by !== undefined || keys.length > 0);
  const fields = assignFieldIds(columns);
  const termProblems = [
    ...partition_by.flatMap((term, index) => problemOf(['partition_by', index], () => buildSpec(fields, [term]))),
    ...sort_by.flatMap((term, index) => problemOf(['sort_by', index], () => buildSortOrder(fields, [term]))),
  ];
  return [
    ...(termProblems.length > 0 ? termProblems : problemOf(['partition_by'], () => buildSpec(fields, partition_by))),
    ...bloom_filters.flatMap((name, index) =>
      problemOf(['bloom_filters', index], () => checkBloomColumn(fields, name)),
    ),
    ...problemOf(['route', 'by'], () => route && new Router(route.by, columns)),
    ...problemOf([retain_by ? 'retain_by' : 'retain'], () => checksAge && retentionColumn(retain_by, fields, keys)),
    ...views.flatMap((view, index) => problemOf(['views', index], () => designView(view, { fields, ...NO_KEYS }))),
  ];
}
