import { isNullAt, type Column } from '../columns/batch.ts';
import { REST_FIELD } from '../columns/types.ts';
import { valueAt } from '../columns/values.ts';
import type { Expression, Scope } from './expression.ts';

/**
 * A column whose rows fail where they are null only because the record's value went to `_rest`. Taken for a true null,
 * such a value would have a filter drop its row, or give a derived column a wrong answer.
 */
export function failingIfSetAside(column: Expression): Expression {
  if (column.form?.kind !== 'column') return column;
  const { path } = column.form;
  const cause = `the value of "${path.join('.')}" does not fit the column (\`varve alter --retype\` changes its type)`;
  function evaluate(scope: Scope): Column {
    const values = column.evaluate(scope);
    const rest = scope.column(REST_FIELD.name);
    for (let row = 0; row < scope.length; row++) {
      if (!isNullAt(values, row) || isNullAt(rest, row)) continue;
      if (holds(JSON.parse(valueAt(rest, REST_FIELD.type, row) as string), path)) scope.fail(row, cause);
    }
    return values;
  }
  return { ...column, evaluate };
}

/** Names ignore case, as they do in expressions. */
function holds(value: unknown, path: readonly string[]): boolean {
  if (value === null || path.length === 0) return value !== null;
  if (typeof value !== 'object') return false;
  const [name, ...inside] = path;
  return Object.entries(value).some(([key, inner]) => key.toLowerCase() === name.toLowerCase() && holds(inner, inside));
}
