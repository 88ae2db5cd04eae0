const SPACE = 0x20;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const POINT = 0x2e;
const SLASH = 0x2f;
const ZERO = 0x30;
const COLON = 0x3a;
const LOWER_T = 0x74;
const LOWER_Z = 0x7a;
const LOWER_CASE_BIT = 0x20;
/** " UTC" as one little-endian word. */
const SPACE_UTC = 0x43545520;

const FAILED = -1;
const DATE_BYTES = 10;
const MAX_OFFSET_HOURS = 18;
const MONTH_DAYS = Uint8Array.of(0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31);

/** Reads ISO 8601 dates and times, years 0001 to 9999. Each method says whether the whole text is one. */
export class TimeScanner {
  /** Since 1970. */
  days = 0;
  /** Since midnight. */
  seconds = 0;
  /** Finer digits are cut off. */
  micros = 0;
  hasTime = false;
  hasZone = false;
  /** East of UTC. */
  offsetSeconds = 0;

  /** 2026-05-04, or 2026/05/04. */
  scanDate(source: DataView, start: number, end: number): boolean {
    return end - start === DATE_BYTES && this.readDate(source, start);
  }

  /** 10:00, 10:00:00 or 10:00:00.123456. */
  scanTime(source: DataView, start: number, end: number): boolean {
    return this.readTime(source, start, end) === end;
  }

  /** A date; then perhaps "T" or a space and a time; then perhaps Z, UTC, +09, +0900 or +09:00. */
  scanTimestamp(source: DataView, start: number, end: number): boolean {
    if (end - start < DATE_BYTES || !this.readDate(source, start)) return false;
    this.seconds = this.micros = this.offsetSeconds = 0;
    this.hasZone = false;
    this.hasTime = end - start > DATE_BYTES;
    if (!this.hasTime) return true;
    const separator = source.getUint8(start + DATE_BYTES);
    if (separator !== SPACE && (separator | LOWER_CASE_BIT) !== LOWER_T) return false;
    const at = this.readTime(source, start + DATE_BYTES + 1, end);
    if (at === FAILED) return false;
    this.hasZone = at < end;
    return !this.hasZone || this.readZone(source, at, end);
  }

  private readDate(source: DataView, at: number): boolean {
    const separator = source.getUint8(at + 4);
    if ((separator !== MINUS && separator !== SLASH) || source.getUint8(at + 7) !== separator) return false;
    const century = twoDigits(source, at);
    const yearOfCentury = twoDigits(source, at + 2);
    const month = twoDigits(source, at + 5);
    const day = twoDigits(source, at + 8);
    const year = century * 100 + yearOfCentury;
    if (century < 0 || yearOfCentury < 0 || year < 1 || month < 1 || month > 12 || day < 1) return false;
    if (day > MONTH_DAYS[month] && !(month === 2 && day === 29 && isLeapYear(year))) return false;
    this.days = daysSince1970(year, month, day);
    return true;
  }

  private readTime(source: DataView, start: number, end: number): number {
    // Spreadsheets write 9:05 for 09:05.
    const colon = end - start >= 4 && source.getUint8(start + 1) === COLON ? start + 1 : start + 2;
    if (end - colon < 3 || source.getUint8(colon) !== COLON) return FAILED;
    const hour = colon === start + 1 ? source.getUint8(start) - ZERO : twoDigits(source, start);
    const minute = twoDigits(source, colon + 1);
    let at = colon + 3;
    const hasSeconds = end - at >= 3 && source.getUint8(at) === COLON;
    const second = hasSeconds ? twoDigits(source, at + 1) : 0;
    if (hour >>> 0 > (colon === start + 1 ? 9 : 23) || minute >>> 0 > 59 || second >>> 0 > 59) return FAILED;
    this.seconds = hour * 3600 + minute * 60 + second;
    this.micros = 0;
    if (!hasSeconds) return at;
    at += 3;
    const mark = at < end ? source.getUint8(at) : 0;
    return mark === POINT || mark === COMMA ? this.readFraction(source, at + 1, end) : at;
  }

  private readFraction(source: DataView, start: number, end: number): number {
    let micros = 0;
    let weight = 100_000;
    let at = start;
    for (; at < end; at++) {
      const digit = source.getUint8(at) - ZERO;
      if (digit >>> 0 > 9) break;
      micros += digit * weight;
      weight = (weight / 10) | 0;
    }
    this.micros = micros;
    return at === start ? FAILED : at;
  }

  private readZone(source: DataView, start: number, end: number): boolean {
    if (end - start === 1) return (source.getUint8(start) | LOWER_CASE_BIT) === LOWER_Z;
    if (end - start === 4 && source.getInt32(start, true) === SPACE_UTC) return true;
    const at = source.getUint8(start) === SPACE ? start + 1 : start;
    const sign = source.getUint8(at);
    const length = end - at;
    const isOffset = length === 3 || length === 5 || (length === 6 && source.getUint8(at + 3) === COLON);
    if (!isOffset || (sign !== PLUS && sign !== MINUS)) return false;
    const hours = twoDigits(source, at + 1);
    const minutes = length === 3 ? 0 : twoDigits(source, end - 2);
    const magnitude = hours * 3600 + minutes * 60;
    this.offsetSeconds = sign === MINUS ? 0 - magnitude : magnitude;
    return hours >>> 0 <= MAX_OFFSET_HOURS && minutes >>> 0 <= 59;
  }
}

function twoDigits(source: DataView, at: number): number {
  const tens = source.getUint8(at) - ZERO;
  const ones = source.getUint8(at + 1) - ZERO;
  return tens >>> 0 > 9 || ones >>> 0 > 9 ? FAILED : tens * 10 + ones;
}

function isLeapYear(year: number): boolean {
  return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
}

const DAYS_FROM_MARCH_0000_TO_1970 = 719_468;

/** Counts years from March, which puts the leap day last. */
function daysSince1970(year: number, month: number, day: number): number {
  const years = month > 2 ? year : year - 1;
  const months = month > 2 ? month - 3 : month + 9;
  const leapDays = (years >> 2) - ((years / 100) | 0) + ((years / 400) | 0);
  const dayOfYear = (((153 * months + 2) / 5) | 0) + day - 1;
  return years * 365 + leapDays + dayOfYear - DAYS_FROM_MARCH_0000_TO_1970;
}
