// Random schemas and values, in the form that `batchOf` takes, with a taste for edges.
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import type { DataType, Field } from '../../core/columns/types.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { parseFieldType } from '../../core/config/type-text.ts';
import type { Decoder } from '../../core/pipeline/format.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { damage, type Dice } from './fuzz.ts';

const NAMES = ['a', 'id', 'ts', 'user', 'user_id', 'user_ids', 'a_rather_long_name_of_a_field', 'value', 'v1', 'v2'];
const CHARACTERS = [...'abcxyz019 ,;:{}[]"\\/\n\t\0\x7fé김😀\u2028\ufffd\u{10ffff}'];

/** `leaves` are the primitive types to choose from, as users spell them. */
export function randomFields(dice: Dice, leaves: readonly string[], depth = 2): Field[] {
  const kinds = dice.oneIn(4) ? [dice.pick(leaves)] : leaves;
  const field = (name: string, depth: number): Field => ({ name, type: type(depth), required: dice.oneIn(8) });
  const members = (depth: number) =>
    [...new Set(dice.times(1 + dice.below(4 + 3 * depth), () => dice.pick(NAMES)))].map((name) => field(name, depth));
  function type(depth: number): DataType {
    if (depth === 0 || !dice.oneIn(4)) return parseFieldType(dice.pick(kinds)).type;
    const key: Field = { name: 'key', type: { kind: 'string' }, required: true };
    return dice.pick<() => DataType>([
      () => ({ kind: 'struct', fields: members(depth - 1) }),
      () => ({ kind: 'list', element: field('element', depth - 1) }),
      () => ({ kind: 'map', key, value: field('value', depth - 1) }),
    ])();
  }
  return members(depth);
}

export function randomValue(dice: Dice, { type, required }: Pick<Field, 'type' | 'required'>): any {
  if (!required && dice.oneIn(6)) return null;
  const { below, times } = dice;
  switch (type.kind) {
    case 'boolean':
      return dice.oneIn(2);
    case 'int':
      return Number(randomInteger(dice, 32));
    case 'long':
      return randomInteger(dice, 64);
    case 'timestamp':
      return randomInteger(dice, 56);
    case 'decimal':
      return randomInteger(dice, 128) % 10n ** BigInt(type.precision);
    case 'float':
      return Math.fround(randomDouble(dice));
    case 'double':
      return randomDouble(dice);
    case 'string':
      return randomText(dice);
    case 'binary':
      return new Uint8Array(dice.bytes(below(12)));
    case 'fixed':
      return new Uint8Array(dice.bytes(type.length));
    case 'struct':
      return Object.fromEntries(type.fields.map((field) => [field.name, randomValue(dice, field)]));
    case 'list':
      return times(below(4), () => randomValue(dice, type.element));
    case 'map':
      return [...new Set(times(below(4), () => randomText(dice)))].map((key) => {
        return { key, value: randomValue(dice, type.value) };
      });
  }
  throw new Error(`there are no random values of ${type.kind}`);
}

/** Of any magnitude, and often next to a power of two or of ten. */
export function randomInteger({ below, pick, bytes }: Dice, bits: number): bigint {
  const step = BigInt(below(3) - 1);
  const magnitude = pick([
    () => 2n ** BigInt(below(bits)) + step,
    () => 10n ** BigInt(below(bits * 0.3)) + step,
    () => BigInt.asUintN(below(bits), BigInt(`0x${bytes(bits / 8).toString('hex')}`)),
  ])();
  return BigInt.asIntN(bits, pick([1n, 1n, -1n]) * magnitude);
}

function randomDouble({ below, pick, random, bytes }: Dice): number {
  return pick([
    () => below(100_000) / 100,
    () => (random() + random() / 2 ** 32 - 0.5) * 10 ** below(20),
    () => bytes(8).readDoubleLE(),
    () => pick([0, -0, NaN, Infinity, -Infinity, 5e-324, Number.MAX_VALUE]),
  ])();
}

export function randomText({ below, pick, times }: Dice): string {
  const variety = pick([3, 9, 9, CHARACTERS.length]);
  return times(below(pick([3, 10, 40])), () => CHARACTERS[below(variety)]).join('');
}

/** Each record's row, or undefined if it is bad. */
export function decodeEach(decoder: Decoder, records: readonly Uint8Array[]) {
  const raw = rawBatchOf(records);
  const { batch, bad } = decoder.decode(raw);
  expect(Buffer.concat(records).equals(raw.bytes), 'the input is as it was').toBe(true);
  expectSame(
    [...batch.origins!, ...bad.map(({ record }) => record)].sort((a, b) => a - b),
    [...records.keys()],
    () => 'each record is a row or bad',
  );
  const rows = rowsOf(batch);
  return records.map((_, record) => rows[batch.origins!.indexOf(record)]);
}

/** Damages about half of the records. Each clean one, and each damaged one that is read, must give the reference's row. */
export function expectReadAlike(
  dice: Dice,
  decoder: Decoder,
  clean: readonly Buffer[],
  referenceRow: (record: Buffer) => unknown,
  schema: string,
): void {
  const records = clean.map((record) => (dice.oneIn(2) ? damage(dice, record) : record));
  for (const [index, row] of decodeEach(decoder, records).entries()) {
    const record = records[index];
    const isClean = record === clean[index];
    dice.note(isClean ? 'clean' : row ? 'damaged and read' : 'refused');
    // A reference may trust a list's count, as avsc does, so it is not asked about what varve refuses.
    if (!isClean && !row) continue;
    expectSame(row, referenceRow(record), () => `${record.toString('hex')} as ${schema}`);
  }
}

/** `toEqual` alone would take most of a fuzzer's time. */
export function expectSame(actual: unknown, expected: unknown, describe: () => string = () => ''): void {
  if (!isDeepStrictEqual(actual, expected)) expect(actual, describe()).toEqual(expected);
}

export function utf8(bytes: Uint8Array): string {
  return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
}
