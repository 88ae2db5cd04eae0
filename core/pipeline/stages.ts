import type { ColumnBatch } from '../columns/batch.ts';
import { concatBatches } from '../columns/concat.ts';
import { takeBatch } from '../columns/take.ts';
import type { Field } from '../columns/types.ts';
import { nullColumn } from '../columns/values.ts';
import { VarveError } from '../errors.ts';
import type { Context } from './component.ts';
import type { BadRecord, Decoded, Decoder, Format, NewFieldPolicy } from './format.ts';
import { countLeaves, extendFields, withRestIfNeeded } from './learn.ts';
import type { Pipeline } from './pipeline.ts';
import type { Processor, Step } from './processor.ts';
import { takeSourceColumns } from './slice-raw.ts';
import type { RawBatch } from './source.ts';

/** A pipeline's format and processors: all that lies between a source's bytes and a sink's rows. */
export class Stages {
  readonly format: Format;
  readonly sourceFields: readonly Field[];
  private readonly pipeline: Pipeline;
  private readonly processors: readonly Processor[];

  static async open(pipeline: Pipeline, context: Context): Promise<Stages> {
    const format = await pipeline.format.definition.open(pipeline.format.options, context);
    const opening = pipeline.processors.map(({ definition, options }) => definition.open(options, context));
    return new Stages(pipeline, format, await Promise.all(opening));
  }

  private constructor(pipeline: Pipeline, format: Format, processors: readonly Processor[]) {
    this.pipeline = pipeline;
    this.format = format;
    this.processors = processors;
    this.sourceFields = pipeline.source?.definition.fields?.(pipeline.source.options) ?? [];
  }

  async prepare(raw: RawBatch): Promise<void> {
    await this.format.prepare?.(raw);
    for (const processor of this.processors) await processor.prepare?.();
  }

  /** The input fields with as much of `found` as the pipeline's limits allow. */
  extend(input: readonly Field[], found: readonly Field[], barred: readonly string[] = []): readonly Field[] {
    const reserved = [...this.sourceFields.map((field) => field.name), ...barred];
    const { maxColumns } = this.pipeline.records;
    return withRestIfNeeded(extendFields(input, found, { maxColumns, reserved }), found);
  }

  /** The columns that the sink gets for these input fields. Throws `config` if a processor does not fit them. */
  columnsFor(input: readonly Field[]): readonly Field[] {
    return this.bindSteps(input).columns;
  }

  bind(input: readonly Field[], newFields: NewFieldPolicy = this.pipeline.records.newFields): BoundStages {
    const { joined, steps, columns } = this.bindSteps(input);
    const keepsTombstones = this.pipeline.records.tombstones === 'keep';
    return new BoundStages({ input, joined, steps, columns, keepsTombstones }, this.format.decoder(input, newFields));
  }

  private bindSteps(input: readonly Field[]): Pick<Binding, 'joined' | 'steps' | 'columns'> {
    const clash = this.sourceFields.find(({ name }) => input.some((field) => field.name === name));
    if (clash) {
      throw new VarveError('config', `the source adds a column "${clash.name}", and the schema has one too`, {
        fix: 'give one of them another name',
      });
    }
    const joined = this.sourceFields.length > 0 ? [...input, ...this.sourceFields] : input;
    const steps: Step[] = [];
    for (const processor of this.processors) steps.push(processor.bind(steps.at(-1)?.fields ?? joined));
    return { joined, steps, columns: steps.at(-1)?.fields ?? joined };
  }
}

interface Binding {
  input: readonly Field[];
  /** The input's fields and then the source's. */
  joined: readonly Field[];
  steps: readonly Step[];
  columns: readonly Field[];
  keepsTombstones: boolean;
}

/** What became of each record of a raw batch. */
export interface Processed {
  batch: ColumnBatch;
  /** In record order, one for each record at most. */
  bad: readonly BadRecord[];
  tombstoneCount: number;
  filteredCount: number;
}

