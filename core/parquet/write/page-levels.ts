import type { BytesColumn } from '../../columns/batch.ts';
import type { Leaf } from '../schema.ts';
import { LENGTH_BYTES } from './byte-values.ts';
import { bitWidthOf } from './hybrid.ts';
import type { Scratch } from './scratch.ts';
import type { LeafLevels, Levels } from './shred.ts';

export const MAX_PAGE_ROWS = 20_000;

/** One page's entries, as Parquet stores them. */
export interface PageLevels {
  repetitions: Int32Array | undefined;
  /** Undefined when nothing is null. */
  definitions: Int32Array | undefined;
  /** Where the values are in their column. */
  present: Int32Array;
  counts: PageCounts;
}

export interface PageCounts {
  rowCount: number;
  /** Values and nulls. */
  entryCount: number;
  nullCount: number;
}

/**
 * The last row boundary before a page that starts at `start` gets too large. A page holds at least one row.
 * Without `valueBytes`, each value counts at its own length.
 */
export function pageEnd(
  { column, slots, repetitions }: LeafLevels,
  start: number,
  leaf: Leaf,
  valueBytes: number | undefined,
  pageBytes: number,
): number {
  const levelBytes = (bitWidthOf(leaf.maxDefinition) + bitWidthOf(leaf.maxRepetition)) / 8;
  let end =
    valueBytes === undefined
      ? entriesThatFit(column as BytesColumn, slots, start, pageBytes, levelBytes)
      : start + Math.floor(pageBytes / (levelBytes + valueBytes));
  if (end >= slots.length) return slots.length;
  if (!repetitions) return Math.max(end, start + 1);
  end = repetitions.lastIndexOf(0, end);
  if (end === start) end = repetitions.indexOf(0, start + 1);
  return end < 0 ? slots.length : end;
}

export function splitLevels({ slots, repetitions, isDense }: Levels, leaf: Leaf, scratch: Scratch): PageLevels {
  const entryCount = slots.length;
  const counts = { rowCount: repetitions ? countRows(repetitions) : entryCount, entryCount, nullCount: 0 };
  if (isDense) return { repetitions, definitions: undefined, present: slots, counts };
  const definitions = scratch.ints('definitions', entryCount);
  const present = scratch.ints('present', entryCount);
  const valueCount = separate(slots, leaf.maxDefinition, definitions, present);
  counts.nullCount = entryCount - valueCount;
  return { repetitions, definitions, present: present.subarray(0, valueCount), counts };
}

/** Returns the number of values. Nulls fall unpredictably, so it chooses with masks and not with branches. */
function separate(slots: Int32Array, maxDefinition: number, definitions: Int32Array, present: Int32Array): number {
  let count = 0;
  for (let entry = 0; entry < slots.length; entry++) {
    const slot = slots[entry];
    const endedMask = slot >> 31;
    definitions[entry] = (~slot & endedMask) | (maxDefinition & ~endedMask);
    present[count] = slot;
    count += endedMask + 1;
  }
  return count;
}

function entriesThatFit(
  { codes, entries }: BytesColumn,
  slots: Int32Array,
  start: number,
  maxBytes: number,
  levelBytes: number,
): number {
  const { offsets } = entries;
  let valueBytes = 0;
  for (let entry = start; entry < slots.length; entry++) {
    const slot = slots[entry];
    if (slot >= 0) valueBytes += LENGTH_BYTES + offsets[codes[slot] + 1] - offsets[codes[slot]];
    if (valueBytes + (entry + 1 - start) * levelBytes > maxBytes) return entry;
  }
  return slots.length;
}

function countRows(repetitions: Int32Array): number {
  let count = 0;
  for (let entry = 0; entry < repetitions.length; entry++) count += (repetitions[entry] - 1) >>> 31;
  return count;
}
