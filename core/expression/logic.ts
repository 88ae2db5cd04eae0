import { isNullAt, type Column, type NumberColumn } from '../columns/batch.ts';
import { concatBatches } from '../columns/concat.ts';
import { takeColumn } from '../columns/take.ts';
import { nullColumn } from '../columns/values.ts';
import { BOOLEAN, constant, folded, guarded, STRING, type Expression, type Scope } from './expression.ts';
import { allValid, overNumbers } from './kernels.ts';
import { expect, unify } from './unify.ts';

export const NULL = constant(STRING, null, true);

type Booleans = NumberColumn<'boolean'>;

/** Three-valued AND and OR. A row that an earlier operand has decided cannot fail in a later one. */
export function junction(kind: 'and' | 'or', conditions: readonly Expression[]): Expression {
  const operands = conditions.map((condition) => expect(condition, BOOLEAN, kind.toUpperCase()));
  const deciding = kind === 'or' ? 1 : 0;
  function evaluate(scope: Scope): Booleans {
    const undecided = new Uint8Array(scope.length).fill(1);
    let known: Uint8Array | undefined;
    for (const operand of operands) {
      const column = operand.evaluate(guarded(scope, undecided)) as Booleans;
      markDecided(undecided, column, deciding);
      known = allValid([{ ...column, validity: known }, column]);
    }
    const validity = known && validWhereDecided(known, undecided);
    return { layout: 'boolean', validity, values: kind === 'and' ? undecided : inverted(undecided) };
  }
  return folded({ type: BOOLEAN, evaluate, form: { kind, operands } }, operands);
}

function markDecided(undecided: Uint8Array, { values, validity }: Booleans, deciding: number): void {
  for (let row = 0; row < undecided.length; row++) {
    undecided[row] &= (values[row] ^ deciding) | (validity === undefined ? 0 : 1 - validity[row]);
  }
}

/** A null operand makes the answer null only where no other has decided it. */
function validWhereDecided(known: Uint8Array, undecided: Uint8Array): Uint8Array {
  const validity = inverted(undecided);
  for (let row = 0; row < validity.length; row++) validity[row] |= known[row];
  return validity;
}

function inverted(flags: Uint8Array): Uint8Array {
  const opposite = new Uint8Array(flags.length);
  for (let row = 0; row < flags.length; row++) opposite[row] = 1 - flags[row];
  return opposite;
}

export function not(condition: Expression): Expression {
  const operand = expect(condition, BOOLEAN, 'NOT');
  const result = overNumbers(BOOLEAN, [operand], (value) => 1 - value);
  return result.form ? result : { ...result, form: { kind: 'not', operand } };
}

export function isNull(operand: Expression): Expression {
  function evaluate(scope: Scope): Booleans {
    const { validity } = operand.evaluate(scope);
    const values = validity ? inverted(validity) : new Uint8Array(scope.length);
    return { layout: 'boolean', validity: undefined, values };
  }
  return folded({ type: BOOLEAN, evaluate, form: { kind: 'isNull', operand } }, [operand]);
}

/** True or false, never null. */
export function isTrue(condition: Expression): Expression {
  return junction('and', [not(isNull(condition)), condition]);
}

export interface Branch {
  when: Expression;
  result: Expression;
}

export function caseOf(branches: readonly Branch[], otherwise: Expression = NULL): Expression {
  const conditions = branches.map(({ when }) => expect(when, BOOLEAN, 'WHEN'));
  const results = unify([...branches.map((branch) => branch.result), otherwise], 'CASE');
  const evaluate = (scope: Scope): Column =>
    pickFirst(results, scope, (index, open) => {
      const taken =
        index < conditions.length ? whereTrue(conditions[index].evaluate(guarded(scope, open)), open) : open.slice();
      return { column: results[index].evaluate(guarded(scope, taken)), taken };
    });
  return folded({ type: results[0].type, evaluate }, [...conditions, ...results]);
}

export function coalesce(operands: readonly Expression[]): Expression {
  const results = unify(operands, 'coalesce');
  const evaluate = (scope: Scope): Column =>
    pickFirst(results, scope, (index, open) => {
      const column = results[index].evaluate(guarded(scope, open));
      const isLast = index === results.length - 1;
      return { column, taken: open.map((isOpen, row) => (isLast || !isNullAt(column, row) ? isOpen : 0)) };
    });
  return folded({ type: results[0].type, evaluate }, results);
}

/** Null where the operand would fail. */
export function attempt(operand: Expression): Expression {
  const { type } = operand;
  function evaluate(scope: Scope): Column {
    const succeeded = new Uint8Array(scope.length).fill(1);
    const column = operand.evaluate({ ...scope, fail: (row) => void (succeeded[row] = 0) });
    if (!succeeded.includes(0)) return column;
    return pickFirst([operand, operand], scope, (index, open) =>
      index === 0 ? { column, taken: succeeded } : { column: nullColumn(type, scope.length), taken: open.slice() },
    );
  }
  return { type, evaluate };
}

/** 1 for the rows among `open` where the condition is true. */
function whereTrue(condition: Column, open: Uint8Array): Uint8Array {
  const { values, validity } = condition as Booleans;
  const taken = new Uint8Array(open.length);
  for (let row = 0; row < open.length; row++) taken[row] = open[row] & values[row] & (validity?.[row] ?? 1);
  return taken;
}

/** Gives each row the value of the first result that takes it. The last must take all that are still open. */
function pickFirst(
  results: readonly Expression[],
  { length }: Scope,
  offer: (index: number, open: Uint8Array) => { column: Column; taken: Uint8Array },
): Column {
  const fields = [{ name: 'result', type: results[0].type, required: false }];
  const open = new Uint8Array(length).fill(1);
  const picks = new Int32Array(length);
  const offers = results.map((_, index) => {
    const { column, taken } = offer(index, open);
    for (let row = 0; row < length; row++) {
      if (taken[row] === 0) continue;
      picks[row] = index * length + row;
      open[row] = 0;
    }
    return { fields, columns: [column], length };
  });
  return takeColumn(concatBatches(offers).columns[0], picks);
}
