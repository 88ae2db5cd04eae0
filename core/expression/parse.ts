import { setFlagsFromString } from 'node:v8';
import { loadModule, parseSync, scanSync, type Node } from 'libpg-query';
import { messageOf } from '../errors.ts';
import { mistake } from './expression.ts';

// Optimizing the parser's one huge function takes V8 some 500 MiB, and an expression is parsed only once.
setFlagsFromString('--no-wasm-dynamic-tiering');
setFlagsFromString('--no-wasm-tier-up');
// PostgreSQL's own parser, from which DuckDB's descends, so precedence and literals are what users know.
await loadModule();

const MAX_LENGTH = 64 * 1024;
/** In levels of the parser's tree, which are two to four for each operator. */
const MAX_DEPTH = 1000;

/** The reserved words that an expression needs. Any other, such as `user` or `offset`, is taken as a column's name. */
const GRAMMAR = new Set(
  `and or not in null true false case when then else end cast as distinct from for both leading trailing
   symmetric asymmetric select current_timestamp current_date`.split(/\s+/),
);

export function parseExpression(text: string): Node {
  const hint = `check the SQL; a column named like a keyword goes in double quotes, as in "end"`;
  if (text.length > MAX_LENGTH) throw mistake('the expression is longer than 64 KiB', 'use a lookup for a long list');
  let statements;
  try {
    statements = parseSync(`select ${quoteReservedWords(text)}`).stmts ?? [];
  } catch (error) {
    throw mistake(messageOf(error), hint);
  }
  const [{ stmt } = {}] = statements;
  const { targetList = [], limitOption: _limit, op, ...clauses } = stmt && 'SelectStmt' in stmt ? stmt.SelectStmt : {};
  const target = targetList.length === 1 && 'ResTarget' in targetList[0] ? targetList[0].ResTarget : undefined;
  const isLone = statements.length === 1 && op === 'SETOP_NONE' && Object.keys(clauses).length === 0;
  if (!isLone || !target?.val || target.name !== undefined) throw mistake('this is not one SQL expression', hint);
  if (depthOf(target.val) > MAX_DEPTH) throw mistake('the expression is nested too deeply', 'derive its parts first');
  return target.val;
}

function quoteReservedWords(text: string): string {
  return text.replace(/'[^']*'|"[^"]*"|[\p{L}_][\p{L}\p{N}_]*/gu, (word) => {
    const isReserved = /^\w+$/.test(word) && scanSync(word).tokens[0].keywordName === 'RESERVED_KEYWORD';
    return isReserved && !GRAMMAR.has(word.toLowerCase()) ? `"${word}"` : word;
  });
}

function depthOf(value: unknown): number {
  let depth = 0;
  for (let level = [value]; level.length > 0; depth++) {
    level = level.flatMap((node) => (typeof node === 'object' && node !== null ? Object.values(node) : []));
  }
  return depth;
}
