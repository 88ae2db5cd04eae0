import type { DataType, Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import { orderOf } from '../../expression/compare.ts';
import type { Bounds } from '../../expression/judge.ts';

export const ONLY_NULLS: Bounds = { mayBeNull: true, mayHaveValue: false };

/** What a writer says of a column over some rows. Whatever is undefined is not known. */
export interface Claims {
  lower?: Scalar;
  upper?: Scalar;
  rowCount: number;
  nullCount?: number;
  nanCount?: number;
}

/** The fields on the way to a primitive column, through structs. Undefined for a column of any other kind. */
export function fieldsAlong(fields: readonly Field[], [name, ...rest]: readonly string[]): Field[] | undefined {
  const field = fields.find((candidate) => candidate.name === name);
  if (!field || field.type.kind === 'list' || field.type.kind === 'map') return undefined;
  if (field.type.kind !== 'struct') return [field];
  const inner = fieldsAlong(field.type.fields, rest);
  return inner && [field, ...inner];
}

/** As much of the claims as holds whoever wrote them. */
export function trustedBounds(claims: Claims, along: readonly Field[]): Bounds {
  const { lower, upper, rowCount, nullCount, nanCount } = claims;
  // Writers disagree on whether a null struct counts among its members' nulls.
  const presence = { mayBeNull: nullCount !== 0 || along.length > 1, mayHaveValue: nullCount !== rowCount };
  if (Number.isNaN(lower) || Number.isNaN(upper)) return presence;
  if (lower !== undefined && upper !== undefined && orderOf(lower, upper) > 0) return presence;
  if (!isFloating(along.at(-1)!.type) || nanCount === 0) return { ...presence, lower, upper };
  // Bounds leave out NaN, which SQL puts above every number.
  const mayHold = (value: Scalar): boolean => upper === undefined || !(value > upper);
  return { ...presence, lower, upper: NaN, mayHold };
}

/** What two accounts of the same rows say together. */
export function intersect(a: Bounds | undefined, b: Bounds | undefined): Bounds | undefined {
  if (!a || !b) return a ?? b;
  return {
    lower: tighter(a.lower, b.lower, 1),
    upper: tighter(a.upper, b.upper, -1),
    mayBeNull: a.mayBeNull && b.mayBeNull,
    mayHaveValue: a.mayHaveValue && b.mayHaveValue,
    mayHold: (value) => (a.mayHold?.(value) ?? true) && (b.mayHold?.(value) ?? true),
  };
}

function tighter(a: Scalar | undefined, b: Scalar | undefined, direction: 1 | -1): Scalar | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  return orderOf(a, b) === direction ? a : b;
}

function isFloating({ kind }: DataType): boolean {
  return kind === 'float' || kind === 'double';
}
