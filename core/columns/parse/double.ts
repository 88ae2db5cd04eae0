/** Every power of ten that a double holds exactly. */
export const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

const MAX_POWER = 64;
const SPLITTER = 2 ** 27 + 1;
/** Far above the error of the arithmetic below, which is near 2 ** -100. */
const DOUBT = 2 ** -90;

/** Each power of ten from -MAX_POWER up, as the nearest double followed by what that double leaves out. */
const POWER_PAIRS = Float64Array.from(
  Array.from({ length: 2 * MAX_POWER + 1 }, (_, index) => powerPair(index - MAX_POWER)).flat(),
);

/**
 * The double nearest to `(head + tail) * 10 ** power`, where `tail` is tiny beside `head`. It works in pairs of doubles,
 * and gives NaN when that cannot settle the rounding: at a near tie, or for an extreme power.
 */
export function nearestDouble(head: number, tail: number, power: number): number {
  if (Math.abs(power) > MAX_POWER) return NaN;
  const scale = POWER_PAIRS[(power + MAX_POWER) * 2];
  const scaleTail = POWER_PAIRS[(power + MAX_POWER) * 2 + 1];
  const product = head * scale;
  const remainder = productError(head, scale, product) + (head * scaleTail + tail * scale);
  const above = product + (remainder + product * DOUBT);
  const below = product + (remainder - product * DOUBT);
  return above === below ? above : NaN;
}

/** Dekker's method: halves of 26 bits multiply exactly. */
function productError(a: number, b: number, product: number): number {
  const aHigh = a * SPLITTER - (a * SPLITTER - a);
  const bHigh = b * SPLITTER - (b * SPLITTER - b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  return aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow;
}

/** Enough binary places to hold the smallest power and its error as whole numbers. */
function powerPair(power: number): [number, number] {
  const places = 400;
  const nearest = Number(`1e${power}`);
  const one = 1n << BigInt(places);
  const exact = power < 0 ? one / 10n ** BigInt(-power) : one * 10n ** BigInt(power);
  return [nearest, Number(exact - BigInt(nearest * 2 ** places)) / 2 ** places];
}
