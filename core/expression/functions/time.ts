import { repeatValue } from '../../columns/repeat.ts';
import { chooseFrom } from '../../config/suggest.ts';
import { DAY_MS } from '../../units.ts';
import { arithmetic } from '../arithmetic.ts';
import { floorDivide } from '../../floor-divide.ts';
import { cast, DAY_MICROS, dayOf, floorRemainder, isTimestamp, isWhole } from '../cast.ts';
import { constant, DOUBLE, LONG, mistake, STRING, TIMESTAMP, type Expression } from '../expression.ts';
import { Failure, overNumbers, overScalars, rising } from '../kernels.ts';
import { expect } from '../unify.ts';
import { constantText, type FunctionTable, type SqlFunction } from './signature.ts';

// Every time function works in UTC.

const SECOND = 1_000_000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const MONTHS_A_YEAR = 12;
const DAYS_A_WEEK = 7;
/** 1970 began on a Thursday. */
const FIRST_WEEKDAY = 4;

/** Instants come as a day since 1970 and the microseconds into it, both exact as doubles. */
type OfInstant<T> = (day: number, micros: number) => T;

const dateOf = (day: number): Date => new Date(day * DAY_MS);
const dayOfDate = (year: number, month: number, day = 1): number =>
  new Date(0).setUTCFullYear(year, month, day) / DAY_MS;
const weekday = (day: number): number => floorRemainder(day + FIRST_WEEKDAY, DAYS_A_WEEK);

const PARTS: Record<string, () => OfInstant<number>> = {
  year: () => byDay((date) => date.getUTCFullYear()),
  quarter: () => byDay((date) => Math.floor(date.getUTCMonth() / 3) + 1),
  month: () => byDay((date) => date.getUTCMonth() + 1),
  day: () => byDay((date) => date.getUTCDate()),
  dayofweek: () => weekday,
  dayofyear: () => byDay((date, day) => day - dayOfDate(date.getUTCFullYear(), 0) + 1),
  hour: () => (_, micros) => Math.floor(micros / HOUR),
  minute: () => (_, micros) => Math.floor((micros % HOUR) / MINUTE),
  second: () => (_, micros) => Math.floor((micros % MINUTE) / SECOND),
};
const PART_ALIASES: Record<string, string> = { dow: 'dayofweek', doy: 'dayofyear' };

/** A unit is a number of microseconds or of months. */
const UNITS: Record<string, { micros: number } | { months: number }> = {
  microsecond: { micros: 1 },
  millisecond: { micros: 1000 },
  second: { micros: SECOND },
  minute: { micros: MINUTE },
  hour: { micros: HOUR },
  day: { micros: DAY_MICROS },
  week: { micros: DAYS_A_WEEK * DAY_MICROS },
  month: { months: 1 },
  quarter: { months: 3 },
  year: { months: MONTHS_A_YEAR },
};

const datePart: SqlFunction = {
  arity: [2, 2],
  build: ([part, instant], name) => extract(constantText(part, name, "date_part('hour', ts)").toLowerCase(), instant),
};

export const NOW: Expression = {
  type: TIMESTAMP,
  evaluate: ({ nowMs, length }) => repeatValue(TIMESTAMP, BigInt(Math.floor(nowMs)) * 1000n, length),
};

export const TIME_FUNCTIONS: FunctionTable = {
  ...Object.fromEntries(
    [...Object.keys(PARTS), 'epoch'].map((part) => [
      part,
      { arity: [1, 1], build: ([at]) => extract(part, at) } as SqlFunction,
    ]),
  ),
  date_part: datePart,
  extract: datePart,
  date_trunc: {
    arity: [2, 2],
    build: ([unit, instant], name) =>
      truncate(constantText(unit, name, "date_trunc('hour', ts)"), instantOf(instant, name)),
  },
  epoch_ms: { arity: [1, 1], build: ([arg], name) => epochMs(arg, name) },
  to_timestamp: {
    arity: [1, 1],
    build: ([seconds], name) =>
      asTimestamp(cast(arithmetic('*', expect(seconds, DOUBLE, `${name}()`), constant(DOUBLE, SECOND)), LONG)),
  },
  strftime: {
    arity: [2, 2],
    build([instant, format], name) {
      const spell = formatter(constantText(format, name, "strftime(ts, '%Y-%m-%d')"));
      return overScalars(STRING, [instantOf(instant, name)], exactly(spell));
    },
  },
  now: { arity: [0, 0], build: () => NOW },
};

/** `instant + interval 'text'`, or minus it. A month later than the 31st is the last day of that month. */
export function shift(operand: Expression, interval: string, sign: 1 | -1): Expression {
  const instant = instantOf(operand, 'interval arithmetic');
  const terms = [...interval.toLowerCase().matchAll(/\s*(-?\d+)\s*([a-z]+)\s*/gy)];
  if (terms.length === 0 || terms.map(([whole]) => whole).join('').length < interval.length) {
    throw mistake(`'${interval}' is not an interval`, "write it as in interval '1 day 12 hours'");
  }
  let months = 0;
  let micros = 0;
  for (const [, amount, name] of terms) {
    const unit = unitNamed(name);
    if ('months' in unit) months += sign * Number(amount) * unit.months;
    else micros += sign * Number(amount) * unit.micros;
  }
  const shiftDay = byDay((date) => {
    const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + months];
    return Math.min(dayOfDate(year, month, date.getUTCDate()), dayOfDate(year, month + 1, 0));
  });
  return moveInstant(instant, shiftDay, (time) => time + micros, months === 0);
}

