import type { ColumnBatch, StructColumn } from '../../../core/columns/batch.ts';
import { builderFor } from '../../../core/columns/builders.ts';
import { concatBatches } from '../../../core/columns/concat.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { batchOf, setValue } from '../../../core/columns/values.ts';
import type { BadRecord, Decoded, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { mergeGuesses } from '../../../core/pipeline/learn.ts';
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
    this.restIndex = fields.findIndex((field) => field.name === REST_FIELD.name);
    this.ordinaryFields = fields.filter((_, index) => index !== this.restIndex);
  }

  /** `unread` are the records that are in no group because they are bad. */
  assemble(groups: readonly Group[], unread: readonly BadRecord[], recordCount: number): Decoded {
    const bad = [...unread];
    let needsRest = false;
    const batches = groups.map(({ written, origins }) => {
      const { column, faults, rest } = fitStruct(written, this.ordinaryFields, '', this.policy);
      for (const [slot, fault] of faults) {
        bad.push({ record: origins[slot], ...fault });
        rest.delete(slot);
      }
      needsRest ||= rest.size > 0 && this.restIndex < 0;
      return { ...this.withRest(column as StructColumn, rest, written.length), origins };
    });
    const isInOrder = batches.length === 1 && bad.length === unread.length;
    const found = groups.map(({ written }) => this.discoveredIn(written.field)).reduce(mergeGuesses, []);
    return {
      batch: isInOrder ? batches[0] : this.interleave(batches, bad, recordCount),
      bad: bad.sort((first, second) => first.record - second.record),
      // What was set aside may yet get a column, so `_rest` is the last thing to ask for.
      discovered: needsRest && found.length === 0 ? [REST_FIELD] : found,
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

  private interleave(
    batches: readonly Required<ColumnBatch>[],
    bad: readonly BadRecord[],
    recordCount: number,
  ): ColumnBatch {
    if (batches.length === 0) return { ...batchOf(this.fields, []), origins: new Int32Array(0) };
    const rowOfRecord = new Int32Array(recordCount).fill(NO_ROW);
    const origins = new Int32Array(recordCount);
    let row = 0;
    for (const batch of batches) {
      origins.set(batch.origins, row);
      for (const record of batch.origins) rowOfRecord[record] = row++;
    }
    for (const { record } of bad) rowOfRecord[record] = NO_ROW;
    return takeBatch(
      { ...concatBatches(batches), origins },
      rowOfRecord.filter((taken) => taken !== NO_ROW),
    );
  }
}

/** The columns that a writer's schema asks for. A field of its own named `_rest` is kept inside that column. */
export function offeredFields(root: WriterField): Field[] {
  return naturalFields(root).filter((field) => field.name !== REST_FIELD.name);
}
