// What a JSON record must give, by `JSON.parse` and bigint arithmetic, sharing nothing with the scanner.
import type { Field } from '../../core/columns/types.ts';
import { utf8 } from './values.ts';

/** The record holds a lenient spelling, such as "+1" for a number, on which the reference has no opinion. */
export const UNDECIDED = Symbol('undecided');

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:e([+-]?\d+))?$/i;
const INSTANT = /^(\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(?:\.(\d{1,6}))?Z$/;
const YEAR_1_MICROS = -62_135_596_800_000_000n;
const YEAR_10000_MICROS = 253_402_300_800_000_000n;

type Node = { source: string; value?: unknown; items?: Node[]; members?: [string, Node][] };

/** The row, or undefined for a bad record. */
export function referenceRow(record: Uint8Array, fields: readonly Field[], refusesStrangers: boolean) {
  function convert(node: Node | undefined, { type, required }: Pick<Field, 'type' | 'required'>): any {
    if (!node || node.value === null) return check(!required, null);
    const text = typeof node.value === 'string' ? node.value : node.source;
    const isScalar = node.value !== undefined;
    switch (type.kind) {
      case 'struct': {
        const row = Object.fromEntries(type.fields.map(({ name }) => [name, null]));
        for (const [key, member] of check(node.members, node.members!)) {
          const field = type.fields.find(({ name }) => name === key);
          if (field) row[key] = convert(member, { ...field, required: false });
          else check(!refusesStrangers, null);
        }
        const isWhole = type.fields.every((field) => !field.required || row[field.name] !== null);
        return check(isWhole, row);
      }
      case 'list':
        return check(node.items, node.items!).map((item) => convert(item, type.element));
      case 'map':
        return check(node.members, node.members!)
          .map(([key, member]) => ({ key: check(key.isWellFormed(), key), value: convert(member, type.value) }))
          .filter(({ key }, index, all) => all.findLastIndex((other) => other.key === key) === index);
      case 'json':
        return node.source;
      case 'string':
        return check(isScalar && text.isWellFormed(), text);
      case 'boolean':
        if (typeof node.value === 'string') throw UNDECIDED;
        return check(typeof node.value === 'boolean', node.value);
    }
    if (type.kind === 'timestamp' && INSTANT.test(text)) return instant(text);
    if (typeof node.value === 'string' && !NUMBER.test(text)) throw UNDECIDED;
    check(NUMBER.test(text), null);
    switch (type.kind) {
      case 'int':
        return Number(within(scaled(text, 0), -(2n ** 31n), 2n ** 31n));
      case 'long':
        return within(scaled(text, 0), -(2n ** 63n), 2n ** 63n);
      case 'decimal':
        return within(scaled(text, type.scale), 1n - 10n ** BigInt(type.precision), 10n ** BigInt(type.precision));
      case 'timestamp':
        if (scaled(text, 3) === undefined) throw UNDECIDED;
        return within(scaled(text, 3), YEAR_1_MICROS, YEAR_10000_MICROS);
      case 'float':
        if (liesBetweenFloats(Number(text))) throw UNDECIDED;
        return check(Number.isFinite(Math.fround(Number(text))), Math.fround(Number(text)));
      default:
        return check(Number.isFinite(Number(text)), Number(text));
    }
  }

  try {
    return convert(treeOf(utf8(record).replace(/^\ufeff/, '')), { type: { kind: 'struct', fields }, required: true });
  } catch (error) {
    return error === UNDECIDED ? UNDECIDED : undefined;
  }
}

/** `JSON.parse` judges the syntax, but forgets repeated keys and how values were spelled. */
function treeOf(text: string): Node {
  JSON.parse(text);
  const tokens = [...text.matchAll(/"(?:[^"\\]|\\.)*"|[{}[\]]|[^\s,:{}[\]]+/g)];
  let next = 0;
  function read(): Node {
    const { 0: token, index } = tokens[next++];
    if (token !== '{' && token !== '[') return { source: token, value: JSON.parse(token) };
    const parts: any[] = [];
    while (!/^[}\]]/.test(tokens[next][0])) parts.push(token === '{' ? [read().value, read()] : read());
    return { source: text.slice(index, tokens[next++].index + 1), [token === '{' ? 'members' : 'items']: parts };
  }
  return read();
}

/** The number times ten to the `places`, if that is whole. */
function scaled(text: string, places: number): bigint | undefined {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMBER.exec(text)!;
  const digits = BigInt(sign + whole + fraction);
  const power = Math.max(-200, Math.min(Number(exponent) + places - fraction.length, 200));
  if (power >= 0) return digits * 10n ** BigInt(power);
  return digits % 10n ** BigInt(-power) === 0n ? digits / 10n ** BigInt(-power) : undefined;
}

function instant(text: string): bigint {
  const [, seconds, fraction = ''] = INSTANT.exec(text)!;
  const date = new Date(`${seconds}Z`);
  check(date.toISOString().startsWith(seconds), null);
  return within(BigInt(date.getTime()) * 1000n + BigInt(fraction.padEnd(6, '0')), YEAR_1_MICROS, YEAR_10000_MICROS);
}

/** Rounding to a double first may then round the wrong way. */
function liesBetweenFloats(value: number): boolean {
  const beyond = 2 * value - Math.fround(value);
  return beyond !== value && Math.fround(beyond) === beyond && Number.isFinite(beyond);
}

function within(value: bigint | undefined, least: bigint, end: bigint): bigint {
  return check(value !== undefined && value >= least && value < end, value!);
}

function check<T>(holds: unknown, value: T): T {
  if (!holds) throw new Error('the record is bad');
  return value;
}
