import { rowComparator, type RowComparator, type SortColumn } from './compare.ts';
import { digitsOf } from './sort-digits.ts';

export { rowComparator, type RowComparator, type SortColumn };

/** What a sorter holds for each row. */
export const SORT_BYTES_PER_ROW = 16;

const MAX_INSERTION_ROWS = 12;
const MAX_RADIX_BITS = 11;

/**
 * A stable radix sort. It orders all rows by their first 32-bit digit, then each stretch of ties by the next digit,
 * and so on through the keys. So it never looks at a digit that cannot matter.
 */
export class RowSorter {
  private rows = new Int32Array(0);
  private digits = new Int32Array(0);
  private spareRows = new Int32Array(0);
  private spareDigits = new Int32Array(0);
  private readonly counts = new Int32Array(1 << MAX_RADIX_BITS);

  get heldBytes(): number {
    return this.rows.length * SORT_BYTES_PER_ROW;
  }

  /** The result is this sorter's scratch, and holds until it sorts again. */
  sort(keys: readonly SortColumn[], length: number): Int32Array {
    this.reserve(length);
    const { rows } = this;
    for (let row = 0; row < length; row++) rows[row] = row;
    const sources = keys.flatMap(digitsOf);
    const compare = rowComparator(keys, keys);
    // Stretches still to sort, four numbers each. Long strings would overflow the call stack.
    const pending = sources.length > 0 ? [0, length, 0, 0] : [];
    while (pending.length > 0) {
      const [start, end, source, depth] = pending.splice(-4);
      const outcome = sources[source](rows, start, end, depth, this.digits);
      this.sortByDigit(start, end);
      if (outcome === 'more')
        this.queueTies(start, end, compare, (from, to) => pending.push(from, to, source, depth + 1));
      else if (source + 1 < sources.length) {
        this.queueTies(start, end, compare, (from, to) => pending.push(from, to, source + 1, 0));
      }
    }
    return rows.subarray(0, length);
  }

  private reserve(length: number): void {
    if (length <= this.rows.length) return;
    // Some room to spare, as the next sort is likely of about the same size.
    const scratch = (): Int32Array<ArrayBuffer> => new Int32Array(length + (length >> 3));
    [this.rows, this.digits, this.spareRows, this.spareDigits] = [scratch(), scratch(), scratch(), scratch()];
  }

  /** Short stretches are finished on the spot. */
  private queueTies(
    start: number,
    end: number,
    compare: RowComparator,
    queue: (from: number, to: number) => void,
  ): void {
    const { digits, rows } = this;
    for (let from = start, to = start; from < end; from = to) {
      while (to < end && digits[to] === digits[from]) to++;
      if (to - from > MAX_INSERTION_ROWS) queue(from, to);
      else if (to - from > 1) insertionSort(rows, from, to, compare);
    }
  }

  private sortByDigit(start: number, end: number): void {
    const { digits } = this;
    if (isRising(digits, start, end)) return;
    const { least, greatest, differing } = spreadOf(digits, start, end);
    // Only the bits that vary are worth a pass.
    const firstBit = 31 - Math.clz32(differing & -differing);
    const bitCount = 32 - Math.clz32(greatest - least) - firstBit;
    const passCount = Math.ceil(bitCount / Math.min(MAX_RADIX_BITS, 32 - Math.clz32(end - start)));
    const passBits = Math.ceil(bitCount / passCount);
    let [from, to] = [
      { rows: this.rows, digits },
      { rows: this.spareRows, digits: this.spareDigits },
    ];
    const counts = this.counts.subarray(0, 1 << passBits);
    for (let shift = firstBit; shift < firstBit + bitCount; shift += passBits) {
      distribute(from, to, start, end, least, shift, counts);
      [from, to] = [to, from];
    }
    if (from.digits === digits) return;
    this.rows.set(from.rows.subarray(start, end), start);
    digits.set(from.digits.subarray(start, end), start);
  }
}

interface Keyed {
  rows: Int32Array;
  digits: Int32Array;
}

function isRising(digits: Int32Array, start: number, end: number): boolean {
  for (let at = start + 1; at < end; at++) if (digits[at] < digits[at - 1]) return false;
  return true;
}

/** `differing` has every bit that is not the same in all. */
function spreadOf(
  digits: Int32Array,
  start: number,
  end: number,
): { least: number; greatest: number; differing: number } {
  const first = digits[start];
  const spread = { least: first, greatest: first, differing: 0 };
  for (let at = start + 1; at < end; at++) {
    const digit = digits[at];
    if (digit < spread.least) spread.least = digit;
    if (digit > spread.greatest) spread.greatest = digit;
    spread.differing |= digit ^ first;
  }
  return spread;
}

/** One counting pass, over as many bits as `counts` has room for. */
function distribute(
  from: Keyed,
  to: Keyed,
  start: number,
  end: number,
  least: number,
  shift: number,
  counts: Int32Array,
): void {
  countBuckets(from.digits, start, end, least, shift, counts.fill(0));
  for (let bucket = 0, next = start; bucket < counts.length; bucket++) {
    const count = counts[bucket];
    counts[bucket] = next;
    next += count;
  }
  const { rows, digits } = from;
  const { rows: toRows, digits: toDigits } = to;
  const mask = counts.length - 1;
  for (let at = start; at < end; at++) {
    const digit = digits[at];
    const place = counts[((digit - least) >>> shift) & mask]++;
    toDigits[place] = digit;
    toRows[place] = rows[at];
  }
}

function countBuckets(
  digits: Int32Array,
  start: number,
  end: number,
  least: number,
  shift: number,
  counts: Int32Array,
): void {
  const mask = counts.length - 1;
  for (let at = start; at < end; at++) counts[((digits[at] - least) >>> shift) & mask]++;
}

function insertionSort(rows: Int32Array, start: number, end: number, compare: RowComparator): void {
  for (let next = start + 1; next < end; next++) {
    const row = rows[next];
    let at = next;
    for (; at > start && compare(rows[at - 1], row) > 0; at--) rows[at] = rows[at - 1];
    rows[at] = row;
  }
}

/** The first index at which `holds` is false, where it is true up to some point and false from there on. */
export function partitionPoint(start: number, end: number, holds: (index: number) => boolean): number {
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (holds(middle)) start = middle + 1;
    else end = middle;
  }
  return start;
}

/** 0, 1, 2 and so on. */
export function rowsUpTo(length: number): Int32Array {
  const rows = new Int32Array(length);
  for (let row = 0; row < length; row++) rows[row] = row;
  return rows;
}
