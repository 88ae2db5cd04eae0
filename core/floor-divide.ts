/** Rounds toward minus infinity, as times before 1970 need. The divisor must be positive. */
export function floorDivide(value: bigint, divisor: bigint): bigint {
  return (value < 0n ? value - divisor + 1n : value) / divisor;
}
