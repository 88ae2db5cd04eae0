import type { ColumnBuilder, NumberBuilder } from '../../../core/columns/builders.ts';
import type { ByteSink } from '../../../core/columns/byte-sink.ts';
import type { Cursor } from './cursor.ts';
import type { Member } from './shape.ts';
import type { WriterField } from './writer-field.ts';

export const NONE = -1;
/** The `wire` of a type that contains itself. Its builder holds indexes into its `nest`. */
export const RECURSIVE = -2;

/** One field of a writer's schema with the builder that takes its values. All have one layout, to keep readers fast. */
export interface Target {
  wire: number;
  number: number;
  plainTag: number;
  nullBranch: number;
  size: number;
  builder: ColumnBuilder;
  children: readonly Target[];
  indexByNumber: ReadonlyMap<number, number>;
  required: readonly Target[];
  /** The other members of its group. */
  rivals: readonly Target[];
  nest: Nest | undefined;
  path: string;
  member: Member;
  field: WriterField;
}

/** Reads one value into a slot that has been reserved. */
export type ReadValue = (cursor: Cursor, target: Target, slot: number) => void;

/** Holds a batch's values of one recursive type at one depth, in columns of their own, and gives them as JSON. */
export interface Nest {
  /** Reads a value and returns its index, which means nothing after a fault. */
  add(cursor: Cursor, read: ReadValue): number;
  writeJson(sink: ByteSink, index: number): void;
}

/** Sees only one kind of array, unlike `NumberBuilder.set`. */
export function setInt(builder: NumberBuilder<'int32'>, slot: number, value: number): void {
  builder.values[slot] = value;
  builder.validity[slot] = 1;
}

export function setBoolean(builder: NumberBuilder<'boolean'>, slot: number, value: boolean): void {
  builder.values[slot] = value ? 1 : 0;
  builder.validity[slot] = 1;
}
