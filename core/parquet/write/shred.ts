import type { Column, ListColumn, StructColumn } from '../../columns/batch.ts';
import { elementTypeOf, type Field } from '../../columns/types.ts';
import { VarveError } from '../../errors.ts';
import type { Scratch } from './scratch.ts';

/** What some rows hold at one place in the schema, with an entry for each value, null or empty list. */
export interface Levels {
  /** A position in the column, or, where the entry ended above it, `~definitionLevel`. */
  slots: Int32Array;
  /** Undefined outside lists. */
  repetitions: Int32Array | undefined;
  /** No entry has ended. */
  isDense: boolean;
}

export interface LeafLevels extends Levels {
  column: Column;
}

interface Depth {
  definition: number;
  repetition: number;
  path: readonly string[];
}

/**
 * Turns the given rows into Parquet's levels, leaf by leaf. It works a whole level of nesting at a time, and siblings
 * share the work done for their parent. Each result lives in scratch until the next is asked for.
 */
export function shred(
  fields: readonly Field[],
  columns: readonly Column[],
  rows: Int32Array,
  scratch: Scratch,
): Generator<LeafLevels> {
  const root: Field = { name: '', type: { kind: 'struct', fields }, required: true };
  const levels = { slots: rows, repetitions: undefined, isDense: true };
  const column: Column = { layout: 'struct', validity: undefined, children: columns };
  return shredField(root, column, levels, { definition: 0, repetition: 0, path: [] }, scratch);
}

function* shredField(
  field: Field,
  column: Column,
  outer: Levels,
  parent: Depth,
  scratch: Scratch,
): Generator<LeafLevels> {
  const { type, name, required } = field;
  const depth = { ...parent, definition: parent.definition + (required ? 0 : 1), path: [...parent.path, name] };
  const level = depth.path.length;
  let levels = outer;
  if (column.validity) {
    const slots = scratch.ints(`valid slots ${level}`, outer.slots.length);
    const hasNulls = endNulls(outer.slots, column.validity, ~parent.definition, slots);
    if (hasNulls && required) throw nullInRequired(depth.path);
    if (hasNulls) levels = { slots, repetitions: outer.repetitions, isDense: false };
  }
  if (type.kind === 'struct') {
    const { children } = column as StructColumn;
    for (const [index, child] of type.fields.entries())
      yield* shredField(child, children[index], levels, depth, scratch);
  } else if (type.kind === 'list' || type.kind === 'map') {
    const { offsets, elements } = column as ListColumn;
    const element = type.kind === 'list' ? type.element : { name: '', type: elementTypeOf(type), required: true };
    const inner = { ...depth, definition: depth.definition + 1, repetition: depth.repetition + 1 };
    const expanded = expandLists(levels, offsets, ~depth.definition, inner.repetition, scratch);
    yield* shredField(element, elements, expanded, inner, scratch);
  } else {
    yield { ...levels, column };
  }
}

/** Returns whether any entry ended here. */
function endNulls(slots: Int32Array, validity: Uint8Array, ended: number, result: Int32Array): boolean {
  let allValid = 1;
  for (let entry = 0; entry < slots.length; entry++) {
    const slot = slots[entry];
    const isValid = slot < 0 ? 1 : validity[slot];
    // Nulls fall unpredictably, so this chooses with a mask and not with a branch.
    result[entry] = ended ^ ((ended ^ slot) & -isValid);
    allValid &= isValid;
  }
  return allValid === 0;
}

function expandLists(outer: Levels, offsets: Int32Array, empty: number, repetition: number, scratch: Scratch): Levels {
  const { slots: lists, repetitions: outerRepetitions } = outer;
  let count = 0;
  for (let entry = 0; entry < lists.length; entry++) {
    const list = lists[entry];
    count += list < 0 ? 1 : Math.max(offsets[list + 1] - offsets[list], 1);
  }
  const slots = scratch.ints(`element slots ${repetition}`, count);
  const repetitions = scratch.ints(`repetitions ${repetition}`, count).fill(repetition);
  let { isDense } = outer;
  for (let entry = 0, at = 0; entry < lists.length; entry++) {
    const list = lists[entry];
    repetitions[at] = outerRepetitions ? outerRepetitions[entry] : 0;
    if (list >= 0 && offsets[list] < offsets[list + 1]) {
      for (let element = offsets[list], end = offsets[list + 1]; element < end; element++) slots[at++] = element;
    } else {
      slots[at++] = list < 0 ? list : empty;
      isDense = false;
    }
  }
  return { slots, repetitions, isDense };
}

function nullInRequired(path: readonly string[]): VarveError {
  return new VarveError(
    'badRecord',
    `column ${path.filter(Boolean).join('.')} is required, but a row has no value for it`,
    {
      fix: 'make the column optional, or filter such rows out',
    },
  );
}
