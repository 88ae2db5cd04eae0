import { grown } from '../../columns/grow.ts';
import { formatCount } from '../../units.ts';
import type { LeafRows } from './assemble.ts';
import { unreadable } from './damage.ts';
import { allBelow } from './hybrid.ts';
import type { LevelDecoder } from './pages.ts';
import type { Leaf } from './schema.ts';

/** A few bytes of runs can claim any number of list elements. */
const MAX_BATCH_ENTRIES = 2 ** 25;
const LOOKAHEAD_ENTRIES = 4096;

/** Adds a page's levels to the rows of a batch. Its arrays are used again for the next batch. */
export class LevelReader {
  /** How many more rows the batch wants to start. */
  rowsLeft = 0;
  private readonly leaf: Leaf;
  private readonly lookahead: Int32Array;
  /** Repetition levels that are decoded but not handed out. A row ends only where the next one starts. */
  private ahead: Int32Array = new Int32Array(0);
  private definitions: Int32Array = new Int32Array(0);
  private repetitions: Int32Array = new Int32Array(0);

  constructor(leaf: Leaf) {
    this.leaf = leaf;
    this.lookahead = new Int32Array(leaf.maxRepetition > 0 ? LOOKAHEAD_ENTRIES : 0);
  }

  /** Takes entries up to the start of the first row that is not wanted, or the page's end, and returns how many. */
  readRepetitions(decoder: LevelDecoder | undefined, rows: LeafRows, leftInPage: number): number {
    if (!decoder) {
      const count = Math.min(this.rowsLeft, leftInPage);
      this.rowsLeft -= count;
      return count;
    }
    let count = 0;
    do {
      if (this.ahead.length === 0) this.lookAhead(decoder, leftInPage - count);
      count += this.keepAhead(rows.entryCount + count);
      rows.repetitions = this.repetitions;
    } while (count < leftInPage && this.ahead.length === 0);
    return count;
  }

  /** Like `readRepetitions`, but keeps none. */
  passRepetitions(decoder: LevelDecoder, leftInPage: number): number {
    let count = 0;
    do {
      if (this.ahead.length === 0) this.lookAhead(decoder, leftInPage - count);
      count += this.takeAhead().length;
    } while (count < leftInPage && this.ahead.length === 0);
    return count;
  }

  /** Returns how many of the entries are values. Levels are written out only once one of them is not. */
  readDefinitions(decoder: LevelDecoder | undefined, rows: LeafRows, count: number): number {
    const most = this.leaf.maxDefinition;
    if (!decoder || (!rows.definitions && decoder.passRepeats(most, count))) return count;
    const start = rows.entryCount;
    const end = start + count;
    if (end > this.definitions.length) this.definitions = grown(this.definitions, end);
    if (!rows.definitions) this.definitions.fill(most, 0, start);
    rows.definitions = this.definitions;
    const levels = this.definitions.subarray(start, end);
    readLevels(decoder, levels, most);
    return countOf(levels, most);
  }

  private lookAhead(decoder: LevelDecoder, available: number): void {
    this.ahead = this.lookahead.subarray(0, available);
    readLevels(decoder, this.ahead, this.leaf.maxRepetition);
  }

  private keepAhead(at: number): number {
    if (at === 0 && this.ahead[0] !== 0) throw unreadable('its first value continues a list');
    const taken = this.takeAhead();
    const end = at + taken.length;
    if (end > MAX_BATCH_ENTRIES) {
      throw unreadable(`a few of its rows hold more than ${formatCount(MAX_BATCH_ENTRIES, 'element')}`);
    }
    if (end > this.repetitions.length) this.repetitions = grown(this.repetitions, end);
    this.repetitions.set(taken, at);
    return taken.length;
  }

  /** The levels up to the first row that is not wanted. */
  private takeAhead(): Int32Array {
    const { ahead } = this;
    const rowCount = countOf(ahead, 0);
    const count = rowCount <= this.rowsLeft ? ahead.length : startOfRow(ahead, this.rowsLeft);
    this.rowsLeft = Math.max(this.rowsLeft - rowCount, 0);
    this.ahead = ahead.subarray(count);
    return ahead.subarray(0, count);
  }
}

function readLevels(decoder: LevelDecoder, levels: Int32Array, most: number): void {
  decoder.read(levels, 0, levels.length);
  const fillsItsBits = (most & (most + 1)) === 0;
  if (!fillsItsBits && !allBelow(levels, most + 1))
    throw unreadable('a page has a level that its schema does not allow');
}

// Levels fall unpredictably, so these count with arithmetic and not with branches.

/** No level may be negative. */
function countOf(levels: Int32Array, level: number): number {
  let count = 0;
  for (let entry = 0; entry < levels.length; entry++) count += ((levels[entry] ^ level) - 1) >>> 31;
  return count;
}

/** Where the row after the first `rowCount` starts. It must be there. */
function startOfRow(repetitions: Int32Array, rowCount: number): number {
  let entry = -1;
  for (let starts = 0; starts <= rowCount; starts += (repetitions[entry] - 1) >>> 31) entry++;
  return entry;
}
