import { expect } from 'vitest';
import { withIds } from '../support/arbitrary.ts';
import { python, spelled } from '../support/python.ts';
import { openBytes, parquetOf, rowsFrom, withFooter } from '../parquet/read/files.ts';
import { damage, type Dice, fuzz } from './fuzz.ts';
import { expectSame, randomFields, randomValue } from './values.ts';

const OUTCOMES = ['damaged and read', 'refused'];
const LEAVES = ['boolean', 'int', 'long', 'float', 'double', 'string', 'string', 'binary', 'fixed(3)', 'timestamp'];

/** Each column has its own number of distinct values, length of runs and share of nulls. */
function randomFile(dice: Dice, rowCount: number) {
  const { below, pick, times } = dice;
  const fields = withIds(randomFields(dice, [...LEAVES, 'decimal(9, 2)', 'decimal(30, 2)']).slice(0, 4));
  const columns = fields.map((field) => {
    const required = field.required || dice.oneIn(2);
    const distinct = times(Math.min(2 ** below(11), rowCount), () => randomValue(dice, { ...field, required }));
    const runLength = pick([1, 1, 5, 200]);
    let value = pick(distinct);
    return () => (dice.oneIn(runLength) ? (value = pick(distinct)) : value);
  });
  const rows = times(rowCount, () => Object.fromEntries(fields.map(({ name }, index) => [name, columns[index]()])));
  const bytes = parquetOf(fields, rows, {
    compression: pick(['zstd', 'zstd', 'snappy', 'gzip', 'lz4', 'none']),
    encodings: pick(['compatible', 'modern']),
    pageBytes: pick([64, 2000, 1_000_000]),
  });
  return { rows, bytes };
}

function randomOptions({ pick }: Dice) {
  return { batchBytes: pick([3000, 50_000, 4_000_000]), fetchBytes: pick([1, 16_000_000]) };
}

/** The rows, or undefined after a refusal that names the file and a fix. Any other error is a fault. */
async function readOrRefuse(dice: Dice, bytes: Uint8Array) {
  try {
    return await rowsFrom((await openBytes(bytes)).reader.read(randomOptions(dice)));
  } catch (error: any) {
    const refusal = { kind: 'unreadable', message: expect.stringContaining('a.parquet'), fix: expect.any(String) };
    expect(error, error.stack).toMatchObject(refusal);
    dice.note('refused');
  }
}

fuzz("varve's own files read back equal, in any batches and ranges", 40, [], async (dice) => {
  const { rows, bytes } = randomFile(dice, 1 + dice.below(dice.pick([20, 300, 3000, 3000, 3000, 25_000])));
  const { reader } = await openBytes(bytes);
  expectSame(await rowsFrom(reader.read(randomOptions(dice))), rows);
  const start = dice.below(rows.length);
  const range = { start, end: Math.min(start + dice.below(500), rows.length) };
  const part = await rowsFrom(reader.readRowGroup(0, { ...randomOptions(dice), rows: range }));
  expectSame(part, rows.slice(range.start, range.end));
});

const SEEDS_AT_ONCE = 150;
const foreign = new Map<number, { file: string; values: unknown[] | null }[]>();

fuzz("pyarrow's files, with no checksums, are refused or read as it reads them", 150, OUTCOMES, async (dice) => {
  if (!foreign.has(dice.seed)) {
    const seeds = dice.times(Math.min(SEEDS_AT_ONCE, dice.lastSeed - dice.seed + 1), (index) => dice.seed + index);
    const cases = await python(
      'import damaged_files; result = [damaged_files.cases(seed, 8) for seed in input]',
      seeds,
    );
    foreign.clear();
    seeds.forEach((seed, index) => foreign.set(seed, cases[index]));
  }
  for (const [index, { file, values }] of foreign.get(dice.seed)!.entries()) {
    const rows = await readOrRefuse(dice, Buffer.from(file, 'base64'));
    if (index > 0 && !(rows && values)) continue;
    expectSame(
      rows?.map(({ v }) => spelled(v)),
      values,
      () => `file ${index}, ${file}`,
    );
    if (index > 0) dice.note('damaged and read');
  }
});

const EDGE_NUMBERS = [-1, 0, 1, 2, 3, 255, 2 ** 24, 2 ** 31 - 1, -(2 ** 31)];

/** Where each number and each list lies. */
function placesIn(holder: any): [any, string][] {
  return Object.entries(holder).flatMap(([key, value]) => {
    if (typeof value === 'number') return [[holder, key]];
    if (typeof value !== 'object' || value instanceof Uint8Array) return [];
    return Array.isArray(value) ? [[holder, key], ...placesIn(value)] : placesIn(value);
  });
}

fuzz('a file with a damaged footer gives rows or a refusal', 100, OUTCOMES, async (dice) => {
  const { bytes } = randomFile(dice, 1 + dice.below(30));
  const footerStart = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);
  const changeBytes = () => {
    const footer = damage(dice, bytes.subarray(footerStart, -8));
    const length = new Uint8Array(Uint32Array.of(footer.length).buffer);
    return Buffer.concat([bytes.subarray(0, footerStart), footer, length, bytes.subarray(-4)]);
  };
  const changeValue = () =>
    withFooter(bytes, (footer) => {
      const [holder, key] = dice.pick(placesIn(footer));
      const value = holder[key];
      holder[key] = Array.isArray(value)
        ? dice.pick([value.slice(1), value.toReversed(), [...value, ...value]])
        : dice.pick([value - 1, value + 1, dice.pick(EDGE_NUMBERS)]);
    });
  for (let round = 0; round < 15; round++) {
    if (await readOrRefuse(dice, dice.pick([changeBytes, changeValue])())) dice.note('damaged and read');
  }
});
