import { hash } from 'node:crypto';
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { messageOf } from '../../errors.ts';
import { cast } from '../cast.ts';
import { BOOLEAN, constant, constantOf, LONG, mistake, STRING, type Expression } from '../expression.ts';
import { Failure, overScalars } from '../kernels.ts';
import { withPrefix } from '../like.ts';
import { coalesce } from '../logic.ts';
import { elementCount } from '../nested.ts';
import { expect } from '../unify.ts';
import { constantText, simple, type FunctionTable, type SqlFunction } from './signature.ts';

// Lengths and places count code points, from 1.

const trim = (sides: { start?: true; end?: true }): SqlFunction =>
  simple([STRING, STRING], STRING, (text: string, unwanted = ' ') => trimmed(text, unwanted, sides), 1);

const textLength = simple([STRING], LONG, (text: string) => BigInt([...text].length));
const length: SqlFunction = {
  arity: [1, 1],
  build: (args, name) =>
    ['list', 'map'].includes(args[0].type.kind) ? elementCount(args[0]) : textLength.build(args, name),
};
const prefixTest = simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.startsWith(part));
const startsWith: SqlFunction = {
  ...prefixTest,
  build(args, name) {
    const test = prefixTest.build(args, name);
    const prefix = constantOf(args[1]);
    return typeof prefix === 'string' ? withPrefix(test, args[0], prefix) : test;
  },
};
const substring = simple([STRING, LONG, LONG], STRING, substringOf, 1);
const strpos = simple([STRING, STRING], LONG, (text: string, part: string) => {
  const at = text.indexOf(part);
  return BigInt(at < 0 ? 0 : Array.from(text.slice(0, at)).length + 1);
});

export const TEXT_FUNCTIONS: FunctionTable = {
  lower: simple([STRING], STRING, (text: string) => text.toLowerCase()),
  upper: simple([STRING], STRING, (text: string) => text.toUpperCase()),
  length,
  len: length,
  btrim: trim({ start: true, end: true }),
  ltrim: trim({ start: true }),
  rtrim: trim({ end: true }),
  substring,
  substr: substring,
  left: simple([STRING, LONG], STRING, (text: string, count: bigint) => [...text].slice(0, Number(count)).join('')),
  right: simple([STRING, LONG], STRING, (text: string, count: bigint) =>
    count ? [...text].slice(-Number(count)).join('') : '',
  ),
  replace: simple([STRING, STRING, STRING], STRING, (text: string, from: string, to: string) =>
    from === '' ? text : text.split(from).join(to),
  ),
  split_part: simple([STRING, STRING, LONG], STRING, (text: string, separator: string, place: bigint) => {
    const parts = separator === '' ? [...text] : text.split(separator);
    return place === 0n ? '' : (parts.at(Number(place > 0n ? place - 1n : place)) ?? '');
  }),
  starts_with: startsWith,
  ends_with: simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.endsWith(part)),
  contains: simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.includes(part)),
  strpos,
  position: strpos,
  md5: simple([STRING], STRING, (text: string) => hash('md5', text)),
  sha256: simple([STRING], STRING, (text: string) => hash('sha256', text)),
  concat: {
    arity: [1, Infinity],
    build: (args) => join(args.map((arg) => coalesce([cast(arg, STRING), constant(STRING, '')]))),
  },
  regexp_matches: {
    arity: [2, 2],
    build([text, pattern], name) {
      const regexp = regexpOf(pattern, name);
      return overScalars(BOOLEAN, [expect(text, STRING, `${name}()`)], (value: string) => regexp.test(value));
    },
  },
  regexp_extract: {
    arity: [2, 3],
    build([text, pattern, group = constant(LONG, 0n)], name) {
      const regexp = regexpOf(pattern, name);
      const args = [expect(text, STRING, `${name}()`), expect(group, LONG, `${name}()`)];
      return overScalars(STRING, args, (value: string, index: bigint) => regexp.exec(value)?.[Number(index)] ?? '');
    },
  },
  json_extract_string: {
    arity: [2, 2],
    build([json, path], name) {
      const steps = constantText(path, name, `${name}(payload, '$.user.tags[0]')`)
        .replace(/^\$/, '')
        .match(/"[^"]*"|[^.[\]]+/g);
      const keys = (steps ?? []).map((step) => step.replaceAll('"', ''));
      return overScalars(STRING, [expect(json, STRING, `${name}()`)], (text: string) => extractJson(text, keys));
    },
  },
};

/** The `||` operator. */
export function join(parts: readonly Expression[]): Expression {
  const texts = parts.map((part) => cast(part, STRING));
  return overScalars(STRING, texts, (...values: string[]) => values.join(''));
}

function trimmed(text: string, unwanted: string, sides: { start?: true; end?: true }): string {
  const characters = [...text];
  const isKept = (character: string): boolean => !unwanted.includes(character);
  const first = characters.findIndex(isKept);
  if (first < 0) return '';
  return characters
    .slice(sides.start ? first : 0, sides.end ? characters.findLastIndex(isKept) + 1 : undefined)
    .join('');
}

/** A negative start counts from the end, and a negative count takes what comes before the start. */
function substringOf(text: string, start: bigint, count?: bigint): string {
  const characters = [...text];
  const from = start < 0n ? characters.length + Number(start) : Number(start) - 1;
  const to = count === undefined ? characters.length : from + Number(count);
  const [first, last] = count === undefined || from < to ? [from, to] : [to, from];
  return characters.slice(Math.max(first, 0), Math.max(last, 0)).join('');
}

function regexpOf(pattern: Expression, name: string): RegExp {
  const source = constantText(pattern, name, `${name}(url, '^https:')`);
  try {
    return new RegExp(source, 'u');
  } catch (error) {
    throw mistake(messageOf(error), `correct the pattern '${constantOf(pattern)}'`);
  }
}

const NOT_JSON = new Failure('the text is not JSON');

function extractJson(text: string, keys: readonly string[]): string | null | Failure {
  let value: unknown;
  try {
    value = parse(text, null, { onDuplicateKey: ({ newValue }) => newValue });
  } catch {
    return NOT_JSON;
  }
  for (const key of keys) {
    const isParent = typeof value === 'object' && value !== null && !isLosslessNumber(value);
    const has = isParent && Object.prototype.propertyIsEnumerable.call(value, key);
    value = has ? (value as Record<string, unknown>)[key] : null;
  }
  return value === null || typeof value === 'string' ? value : stringify(value)!;
}
