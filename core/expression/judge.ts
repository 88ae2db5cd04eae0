import type { Scalar } from '../columns/values.ts';
import { orderOf, OUTCOMES } from './compare.ts';
import type { CompiledExpression } from './compile.ts';
import { constantOf, type Comparison, type Expression } from './expression.ts';

/** What is known of a column over a block of rows. It may be loose, but must allow every value that is there. */
export interface Bounds {
  /** Undefined when not known. With a NaN among the values, `upper` is NaN. */
  lower?: Scalar;
  upper?: Scalar;
  mayBeNull: boolean;
  mayHaveValue: boolean;
  /** False only if the value is certainly absent, as a dictionary or a bloom filter can tell. */
  mayHold?(value: Scalar): boolean;
}

/** Undefined for a column of which nothing is known. */
export type BoundsOf = (path: readonly string[]) => Bounds | undefined;

const UNKNOWN: Bounds = { mayBeNull: true, mayHaveValue: true };

export type Verdict = 'none' | 'some' | 'all';

/** Decides a condition for a whole block from its statistics. `some` means that its rows must be read. */
export function judge({ root }: CompiledExpression, boundsOf: BoundsOf): Verdict {
  const truth = truthOf(boundsFor(root, boundsOf));
  if (!truth.mayBeTrue) return 'none';
  return truth.mayBeFalse || truth.mayBeNull ? 'some' : 'all';
}

function boundsFor({ form }: Expression, boundsOf: BoundsOf): Bounds {
  if (!form) return UNKNOWN;
  switch (form.kind) {
    case 'column':
      return boundsOf(form.path) ?? UNKNOWN;
    case 'constant': {
      if (form.value === null) return { mayBeNull: true, mayHaveValue: false };
      return { lower: form.value as Scalar, upper: form.value as Scalar, mayBeNull: false, mayHaveValue: true };
    }
    case 'rising': {
      const { lower, upper, mayBeNull, mayHaveValue } = boundsFor(form.operand, boundsOf);
      const [low, high] = [lower, upper].map((bound) => (bound === undefined ? undefined : form.apply(bound)));
      // Past a bound that is unknown or fails, a row may fail too, and so have no value.
      const mayFail = mayHaveValue && (low === undefined || high === undefined);
      return { lower: low, upper: high, mayBeNull: mayBeNull || mayFail, mayHaveValue };
    }
    case 'isNull': {
      const { mayBeNull, mayHaveValue } = boundsFor(form.operand, boundsOf);
      return fromTruth({ mayBeTrue: mayBeNull, mayBeFalse: mayHaveValue, mayBeNull: false });
    }
    case 'within':
      return fromTruth({ ...truthOf(boundsFor(form.operand, boundsOf)), mayBeFalse: true });
    case 'not':
      return fromTruth(negated(truthOf(boundsFor(form.operand, boundsOf))));
    case 'compare':
      return fromTruth(comparison(form.operator, form.left, form.right, boundsOf));
    default: {
      const truths = form.operands.map((operand) => truthOf(boundsFor(operand, boundsOf)));
      return fromTruth(form.kind === 'and' ? allOf(truths) : negated(allOf(truths.map(negated))));
    }
  }
}

interface Truth {
  mayBeTrue: boolean;
  mayBeFalse: boolean;
  mayBeNull: boolean;
}

function comparison(operator: Comparison, left: Expression, right: Expression, boundsOf: BoundsOf): Truth {
  const a = boundsFor(left, boundsOf);
  const b = boundsFor(right, boundsOf);
  const mayBeNull = a.mayBeNull || b.mayBeNull;
  if (!a.mayHaveValue || !b.mayHaveValue) return { mayBeTrue: false, mayBeFalse: false, mayBeNull };
  const lowest = a.lower === undefined || b.upper === undefined ? -1 : orderOf(a.lower, b.upper);
  const highest = a.upper === undefined || b.lower === undefined ? 1 : orderOf(a.upper, b.lower);
  // One absent value decides no range, and finding out may cost a read.
  const isRange = operator !== '=' && operator !== '<>';
  const mayEqual = lowest <= 0 && highest >= 0 && (isRange || (mayHold(a, right) && mayHold(b, left)));
  const possible = [lowest < 0, mayEqual, highest > 0];
  const may = (outcome: number): boolean =>
    OUTCOMES[operator].some((value, index) => value === outcome && possible[index]);
  return { mayBeTrue: may(1), mayBeFalse: may(0), mayBeNull };
}

function mayHold(bounds: Bounds, other: Expression): boolean {
  const value = constantOf(other);
  return value === undefined || (bounds.mayHold?.(value as Scalar) ?? true);
}

function allOf(truths: readonly Truth[]): Truth {
  const neverAllFalse = truths.every((truth) => truth.mayBeTrue || truth.mayBeNull);
  return {
    mayBeTrue: truths.every((truth) => truth.mayBeTrue),
    mayBeFalse: truths.some((truth) => truth.mayBeFalse),
    mayBeNull: neverAllFalse && truths.some((truth) => truth.mayBeNull),
  };
}

function negated(truth: Truth): Truth {
  return { ...truth, mayBeTrue: truth.mayBeFalse, mayBeFalse: truth.mayBeTrue };
}

function truthOf({ lower, upper, mayBeNull, mayHaveValue }: Bounds): Truth {
  return { mayBeTrue: mayHaveValue && upper !== false, mayBeFalse: mayHaveValue && lower !== true, mayBeNull };
}

function fromTruth({ mayBeTrue, mayBeFalse, mayBeNull }: Truth): Bounds {
  return { lower: !mayBeFalse, upper: mayBeTrue, mayBeNull, mayHaveValue: mayBeTrue || mayBeFalse };
}
