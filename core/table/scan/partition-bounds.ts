import type { DataType } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import type { Bounds } from '../../expression/judge.ts';
import { DAY_MS, HOUR_MS } from '../../units.ts';
import { truncateUpper } from '../bounds.ts';
import type { Transform } from '../layout.ts';
import { transformScalar } from '../transforms.ts';

/** From the least and greatest value of a partition field, what is known of the column that it is made from. */
export type Inverse = (lower: Scalar, upper: Scalar) => Pick<Bounds, 'lower' | 'upper' | 'mayHold'>;

type Period = 'year' | 'month' | 'day' | 'hour';

const EPOCH_YEAR = 1970;
/** About 95,000 years. Further from 1970, a count of hours may have wrapped. */
const MAX_DISTANCE_MS = 3e15;
const WRAPPING_POINTS = [2n ** 31n, 2n ** 63n];

export function inverseOf(transform: Transform, type: DataType): Inverse {
  switch (transform.kind) {
    case 'identity':
      return (lower, upper) => ({ lower, upper });
    case 'void':
      return () => ({});
    case 'bucket':
      return bucketInverse(transform, type);
    case 'truncate':
      return (lower, upper) => truncatedRange(lower, upper, transform.width);
    default:
      return (lower, upper) => timeRange(transform.kind as Period, lower as number, upper as number, type);
  }
}

function bucketInverse(transform: Transform, type: DataType): Inverse {
  // Every file is asked about the same few constants.
  const buckets = new Map<Scalar, Scalar>();
  return (lower, upper) => ({
    mayHold(value) {
      const bucket = buckets.get(value) ?? transformScalar(transform, value, type)!;
      buckets.set(value, bucket);
      return lower <= bucket && bucket <= upper;
    },
  });
}

function truncatedRange(lower: Scalar, upper: Scalar, width: number): ReturnType<Inverse> {
  if (typeof upper === 'string') return { lower, upper: afterPrefix(upper, `${upper}\0`, [...upper].length, width) };
  if (upper instanceof Uint8Array) {
    return { lower, upper: afterPrefix(upper, Buffer.concat([upper, Buffer.of(0)]), upper.length, width) };
  }
  const last = BigInt(upper) + BigInt(width - 1);
  // Truncating the least integers wraps them around to the top.
  if (WRAPPING_POINTS.some((point) => BigInt(upper) < point && last >= point - 1n)) return {};
  return { lower, upper: typeof upper === 'number' ? Number(last) : last };
}

/** A prefix that is shorter than the width is the whole value. */
function afterPrefix(prefix: Scalar, longer: Scalar, length: number, width: number): Scalar | undefined {
  return length < width ? prefix : truncateUpper(longer, width);
}

function timeRange(period: Period, first: number, last: number, type: DataType): ReturnType<Inverse> {
  // Iceberg up to 0.10 put times before 1970 one period too late.
  const fromMs = startMsOf(period, first > 0 ? first : first - 1);
  const toMs = startMsOf(period, last + 1);
  if (!(fromMs > -MAX_DISTANCE_MS && toMs < MAX_DISTANCE_MS)) return {};
  if (type.kind === 'date') return { lower: fromMs / DAY_MS, upper: toMs / DAY_MS - 1 };
  return { lower: BigInt(fromMs) * 1000n, upper: BigInt(toMs) * 1000n - 1n };
}

function startMsOf(period: Period, count: number): number {
  if (period === 'hour' || period === 'day') return count * (period === 'hour' ? HOUR_MS : DAY_MS);
  return Date.UTC(EPOCH_YEAR, period === 'year' ? count * 12 : count);
}
