import { z } from 'zod';
import { takeOrNull } from '../../core/columns/take-or-null.ts';
import type { Field } from '../../core/columns/types.ts';
import { columnType, duration, locationText, s3Settings, stringList } from '../../core/config/options.ts';
import { messageOf, VarveError } from '../../core/errors.ts';
import type { Context } from '../../core/pipeline/component.ts';
import { asOptional, withoutIds } from '../../core/pipeline/learn.ts';
import { defineProcessor, type Processor, type Step } from '../../core/pipeline/processor.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { rejectingFailures } from './failures.ts';
import { KeyIndex, keysOf } from './lookup/key-index.ts';
import { loadLookup, type LookupRows } from './lookup/load.ts';
import { assertDistinct, findPath } from './paths.ts';

const options = z
  .strictObject({
    file: locationText.optional().describe('A CSV, JSON Lines or Parquet file, local or on S3, known by its ending.'),
    table: locationText.optional().describe('An Iceberg table: a folder or URL, or a name in `catalog`.'),
    catalog: catalogOptions.optional(),
    s3: s3Settings.optional(),
    on: z
      .union([
        z.record(z.string(), z.string()),
        stringList.transform((names) => Object.fromEntries(names.map((name) => [name, name]))),
      ])
      .refine((pairs) => Object.keys(pairs).length > 0, { message: 'is empty', params: { fix: 'name a key column' } })
      .describe("The key: a column that both sides have, or pairs of the pipeline's column and the lookup's."),
    columns: stringList.optional().describe("The lookup's columns to add. By default, all but the key."),
    prefix: z.string().default('').describe('Goes before the name of each added column.'),
    schema: z
      .record(z.string(), columnType)
      .default({})
      .describe("Types for a file's columns. The others are inferred."),
    refresh_every: duration.prefault('5m').describe('How often to look for a new version.'),
  })
  .refine(({ file, table }) => (file === undefined) !== (table === undefined), {
    message: 'needs either file or table',
    params: { fix: 'give one of the two' },
  });

export type LookupOptions = z.output<typeof options>;

export const lookupProcessor = defineProcessor({
  type: 'lookup',
  description: 'Adds columns from a small file or table, matched by key. A row with no match gets nulls.',
  options,
  open: async (given, context) => new Lookup(given, context, await loadLookup(given, context)),
});

class Lookup implements Processor {
  private readonly options: LookupOptions;
  private readonly context: Context;
  private rows: LookupRows;
  private index: KeyIndex | undefined;
  private nextRefreshMs: number;

  constructor(given: LookupOptions, context: Context, rows: LookupRows) {
    this.options = given;
    this.context = context;
    this.rows = rows;
    this.nextRefreshMs = context.runtime.now() + given.refresh_every;
  }

  async prepare(): Promise<void> {
    const { runtime, emit } = this.context;
    if (runtime.now() < this.nextRefreshMs) return;
    this.nextRefreshMs = runtime.now() + this.options.refresh_every;
    try {
      const rows = await loadLookup(this.options, this.context, this.rows);
      if (rows !== this.rows) [this.rows, this.index] = [rows, this.index?.over(rows)];
    } catch (error) {
      emit({ type: 'noted', level: 'warn', message: `lookup keeps its last good copy: ${messageOf(error)}` });
    }
  }

  bind(input: readonly Field[]): Step {
    const { on, columns, prefix } = this.options;
    const own = this.rows.batch.fields;
    const where = `lookup in ${this.rows.name}`;
    const keys = Object.keys(on).map((name) => keysOf(input, findPath(input, name, 'lookup').path));
    const ownKeys = Object.values(on).map((name) => findPath(own, name, where).path);
    const added =
      columns?.map((name) => topLevel(own, name, where)) ??
      own.filter(({ name }) => !ownKeys.some(([key]) => key === name));
    const places = added.map((field) => own.indexOf(field));
    const fields = [
      ...input,
      ...added.map((field) => ({ ...asOptional(withoutIds(field)), name: prefix + field.name, inferred: false })),
    ];
    assertDistinct(fields, 'lookup', 'set a prefix, or choose other columns');
    const types = keys.map((key) => key.type);
    if (!this.index?.takes(types)) this.index = new KeyIndex(this.rows, ownKeys, types);
    return {
      fields,
      process: (batch, reject) => {
        const failures = rejectingFailures(batch, reject, this.context.runtime);
        const matches = this.index!.find(
          keys.map((key) => key.evaluate(batch, failures)),
          batch.length,
        );
        const found = places.map((place) => takeOrNull(this.rows.batch.columns[place], matches));
        return { ...batch, fields, columns: [...batch.columns, ...found] };
      },
    };
  }
}

function topLevel(fields: readonly Field[], name: string, where: string): Field {
  const { path, field } = findPath(fields, name, where);
  if (path.length === 1) return field;
  throw new VarveError('config', `${where}: "${name}" is nested`, { fix: `add "${path[0]}", and derive from it` });
}
