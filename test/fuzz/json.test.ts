import { JsonDecoder } from '../../connectors/formats/json/decoder.ts';
import { formatScalar } from '../../core/columns/text.ts';
import type { Field } from '../../core/columns/types.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { decodeLearning } from '../support/decoding.ts';
import { damage, type Dice, fuzz } from './fuzz.ts';
import { referenceRow, UNDECIDED } from './json-reference.ts';
import { decodeEach, expectSame, randomFields, randomInteger, randomText, randomValue } from './values.ts';

const LEAVES = [
  'boolean',
  'int',
  'long',
  'long',
  'float',
  'double',
  'double',
  'string',
  'string',
  'string',
  'json',
  'timestamp(ms)',
  'timestamp(ms)',
  'decimal(9, 2)',
  'decimal(18, 4)',
  'decimal(38, 6)',
];
const TOKENS = [...'{}[]",:\\ \n019.-+eE', 'null', 'true', '\\u', '\\ud83d', '\\"', '"a":1,', 'é', '\ufeff'];

/** A producer's records mostly look alike, which the scanner counts on. One choice in `steadiness` departs from that. */
function producer(dice: Dice, fields: Field[]) {
  const { below, pick, times } = dice;
  const steadiness = pick([3, 30, 300]);
  const [comma, colon] = pick([
    [',', ':'],
    [',', ':'],
    [', ', ': '],
    [',\n  ', ' : '],
  ]);
  const isOdd = () => dice.oneIn(steadiness);
  const space = () => (isOdd() ? pick([' ', '\r\n', '\t ']) : '');
  const digits = (most: number) => times(1 + below(most), () => below(10)).join('');
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const quoted = (text: string) => (isOdd() ? `"${text.replace(/[^]/g, escaped)}"` : JSON.stringify(text));
  const joined = (items: string[]) => space() + items.map((item) => item + space()).join(comma);
  const object = (pairs: string[][]) => `{${joined(pairs.map(([key, text]) => quoted(key) + space() + colon + text))}}`;
  const fraction = () => `${pick(['', '', '-'])}${BigInt(digits(pick([1, 4, 12])))}.${digits(pick([2, 6, 17, 25]))}`;
  const anything = (): string =>
    pick([
      fraction,
      () => `${randomInteger(dice, 72)}${pick(['', '', '.0', 'e2', 'E-1', 'e+400', '0e-1'])}`,
      () => pick(['null', 'true', 'false', '-0', '[]', '{}']),
      () => quoted(randomText(dice)),
      () => `[${joined(times(below(3), anything))}]`,
      () => object(times(below(3), () => [randomText(dice), anything()])),
    ])();

  function spell({ type, required }: Pick<Field, 'type' | 'required'>): string {
    if (!required && dice.oneIn(10)) return 'null';
    if (type.kind === 'json' || (isOdd() && dice.oneIn(3))) return anything();
    if (type.kind === 'list') return `[${joined(times(below(4), () => spell(type.element)))}]`;
    if (type.kind === 'map') return object(times(below(4), () => [randomText(dice), spell(type.value)]));
    if (type.kind === 'struct') {
      const pairs = type.fields.filter(() => !isOdd()).map((field) => [field.name, spell(field)]);
      const again = pick(type.fields);
      if (isOdd())
        pairs.splice(
          below(pairs.length),
          0,
          pick([
            [again.name, spell(again)],
            ['other', anything()],
          ]),
        );
      return object(isOdd() ? pairs.reverse() : pairs);
    }
    const value = randomValue(dice, { type, required: true });
    if (type.kind === 'string') return quoted(value);
    if (type.kind === 'timestamp') return dice.oneIn(3) ? quoted(formatScalar(value, type)) : String(value / 1000n);
    const isReal = type.kind === 'float' || type.kind === 'double';
    const text = isReal && (dice.oneIn(2) || !Number.isFinite(value)) ? fraction() : formatScalar(value, type);
    return isOdd() ? quoted(text) : text;
  }

  return () => {
    const record = Buffer.from(space() + spell({ type: { kind: 'struct', fields }, required: true }) + space());
    return dice.oneIn(4) ? damage(dice, record, TOKENS) : record;
  };
}

fuzz('JSON records are refused or read exactly as a reference has it', 300, ['read', 'refused'], (dice) => {
  const fields = randomFields(dice, LEAVES);
  const policy = dice.pick(['ignore', 'reject', 'add'] as const);
  const decoder = new JsonDecoder(fields, policy);
  const next = producer(dice, fields);
  for (let batch = 0; batch < 3; batch++) {
    const records = dice.times(dice.below(40), next);
    for (const [index, row] of decodeEach(decoder, records).entries()) {
      const expected = referenceRow(records[index], fields, policy === 'reject');
      if (expected === UNDECIDED) continue;
      expectSame(row, expected, () => `${records[index]} as ${JSON.stringify(fields)}`);
      dice.note(row ? 'read' : 'refused');
    }
  }
});

fuzz('with no schema, every JSON object keeps its row', 100, ['read', 'refused'], (dice) => {
  const records = dice.times(30, producer(dice, randomFields(dice, LEAVES)));
  const format = { decoder: (fields, policy) => new JsonDecoder(fields, policy) };
  const { batch, bad } = decodeLearning(format, rawBatchOf(records));
  const objects = [...records.keys()].filter((index) => referenceRow(records[index], [], false));
  expectSame([...batch.origins!], objects, () => JSON.stringify(bad));
  if (batch.length > 0) dice.note('read');
  if (bad.length > 0) dice.note('refused');
});
