import { DAY_MS, SECOND_MS } from '../../units.ts';

const DAY_SECONDS = DAY_MS / SECOND_MS;
const MAX_CACHED_DAYS = 50_000;

/** The offsets around one local day. A zone changes its offset at most once in so short a time. */
interface DayRule {
  before: number;
  after: number;
  /** The first wall-clock second, counted from 1970, that takes `after`. */
  changeAt: number;
}

/** Turns wall-clock times into instants. A time that a change of clocks repeats or skips takes the earlier offset. */
export class TimeZone {
  private readonly format: Intl.DateTimeFormat;
  private readonly rules = new Map<number, DayRule>();

  /** An IANA name such as Asia/Seoul, or an offset such as +09:00. */
  constructor(name: string) {
    this.format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
  }

  /** Seconds east of UTC at a wall-clock time. */
  offsetOf(days: number, seconds: number): number {
    const rule = this.rules.get(days) ?? this.learn(days);
    return days * DAY_SECONDS + seconds < rule.changeAt ? rule.before : rule.after;
  }

  private learn(days: number): DayRule {
    let early = (days - 1) * DAY_SECONDS;
    let late = (days + 2) * DAY_SECONDS;
    const before = this.offsetAtInstant(early);
    const after = this.offsetAtInstant(late);
    while (before !== after && late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (this.offsetAtInstant(middle) === before) early = middle;
      else late = middle;
    }
    const rule = { before, after, changeAt: late + Math.max(before, after) };
    if (this.rules.size >= MAX_CACHED_DAYS) this.rules.clear();
    this.rules.set(days, rule);
    return rule;
  }

  private offsetAtInstant(seconds: number): number {
    const match = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(this.format.format(seconds * SECOND_MS));
    if (!match) return 0;
    const magnitude = Number(match[2]) * 3600 + Number(match[3]) * 60 + Number(match[4] ?? 0);
    return match[1] === '-' ? -magnitude : magnitude;
  }
}

export function isTimeZone(name: string): boolean {
  try {
    return new TimeZone(name) instanceof TimeZone;
  } catch {
    return false;
  }
}