function extract(name: string, operand: Expression): Expression {
  const instant = instantOf(operand, name);
  if (name === 'epoch') return arithmetic('/', { ...instant, type: LONG }, constant(DOUBLE, SECOND));
  const partName = Object.hasOwn(PART_ALIASES, name) ? PART_ALIASES[name] : name;
  if (!Object.hasOwn(PARTS, partName))
    throw mistake(`a time has no part "${name}"`, chooseFrom(name, Object.keys(PARTS)));
  const part = PARTS[partName]();
  const quick = (micros: number): number => part(dayOf(micros), floorRemainder(micros, DAY_MICROS));
  return overNumbers(
    LONG,
    [instant],
    quick,
    exactly((day, micros) => BigInt(part(day, micros))),
  );
}

function truncate(name: string, instant: Expression): Expression {
  const unit = unitNamed(name.toLowerCase());
  if ('months' in unit) {
    const firstDay = byDay((date) =>
      dayOfDate(date.getUTCFullYear(), date.getUTCMonth() - (date.getUTCMonth() % unit.months)),
    );
    return moveInstant(instant, firstDay, () => 0, true);
  }
  if (unit.micros > DAY_MICROS)
    return moveInstant(
      instant,
      (day) => day - weekday(day - 1),
      () => 0,
      true,
    );
  return moveInstant(
    instant,
    (day) => day,
    (micros) => micros - (micros % unit.micros),
    true,
  );
}

function moveInstant(
  instant: Expression,
  moveDay: (day: number) => number,
  moveTime: (micros: number) => number,
  rises: boolean,
): Expression {
  const quick = (micros: number): number =>
    moveDay(dayOf(micros)) * DAY_MICROS + moveTime(floorRemainder(micros, DAY_MICROS));
  const exact = exactly((day, micros) =>
    Number.isNaN(moveDay(day)) ? OUT_OF_RANGE : BigInt(moveDay(day)) * BigInt(DAY_MICROS) + BigInt(moveTime(micros)),
  );
  const result = overNumbers(instant.type, [instant], quick, exact);
  return rises ? rising(result, instant, exact) : result;
}

/** A timestamp's milliseconds since 1970, or the other way round. */
function epochMs(arg: Expression, name: string): Expression {
  if (isWhole(arg.type)) return asTimestamp(arithmetic('*', arg, constant(LONG, 1000n)));
  const quick = (micros: number): number => (micros - (micros % 1000)) / 1000;
  return overNumbers(LONG, [instantOf(arg, name)], quick, (micros: bigint) => micros / 1000n);
}

const DIRECTIVES: Record<string, readonly [part: string, width: number]> = {
  Y: ['year', 4],
  m: ['month', 2],
  d: ['day', 2],
  j: ['dayofyear', 3],
  H: ['hour', 2],
  M: ['minute', 2],
  S: ['second', 2],
};

function formatter(format: string): OfInstant<string> {
  const pieces = format.split(/(%.)/).map((piece): OfInstant<string> => {
    if (!piece.startsWith('%') || piece === '%%') return () => piece.replace('%%', '%');
    if (piece === '%f') return (_, micros) => String(micros % SECOND).padStart(6, '0');
    if (!DIRECTIVES[piece[1]]) throw mistake(`strftime() does not know ${piece}`, 'use %Y %m %d %j %H %M %S %f or %%');
    const [partName, width] = DIRECTIVES[piece[1]];
    const part = PARTS[partName]();
    return (day, micros) => String(part(day, micros)).padStart(width, '0');
  });
  return (day, micros) => pieces.map((piece) => piece(day, micros)).join('');
}

const OUT_OF_RANGE = new Failure('the time is outside the calendar');

function exactly<T>(compute: OfInstant<T>): (micros: bigint) => T | Failure {
  return (micros) => {
    const day = floorDivide(micros, BigInt(DAY_MICROS));
    if (Number.isNaN(dateOf(Number(day)).getTime())) return OUT_OF_RANGE;
    return compute(Number(day), Number(micros - day * BigInt(DAY_MICROS)));
  };
}

/** Neighbouring rows are mostly of one day, so the calendar is asked only when the day changes. */
function byDay(compute: (date: Date, day: number) => number): (day: number) => number {
  let lastDay = NaN;
  let result = 0;
  return (day) => {
    if (day !== lastDay) [lastDay, result] = [day, compute(dateOf(day), day)];
    return result;
  };
}

function unitNamed(name: string): (typeof UNITS)[string] {
  const singular = name.replace(/s$/, '');
  if (Object.hasOwn(UNITS, singular)) return UNITS[singular];
  throw mistake(`"${name}" is not a unit of time`, chooseFrom(name, Object.keys(UNITS)));
}

function instantOf(operand: Expression, name: string): Expression {
  return isTimestamp(operand.type) ? operand : expect(operand, TIMESTAMP, name);
}

function asTimestamp(micros: Expression): Expression {
  return { ...micros, type: TIMESTAMP };
}
