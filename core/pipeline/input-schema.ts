import { REST_FIELD, type Field } from '../columns/types.ts';
import { kindOf } from '../errors.ts';
import { asInput, asOptional, extendFields, withRestIfNeeded } from './learn.ts';
import type { Pipeline } from './pipeline.ts';
import type { Sink, StoredColumns } from './sink.ts';
import type { Stages } from './stages.ts';

/** Works out the input's fields from the pipeline file, the format, the sink and the records, in that order of rank. */
export class InputSchema {
  private readonly pipeline: Pipeline;
  private readonly stages: Stages;

  constructor(pipeline: Pipeline, stages: Stages) {
    this.pipeline = pipeline;
    this.stages = stages;
  }

  /** Has the sink store the fields with those `discovered`. Where replicas guess differently, the first one wins. */
  async agree(sink: Sink, discovered: readonly Field[] = []): Promise<readonly Field[]> {
    let agreed: readonly Field[] = [];
    await sink.prepare((stored) => {
      agreed = this.withDiscovered(stored, discovered);
      return { learned: agreed, columns: this.stages.columnsFor(agreed) };
    });
    return agreed;
  }

  /** The fields that need no look at a record. */
  known(stored: StoredColumns, found: readonly Field[] = []): readonly Field[] {
    const { declared, records, processors } = this.pipeline;
    const formatFields = this.stages.format.fields ?? [];
    // Leaving a field out of a closed schema is how a user stops storing it.
    if (records.newFields !== 'add' && declared.length > 0) return declared;
    // Only without processors is a column known to be the input field of that name.
    const columns = processors.length === 0 ? asInput(stored.columns, [...found, ...formatFields, REST_FIELD]) : [];
    const reserved = [...this.stages.sourceFields.map((field) => field.name), ...this.retired(stored)];
    const kept = [stored.learned, columns].reduce((all, more) => extendFields(all, more, { reserved }), declared);
    return this.stages.extend(kept, formatFields.map(asOptional), this.retired(stored));
  }

  /** Whether fields found in records are taken. Even a closed schema is inferred once, if nothing else gives it. */
  isOpen(known: readonly Field[]): boolean {
    return this.pipeline.records.newFields === 'add' || known.length === 0;
  }

  /** Whether the processors and the sink find every column that they name. */
  suffices(input: readonly Field[]): boolean {
    const { definition, options } = this.pipeline.sink;
    const columns = input.length > 0 ? this.tryColumns(input) : undefined;
    return columns !== undefined && !definition.check?.(options, columns).length;
  }

  /** A new field that a processor cannot take, such as one named as its output is, must not stop the pipeline. */
  withDiscovered(stored: StoredColumns, discovered: readonly Field[]): readonly Field[] {
    const known = this.known(stored, discovered);
    const found = discovered.map(asOptional);
    const all = this.stages.extend(known, found, this.retired(stored));
    if (all === known || this.tryColumns(all) || !this.tryColumns(known)) return all;
    const taken = found.reduce((fields, field) => {
      const extended = this.stages.extend(fields, [field]);
      return this.tryColumns(extended) ? extended : fields;
    }, known);
    return withRestIfNeeded(taken, found);
  }

  private retired({ retired = [] }: StoredColumns): readonly string[] {
    return this.pipeline.processors.length === 0 ? retired : [];
  }

  private tryColumns(input: readonly Field[]): readonly Field[] | undefined {
    try {
      return this.stages.columnsFor(input);
    } catch (error) {
      if (kindOf(error) === 'config') return undefined;
      throw error;
    }
  }
}
