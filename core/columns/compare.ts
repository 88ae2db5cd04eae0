import { viewOf, wordsOf, type BytesColumn, type Column, type NumberColumn } from './batch.ts';
import type { DataType } from './types.ts';

/** One key of a sort: a primitive column, and which way it goes. */
export interface SortColumn {
  column: Column;
  type: DataType;
  descending: boolean;
  nullsFirst: boolean;
}

/** Negative when the left row comes first, and 0 when the keys are equal. */
export type RowComparator = (leftRow: number, rightRow: number) => number;

const WORD_BYTES = 4;

/** Compares rows of two batches, or of one, by the same keys. */
export function rowComparator(left: readonly SortColumn[], right: readonly SortColumn[]): RowComparator {
  const comparators = left.map((key, index) => keyComparator(key, right[index].column));
  if (comparators.length === 1) return comparators[0];
  return (leftRow, rightRow) => {
    for (let index = 0; index < comparators.length; index++) {
      const order = comparators[index](leftRow, rightRow);
      if (order !== 0) return order;
    }
    return 0;
  };
}

/** -0 is below 0, and NaN above everything else. */
export function compareFloats(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  if (a === b) return a === 0 ? Number(Object.is(b, -0)) - Number(Object.is(a, -0)) : 0;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** Unsigned, which for UTF-8 is the order of code points. */
export function compareBytes(
  a: DataView,
  aStart: number,
  aEnd: number,
  b: DataView,
  bStart: number,
  bEnd: number,
): number {
  const shared = Math.min(aEnd - aStart, bEnd - bStart);
  let at = 0;
  for (; at + WORD_BYTES <= shared; at += WORD_BYTES) {
    const aWord = a.getUint32(aStart + at);
    const bWord = b.getUint32(bStart + at);
    if (aWord !== bWord) return aWord < bWord ? -1 : 1;
  }
  for (; at < shared; at++) {
    const order = a.getUint8(aStart + at) - b.getUint8(bStart + at);
    if (order !== 0) return order;
  }
  return aEnd - aStart - (bEnd - bStart);
}

function keyComparator({ column: left, type, descending, nullsFirst }: SortColumn, right: Column): RowComparator {
  const ascending = valueComparator(left, right, type);
  const compare: RowComparator = descending ? (leftRow, rightRow) => 0 - ascending(leftRow, rightRow) : ascending;
  const [leftValidity, rightValidity] = [left.validity, right.validity];
  if (!leftValidity && !rightValidity) return compare;
  return (leftRow, rightRow) => {
    const hasLeft = leftValidity ? leftValidity[leftRow] : 1;
    const hasRight = rightValidity ? rightValidity[rightRow] : 1;
    if (hasLeft & hasRight) return compare(leftRow, rightRow);
    return nullsFirst ? hasLeft - hasRight : hasRight - hasLeft;
  };
}

function valueComparator(left: Column, right: Column, type: DataType): RowComparator {
  if (left.layout === 'bytes') return entryComparator(left, right as BytesColumn, type.kind === 'decimal');
  if (left.layout === 'int64') {
    const [a, b] = [wordsOf(left.values), wordsOf((right as typeof left).values)];
    return (leftRow, rightRow) => {
      const aHigh = a[leftRow * 2 + 1];
      const bHigh = b[rightRow * 2 + 1];
      if (aHigh !== bHigh) return aHigh < bHigh ? -1 : 1;
      const aLow = a[leftRow * 2] >>> 0;
      const bLow = b[rightRow * 2] >>> 0;
      return aLow < bLow ? -1 : Number(aLow > bLow);
    };
  }
  const [a, b] = [left, right].map((column) => (column as NumberColumn<'float64'>).values);
  return (leftRow, rightRow) => compareFloats(a[leftRow], b[rightRow]);
}

function entryComparator(left: BytesColumn, right: BytesColumn, isSigned: boolean): RowComparator {
  const [a, b] = [viewOf(left.entries.bytes), viewOf(right.entries.bytes)];
  const [aOffsets, bOffsets] = [left.entries.offsets, right.entries.offsets];
  return (leftRow, rightRow) => {
    const aCode = left.codes[leftRow];
    const bCode = right.codes[rightRow];
    if (aCode === bCode && left.entries === right.entries) return 0;
    const signOrder = isSigned ? a.getInt8(aOffsets[aCode]) - b.getInt8(bOffsets[bCode]) : 0;
    return signOrder || compareBytes(a, aOffsets[aCode], aOffsets[aCode + 1], b, bOffsets[bCode], bOffsets[bCode + 1]);
  };
}
