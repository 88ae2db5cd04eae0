import { isNullAt, wordsOf, type BytesColumn, type Column, type NumberColumn } from '../../../core/columns/batch.ts';
import { builderFor } from '../../../core/columns/builders.ts';
import type { DataType } from '../../../core/columns/types.ts';
import { columnOf, setValue, valueAt, type Scalar, type Value } from '../../../core/columns/values.ts';
import type { Values } from './shape.ts';

/** Converts value by value, for types too rare to earn a loop of their own. Undefined becomes null. */
export function mapValues<From>(
  from: Values,
  to: DataType,
  convert: (value: From, slot: number) => Value | undefined,
): Column {
  const builder = builderFor(to);
  builder.reserve(from.length);
  for (let slot = 0; slot < from.length; slot++) {
    if (isNullAt(from.column, slot)) continue;
    setValue(builder, to, slot, convert(valueAt(from.column, from.type, slot) as From, slot));
  }
  return builder.finish(from.length);
}

/** The slots that hold a value which `kept` lacks. */
export function lostSlots({ column: { validity }, length }: Values, kept?: Column): number[] {
  const slots: number[] = [];
  if (kept && (kept.validity === undefined || kept.validity === validity)) return slots;
  for (let slot = 0; slot < length; slot++)
    if (validity?.[slot] !== 0 && kept?.validity?.[slot] !== 1) slots.push(slot);
  return slots;
}

/** Fills the nulls that lie under a parent with a value. It writes into the column, so nothing may share that yet. */
export function withDefault({ type, column, length }: Values, value: Scalar, parent: Uint8Array | undefined): Column {
  const validity = column.validity as Uint8Array;
  const filler = columnOf(type, [value]);
  if (column.layout === 'bytes') {
    const { offsets, bytes } = column.entries;
    const added = (filler as BytesColumn).entries.bytes;
    const entries = { offsets: new Int32Array(offsets.length + 1), bytes: new Uint8Array(bytes.length + added.length) };
    entries.offsets.set(offsets);
    entries.offsets[offsets.length] = entries.bytes.length;
    entries.bytes.set(bytes);
    entries.bytes.set(added, bytes.length);
    fillWords(column.codes, Int32Array.of(offsets.length - 1), validity);
    return { ...column, entries, validity: parent };
  }
  if (column.layout === 'boolean') {
    for (let slot = 0; slot < length; slot++) if (validity[slot] === 0) column.values[slot] = Number(value);
  } else {
    const words = (numbers: Column): Int32Array => wordsOf((numbers as NumberColumn<'int32'>).values);
    fillWords(words(column), words(filler), validity);
  }
  return { ...column, validity: parent };
}

function fillWords(words: Int32Array, value: Int32Array, validity: Uint8Array): void {
  const width = value.length;
  for (let slot = 0; slot < validity.length; slot++) {
    if (validity[slot] === 1) continue;
    for (let word = 0; word < width; word++) words[slot * width + word] = value[word];
  }
}