/** The stages for one version of the input's fields. */
export class BoundStages {
  readonly input: readonly Field[];
  readonly decoder: Decoder;
  /** The most leaf columns that a row has anywhere on its way. */
  readonly widestLeafCount: number;
  private readonly binding: Binding;

  constructor(binding: Binding, decoder: Decoder) {
    this.binding = binding;
    this.input = binding.input;
    this.decoder = decoder;
    this.widestLeafCount = Math.max(...[binding.joined, ...binding.steps.map((step) => step.fields)].map(countLeaves));
  }

  process(raw: RawBatch, decoded: Decoded): Processed {
    const bad = new Map(decoded.bad.map((record) => [record.record, record]));
    const reject = (record: BadRecord): void => void (bad.has(record.record) || bad.set(record.record, record));
    let { batch } = decoded;
    let tombstoneCount = raw.length - batch.length - bad.size;
    if (tombstoneCount > 0 && this.binding.keepsTombstones) {
      batch = this.withTombstones(batch, unusedRecords(raw, decoded), reject);
      tombstoneCount = 0;
    }
    batch = this.withSourceColumns(batch, raw, reject);
    for (const step of this.binding.steps) batch = step.process(batch, reject);
    if (bad.size > decoded.bad.length) batch = keepRecords(batch, (record) => !bad.has(record));
    return {
      batch,
      bad: [...bad.values()].sort((a, b) => a.record - b.record),
      tombstoneCount,
      filteredCount:
        this.binding.steps.length > 0 ? raw.length - tombstoneCount - bad.size - countRecords(batch, raw) : 0,
    };
  }

  private withTombstones(batch: ColumnBatch, records: Int32Array, reject: (bad: BadRecord) => void): ColumnBatch {
    const required = this.input.find((field) => field.required);
    if (required) {
      const cause = 'is "not null", but a tombstone has no fields';
      for (const record of records) reject({ record, field: required.name, cause, fix: 'set tombstones: skip' });
      return batch;
    }
    const columns = this.input.map((field) => nullColumn(field.type, records.length));
    const joined = concatBatches([batch, { fields: this.input, columns, length: records.length }]);
    const origins = Int32Array.from([...batch.origins!, ...records]);
    const inRecordOrder = Int32Array.from(origins.keys()).sort((a, b) => origins[a] - origins[b]);
    return takeBatch({ ...joined, origins }, inRecordOrder);
  }

  private withSourceColumns(batch: ColumnBatch, raw: RawBatch, reject: (bad: BadRecord) => void): ColumnBatch {
    const { joined } = this.binding;
    if (joined === this.input) return batch;
    const origins = batch.origins!;
    const own = takeSourceColumns(raw, origins, (bad) => reject({ ...bad, record: origins[bad.record] }));
    return { ...batch, fields: joined, columns: [...batch.columns, ...own] };
  }
}

/** The rows whose record passes the test. */
export function keepRecords(batch: ColumnBatch, keeps: (record: number) => boolean): ColumnBatch {
  const origins = batch.origins!;
  const rows = new Int32Array(batch.length);
  let count = 0;
  for (let row = 0; row < batch.length; row++) if (keeps(origins[row])) rows[count++] = row;
  return takeBatch(batch, rows.subarray(0, count));
}

/** The records that the format passed over: tombstones, and values that it takes for one. */
function unusedRecords(raw: RawBatch, { batch, bad }: Decoded): Int32Array {
  const used = markRecords(batch, raw);
  for (const { record } of bad) used[record] = 1;
  return Int32Array.from(used.keys()).filter((record) => used[record] === 0);
}

function countRecords(batch: ColumnBatch, raw: RawBatch): number {
  const used = markRecords(batch, raw);
  let count = 0;
  for (let record = 0; record < used.length; record++) count += used[record];
  return count;
}

function markRecords(batch: ColumnBatch, raw: RawBatch): Uint8Array {
  const origins = batch.origins!;
  const used = new Uint8Array(raw.length);
  for (let row = 0; row < batch.length; row++) used[origins[row]] = 1;
  return used;
}
