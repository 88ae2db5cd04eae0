import { z } from 'zod';
import { httpOptions } from './http.ts';
import { limitsOptions } from './limits.ts';
import { stringList } from './options.ts';

/** Blocks that are read apart from the rest: by their component's own options, or as a schema. */
export const BLOCK_KEYS = ['source', 'format', 'schema', 'processors', 'sink', 'compaction'] as const;

export const DEFAULT_TYPES = {
  source: 'file',
  format: 'json',
  processor: undefined,
  sink: 'iceberg',
  compaction: 'sort',
} as const;

const pipelineName = z.string().refine((name) => /^[A-Za-z0-9_][\w.-]{0,199}$/.test(name), {
  message: 'may hold only letters, digits, ".", "_" and "-", at most 200',
  params: { fix: 'choose a name such as web-clicks' },
});

const block = z.unknown().optional();

export const topLevelOptions = z.strictObject({
  name: pipelineName.describe('The table keeps the position under this name. Also the default consumer group.'),
  source: block.describe('Where records come from. `varve compact` needs none.'),
  format: block.describe('How records are encoded.'),
  schema: block.describe("The input's fields, before processors. Others come from the registry or are inferred."),
  new_fields: z
    .enum(['add', 'ignore', 'reject'])
    .default('add')
    .describe('What a field that the schema lacks does: it becomes a column, is dropped, or makes the record bad.'),
  max_columns: z
    .int()
    .min(1)
    .max(100_000)
    .default(1000)
    .describe('New fields become columns only up to this many. Values past it are kept in `_rest`.'),
  bad_records: z
    .enum(['reject', 'stop'])
    .default('reject')
    .describe('Whether a record that cannot be stored goes to the rejects table or stops the pipeline.'),
  tombstones: z
    .enum(['skip', 'keep'])
    .default('skip')
    .describe('Whether a record with no value is counted and skipped, or kept as a row of nulls.'),
  processors: block.describe('Steps that change the rows, in order.'),
  sink: block.describe('Where rows go. Every pipeline needs one.'),
  compaction: block.describe('How files are merged afterwards.'),
  limits: limitsOptions.prefault({}).describe('What the process may use.'),
  http: httpOptions.prefault({}).describe('The metrics and health pages of `varve run`.'),
  plugins: stringList.optional().describe('Modules that export your own components: paths, or package names.'),
});
