import { expect, test } from 'vitest';
import { formatScalar } from '../../core/columns/text.ts';
import { valueAt } from '../../core/columns/values.ts';
import { compileExpression } from '../../core/expression/compile.ts';
import { python } from '../support/python.ts';
import { batchFromTexts, COLUMNS, FIELDS, randomExpressions, randomTexts } from './generate.ts';

/** One spelling for a value, whichever engine gave it. A row that fails counts as null, as under `try`. */
function answersOf(text, batch) {
  const expression = compileExpression(`try(${text})`, FIELDS);
  const { type } = expression;
  const column = expression.evaluate(batch, { nowMs: 0 });
  return Array.from({ length: batch.length }, (_, row) => {
    const value = valueAt(column, type, row) as any;
    if (value === null) return null;
    if (type.kind === 'double') return String(value);
    if (type.kind === 'timestamp') return String(value);
    return type.kind === 'decimal' ? trimZeros(formatScalar(value, type)) : formatScalar(value, type);
  });
}

const trimZeros = (text) => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);

function spell(type, text) {
  if (text === null) return null;
  if (type === 'DOUBLE') return String(Number(text.replace('inf', 'Infinity')));
  return type.startsWith('DECIMAL') ? trimZeros(text) : text;
}

// The first rows hold only small values, which take the quick path. One large value sends a whole batch the exact way.
test.each([
  [1, (rows) => rows],
  [
    2,
    (rows) =>
      rows.filter(
        (row) => row.every((text, index) => index > 4 || (text?.length ?? 0) < 12) && !row[8]?.startsWith('2999'),
      ),
  ],
])('random expressions give the answers that DuckDB gives (seed %i)', async (seed, keep) => {
  const rows = keep(randomTexts(seed, 80)).slice(0, 40);
  const expressions = randomExpressions(seed, 1200);
  const theirs = await python(
    `
    db = readers.duckdb()
    db.sql(f"CREATE TABLE data ({input['columns']})")
    db.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(input['rows'][0]))})", input['rows'])
    db.sql("PRAGMA disable_optimizer")
    result = []
    for text in input['expressions']:
        try:
            type = str(db.sql(f"SELECT {text} FROM data").types[0])
            value = f"epoch_us({text})" if type.startswith("TIMESTAMP") else text
            result.append([type, db.sql(f"SELECT try({value})::VARCHAR, try({value} IS NULL) IS NULL FROM data").fetchall()])
        except Exception:
            result.append(None)
    `,
    {
      rows,
      expressions,
      columns: Object.entries(COLUMNS)
        .map(([name, [, type]]) => `${name} ${type}`)
        .join(),
    },
  );
  const batch = batchFromTexts(rows);
  const differences = expressions.flatMap((text, index) => {
    if (theirs[index] === null) return [];
    const [type, expected] = theirs[index];
    const found = answersOf(text, batch);
    // SQL leaves open whether an operand that cannot change the answer is worked out. DuckDB may fail on one.
    const mayStopEarly = / (and|or|in|from) |greatest|least/.test(text);
    const row = found.findIndex(
      (answer, at) => answer !== spell(type, expected[at][0]) && !(mayStopEarly && expected[at][1]),
    );
    return row < 0 ? [] : [`${text} on ${JSON.stringify(rows[row])}: ${found[row]}, not ${expected[row][0]}`];
  });
  expect(differences.sort((a, b) => a.length - b.length).slice(0, 15)).toEqual([]);
  expect(theirs.filter((answer) => answer !== null).length).toBeGreaterThan(expressions.length * 0.95);
});
