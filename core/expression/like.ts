import { truncateUpper } from '../table/bounds.ts';
import { compare } from './compare.ts';
import { BOOLEAN, constant, constantOf, mistake, STRING, type Expression } from './expression.ts';
import { overScalars } from './kernels.ts';
import { junction } from './logic.ts';
import { expect } from './unify.ts';

export function like(
  operand: Expression,
  pattern: Expression,
  escape: Expression | undefined,
  ignoresCase: boolean,
): Expression {
  const fold = (text: string): string => (ignoresCase ? text.toLowerCase() : text);
  const escapeText = constantOf(expect(escape ?? constant(STRING, ''), STRING, 'ESCAPE'));
  if (typeof escapeText !== 'string') throw mistake('ESCAPE takes a constant', "write it as in escape '!'");
  let compiled: { pattern: string; matches: (text: string) => boolean } | undefined;
  const subject = expect(operand, STRING, 'LIKE');
  const result = overScalars(BOOLEAN, [subject, expect(pattern, STRING, 'LIKE')], (text: string, wanted: string) => {
    if (compiled?.pattern !== wanted) compiled = { pattern: wanted, matches: matcher(fold(wanted), fold(escapeText)) };
    return compiled.matches(fold(text));
  });
  const patternText = constantOf(pattern);
  if (ignoresCase || typeof patternText !== 'string') return result;
  const characters = [...patternText];
  const special = characters.findIndex((character) => ['%', '_', escapeText].includes(character));
  return withPrefix(result, subject, special < 0 ? patternText : characters.slice(0, special).join(''));
}

/** Marks a test as true only for text that starts with `prefix`, which bounds can rule out. */
export function withPrefix(test: Expression, text: Expression, prefix: string): Expression {
  if (test.form || prefix === '') return test;
  const limits = [compare('>=', text, constant(STRING, prefix))];
  const after = truncateUpper(`${prefix}\0`, [...prefix].length);
  if (after !== undefined) limits.push(compare('<', text, constant(STRING, after)));
  return { ...test, form: { kind: 'within', operand: junction('and', limits) } };
}

/** Finds the pieces between percent signs one after another. One expression for all could backtrack for very long. */
function matcher(pattern: string, escape: string): (text: string) => boolean {
  const pieces = [''];
  let isEscaped = false;
  for (const character of pattern) {
    if (!isEscaped && character === '%') pieces.push('');
    else if (isEscaped || character !== escape) {
      pieces[pieces.length - 1] +=
        !isEscaped && character === '_' ? '.' : `\\u{${character.codePointAt(0)!.toString(16)}}`;
    }
    isEscaped = !isEscaped && character === escape;
  }
  pieces[pieces.length - 1] += '$';
  const searches = pieces.map((piece, index) => new RegExp(piece, index === 0 ? 'suy' : 'sug'));
  return (text) => {
    let at = 0;
    for (const search of searches) {
      search.lastIndex = at;
      if (!search.test(text)) return false;
      at = search.lastIndex;
    }
    return true;
  };
}
