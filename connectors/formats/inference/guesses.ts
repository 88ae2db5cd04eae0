import type { NumberScanner } from '../../../core/columns/parse/number.ts';
import { TimeScanner } from '../../../core/columns/parse/time.ts';
import type { DataType } from '../../../core/columns/types.ts';

/** The type for the numbers seen in one field. */
export class NumberGuess {
  count = 0;
  private hasFraction = false;
  private hasHugeInteger = false;
  private overflowsLong = false;

  /** Takes the number that the scanner has just read. */
  add(number: NumberScanner, source: DataView): void {
    this.count++;
    this.hasFraction ||= !number.isInteger;
    if (!number.isHugeInteger()) return;
    this.hasHugeInteger = true;
    number.scale(source, 0);
    this.overflowsLong ||= !number.fitsInt64();
  }

  get type(): DataType {
    if (this.hasFraction) return { kind: 'double' };
    return this.overflowsLong ? { kind: 'decimal', precision: 38, scale: 0 } : { kind: 'long' };
  }

  get holdsAll(): boolean {
    return !(this.hasFraction && this.hasHugeInteger);
  }
}

/** The type for the texts seen in one field: a date or a timestamp only if every one of them is. */
export class TextGuess {
  count = 0;
  private dateCount = 0;
  private timestampCount = 0;
  private time: TimeScanner | undefined;

  add(source: DataView, start: number, end: number): void {
    const isOpen = this.count === this.dateCount + this.timestampCount;
    this.count++;
    if (!isOpen || !(this.time ??= new TimeScanner()).scanTimestamp(source, start, end)) return;
    if (this.time.hasTime) this.timestampCount++;
    else this.dateCount++;
  }

  get type(): DataType {
    if (this.count === this.dateCount) return { kind: 'date' };
    return this.count === this.timestampCount ? { kind: 'timestamp' } : { kind: 'string' };
  }
}
