import { z } from 'zod';
import { byteSizeBetween, duration, locationText, s3Settings, stringList } from '../../core/config/options.ts';
import { partitionBy, sortBy } from '../../core/config/table-terms.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import type { FileSettings } from '../../core/table/layout.ts';
import { DAY_MS, GiB, HOUR_MS, KiB, MiB } from '../../core/units.ts';

const SHORTEST_INTERVAL_MS = 10;
/** Well inside the day after which upkeep takes an uncommitted file for an orphan. */
const LONGEST_INTERVAL_MS = DAY_MS / 4;

const LONGEST_RETENTION_MS = 36_525 * DAY_MS;

const textPairs = z
  .record(z.string(), z.string())
  .refine((pairs) => !Object.keys(pairs).some((key) => key.startsWith('varve.')), {
    message: 'has a key that starts with "varve."',
    params: { fix: 'use another key: varve keeps its own state under those' },
  });

const route = z
  .strictObject({
    by: z.string().describe('A column, or `topic` for the Kafka topic that the record came from.'),
    prefix: locationText.describe(
      "What goes before the value to make a table's folder or name: `s3://lake/events_` or `db.events_`.",
    ),
    max_tables: z.int().min(1).max(10_000).default(100).describe('Rows for further tables go to the main one.'),
  })
  .describe('Sends rows to a table for each value. Rows with no value stay in the main table.');

const view = z.strictObject({
  table: locationText.describe("The view's own folder or URL. With `catalog`, its name."),
  sort_by: sortBy.describe("The order of rows in the view's files."),
  partition_by: partitionBy.optional().describe("By default the main table's, as far as the view has those columns."),
  columns: stringList
    .refine((names) => new Set(names).size === names.length, {
      message: 'names a column twice',
      params: { fix: 'name each once' },
    })
    .optional()
    .describe('Top-level columns to keep. By default all, later ones included.'),
  where: z
    .string()
    .min(1)
    .optional()
    .describe("A SQL condition on the main table's columns. Only those rows are kept."),
});

export type ViewOptions = z.output<typeof view>;

export const icebergOptions = z
  .strictObject({
    table: locationText.describe('A folder or URL. With `catalog`, a name such as `db.clicks`.'),
    catalog: catalogOptions.optional(),
    location: locationText.optional().describe('Where a catalog should create the table. By default, it chooses.'),
    s3: s3Settings.optional(),
    properties: textPairs.default({}).describe('Iceberg table properties to set.'),
    partition_by: partitionBy
      .optional()
      .describe(
        'Columns, or `year`, `month`, `day`, `hour`, `bucket(n, column)` and `truncate(width, column)` of them.',
      ),
    sort_by: sortBy.optional().describe('The order of rows in each file. Each key may add `desc` and `nulls last`.'),
    commit_every: duration
      .refine((ms) => ms >= SHORTEST_INTERVAL_MS && ms <= LONGEST_INTERVAL_MS, {
        message: `must be from ${SHORTEST_INTERVAL_MS}ms to ${LONGEST_INTERVAL_MS / HOUR_MS}h`,
        params: { fix: 'give a duration in that range, such as 60s' },
      })
      .meta({ title: 'duration' })
      .prefault('60s')
      .describe('How often rows become visible. Each commit closes the open files.'),
    file_size: byteSizeBetween(KiB, 64 * GiB)
      .optional()
      .describe("When a file is closed. By default the table's, or 256MiB."),
    row_group_size: byteSizeBetween(KiB, GiB)
      .optional()
      .describe("When a row group is cut, in bytes as stored. By default the table's, or 16MiB."),
    row_group_max_rows: z
      .int()
      .min(1)
      .optional()
      .describe("The most rows in a row group. By default the table's, or 1048576."),
    page_size: byteSizeBetween(64, 64 * MiB)
      .optional()
      .describe("Bytes before compression, and at most 20,000 rows. By default the table's, or 1MiB."),
    compression: z
      .enum(['zstd', 'snappy', 'gzip', 'lz4', 'none'])
      .optional()
      .describe("By default the table's, or `zstd`."),
    encodings: z
      .enum(['compatible', 'modern'])
      .optional()
      .describe('`modern` makes smaller files, which Spark reads only with Iceberg 1.11 or later.'),
    bloom_filters: z
      .union([z.array(z.string()), z.string().transform((name) => [name])])
      .meta({ title: 'list of text' })
      .optional()
      .describe(
        "Columns that queries look up by `=` or `in`, and that files are not sorted by. By default the table's.",
      ),
    metadata: textPairs.optional().describe("Pairs for every file's footer."),
    rejects_table: locationText.optional().describe('Where bad records go. By default, `table` with `_rejects` added.'),
    route: route.optional(),
    views: z.array(view).default([]).describe("Further tables that hold the main table's rows in another order."),
    retain: duration
      .refine((ms) => ms >= HOUR_MS && ms <= LONGEST_RETENTION_MS, {
        message: 'must be from 1h to 100 years',
        params: { fix: 'give a duration such as 90d: m is for minutes' },
      })
      .meta({ title: 'duration' })
      .optional()
      .describe('Upkeep deletes rows that are older than this, such as `90d`. By default rows stay.'),
    retain_by: z
      .string()
      .min(1)
      .optional()
      .describe("The column that gives a row's age. By default the one time column in `partition_by` and `sort_by`."),
  })
  .refine(({ retain, retain_by }) => retain !== undefined || retain_by === undefined, {
    message: 'has retain_by but no retain',
    params: { fix: 'say how long rows stay, such as retain: 90d' },
  })
  .refine(({ catalog, location }) => catalog !== undefined || location === undefined, {
    message: 'has a location but no catalog',
    params: { fix: 'put the folder or URL in "table"' },
  });

export type IcebergOptions = z.output<typeof icebergOptions>;

export function givenSettings(options: IcebergOptions): Partial<FileSettings> {
  return {
    fileBytes: options.file_size,
    rowGroupBytes: options.row_group_size,
    rowGroupMaxRows: options.row_group_max_rows,
    pageBytes: options.page_size,
    compression: options.compression,
    encodings: options.encodings,
    bloomFilters: options.bloom_filters,
    metadata: options.metadata,
  };
}
