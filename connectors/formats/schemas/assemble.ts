import type { ColumnBatch, StructColumn } from '../../../core/columns/batch.ts';
import { builderFor } from '../../../core/columns/builders.ts';
import { concatBatches } from '../../../core/columns/concat.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { batchOf, setValue } from '../../../core/columns/values.ts';
import type { BadRecord, Decoded, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { mergeGuesses } from '../../../core/pipeline/learn.ts';
import { restIndexOf } from '../inference/rest-column.ts';
import { discover } from './discover.ts';
import { fitStruct } from './fit.ts';
import { naturalFields, type WriterField, type Written } from './writer-field.ts';

/** A batch's records of one writer schema. */
export interface Group {
  /** A struct with no nulls. */
  written: Written;
  origins: Int32Array;
}

const NO_ROW = -1;

/** Makes one batch, in the pipeline's fields and in record order, of records that were read by their own schemas. */
export class Assembler {
  private readonly fields: readonly Field[];
  private readonly policy: NewFieldPolicy;
  private readonly restIndex: number;
  private readonly ordinaryFields: readonly Field[];
  private readonly discoveries = new WeakMap<WriterField, readonly Field[]>();

  constructor(fields: readonly Field[], policy: NewFieldPolicy) {
    this.fields = fields;
    this.policy = policy;
    this.restIndex = policy === 'add' ? restIndexOf(fields) : -1;
    this.ordinaryFields = fields.filter((_, index) => index !== this.restIndex);
  }

  /** The result still has rows for its bad records, which `join` drops. */
  fit({ written, origins }: Group): Decoded {
    const { column, faults, rest } = fitStruct(written, this.ordinaryFields, '', this.policy);
    for (const slot of faults.keys()) rest.delete(slot);
    const found = this.discoveredIn(written.field);
    // What was set aside may yet get a column, so `_rest` is the last thing to ask for.
    const needsRest = rest.size > 0 && this.restIndex < 0 && found.length === 0;
    return {
      batch: { ...this.withRest(column as StructColumn, rest, written.length), origins },
      bad: Array.from(faults, ([slot, fault]) => ({ record: origins[slot], ...fault })),
      discovered: needsRest ? [REST_FIELD] : found,
    };
  }

  /** `unread` are the records that are in no part because they are bad. */
  join(parts: readonly Decoded[], unread: readonly BadRecord[], recordCount: number): Decoded {
    const bad = [...unread, ...parts.flatMap((part) => part.bad)];
    const batches = parts.map((part) => part.batch);
    const isDone = parts.length === 1 && parts[0].bad.length === 0;
    return {
      batch: isDone ? batches[0] : this.interleave(batches, bad, recordCount),
      bad: bad.sort((first, second) => first.record - second.record),
      discovered: parts.map((part) => part.discovered).reduce(mergeGuesses, []),
    };
  }

  private discoveredIn(root: WriterField): readonly Field[] {
    let found = this.discoveries.get(root);
    if (found === undefined) {
      found = discover(offeredFields(root), this.ordinaryFields, this.policy);
      this.discoveries.set(root, found);
    }
    return found;
  }

  private withRest({ children }: StructColumn, rest: ReadonlyMap<number, string>, length: number): ColumnBatch {
    if (this.restIndex < 0) return { fields: this.fields, columns: children, length };
    const builder = builderFor(REST_FIELD.type);
    builder.reserve(length);
    for (const slot of Int32Array.from(rest.keys()).sort()) setValue(builder, REST_FIELD.type, slot, rest.get(slot));
    return { fields: this.fields, columns: children.toSpliced(this.restIndex, 0, builder.finish(length)), length };
  }

  private interleave(batches: readonly ColumnBatch[], bad: readonly BadRecord[], recordCount: number): ColumnBatch {
    if (batches.length === 0) return { ...batchOf(this.fields, []), origins: new Int32Array(0) };
    const rowOfRecord = new Int32Array(recordCount).fill(NO_ROW);
    const origins = new Int32Array(recordCount);
    let row = 0;
    for (const batch of batches) {
      for (const record of batch.origins as Int32Array) {
        origins[row] = record;
        rowOfRecord[record] = row++;
      }
    }
    for (const { record } of bad) rowOfRecord[record] = NO_ROW;
    const rows = rowOfRecord.filter((taken) => taken !== NO_ROW);
    return takeBatch({ ...concatBatches(batches), origins }, rows);
  }
}

/** The columns that a writer's schema asks for. A field of its own named `_rest` is kept inside that column. */
export function offeredFields(root: WriterField): Field[] {
  return naturalFields(root).filter((field) => field.name.toLowerCase() !== REST_FIELD.name);
}
