import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isPrimitive } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import { compareScalars, decodeBound } from '../../../core/table/bounds.ts';
import { newDataFileLocation, parseDataFileName } from '../../../core/table/names.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { withFooter } from '../../parquet/read/files.ts';
import { arbitraryTable } from '../../support/arbitrary.ts';
import { seededRandom } from '../../support/random.ts';
import { memoryStore } from '../../support/stores.ts';
import { layoutOf, openLake, sortKey, tableFields } from './lake.ts';

const fields = tableFields({ key: 'int', note: 'string' });
const layout = layoutOf(fields, [sortKey(1)]);
const upTo = (length: number, from = 0, step = 1) => Array.from({ length }, (_, index) => from + index * step);
const rowsWith = (keys: number[]) => keys.map((key) => ({ key, note: `note ${Math.imul(key, 0x9e3779b1)}` }));
const shuffled = (length: number) => upTo(length).map((index) => (index * 7919) % length);

test('any files, keys, deletes, ranges and memory give what a plain sort gives', async () => {
  const seen = { spilled: 0, copied: 0, deleted: 0, split: 0 };
  const property = fc.asyncProperty(
    arbitraryTable({ depth: 2, minRows: 1, maxRows: 120 }),
    fc.nat(),
    async (table, seed) => {
      const { below, pick, random } = seededRandom(seed);
      const keyFields = table.fields.filter((field) => isPrimitive(field.type) && random() < 0.7).slice(0, 3);
      const keys = keyFields.map((field) =>
        sortKey(field.id!, { descending: random() < 0.5, nullsFirst: random() < 0.5 }),
      );
      const compare = (a: any, b: any) => {
        for (const [index, { name }] of keyFields.entries()) {
          const [x, y, { descending, nullsFirst }] = [a[name], b[name], keys[index]];
          const order =
            x === null || y === null
              ? (+(x !== null) - +(y !== null)) * (nullsFirst ? 1 : -1)
              : compareScalars(x, y) * (descending ? -1 : 1);
          if (order) return order;
        }
        return 0;
      };
      const serial = { name: 'serial', type: { kind: 'int' as const }, required: true, id: 1000 };
      const target = layoutOf([...table.fields, serial], keys);
      const all = table.rows.map((row, index) => ({ ...row, serial: index }));
      const settings = { rowGroupMaxRows: pick([5, 20, 1000]) };
      const lake = openLake();
      const fileCount = 1 + below(6);
      const inputs = [];
      const kept = [];
      for (const rows of Map.groupBy(all, () => below(fileCount)).values()) {
        if (random() < 0.7) rows.sort(compare);
        const file = await lake.write(target, rows, { settings });
        const gone = random() < 0.3 ? upTo(rows.length).filter(() => random() < 0.3) : [];
        inputs.push({
          file,
          deletes: gone.length > 0 ? [await lake.positionDeletes(gone.map((at) => [file, at]))] : [],
        });
        kept.push(...rows.filter((_, at) => !gone.includes(at)));
      }
      const cutRows = keys.length > 0 ? upTo(below(3)).map(() => pick(all)) : [];
      const cuts = cutRows
        .sort(compare)
        .flatMap((row: any) => (row[keyFields[0].name] === null ? [] : [row[keyFields[0].name]]));
      const parts = [];
      for (const [index, to] of [...cuts, undefined].entries()) {
        const range = { from: cuts[index - 1], to };
        parts.push(await lake.rewrite(target, inputs, { settings, range, memoryBytes: pick([2 * KiB, 200 * MiB]) }));
      }

      const rows = parts.flatMap((part) => part.rows);
      const bySerial = (a: any, b: any) => a.serial - b.serial;
      expect(rows.toSorted(bySerial)).toEqual(kept.toSorted(bySerial));
      expect(rows.map((row) => row.serial)).toEqual(
        (keys.length > 0 ? rows.toSorted(compare) : kept).map((row) => row.serial),
      );
      expect(parts.reduce((sum, part) => sum + part.rowsRead, 0)).toBe(all.length);
      expect(parts.reduce((sum, part) => sum + part.rowsDeleted, 0)).toBe(all.length - kept.length);
      expect(await lake.list('/spill/')).toEqual([]);
      seen.spilled += +parts.some((part) => part.bytesSpilled > 0);
      seen.copied += +parts.some((part) => part.rowGroupsCopied > 0);
      seen.deleted += +(kept.length < all.length);
      seen.split += +(parts.length > 1);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 120 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(10);
});

describe('merging', () => {
  test('full-size files that all span the same keys come out sorted, with disjoint ranges', async () => {
    const lake = openLake();
    const keysOf = (file: number) => upTo(30_000).map((row) => Math.floor((row + file / 6) / 30));
    const inputs = await Promise.all(
      upTo(6).map((file) =>
        lake.write(
          layout,
          keysOf(file).map((key, row) => ({ key, note: `${file} ${row}` })),
        ),
      ),
    );
    const settings = { fileBytes: inputs[0].sizeBytes, rowGroupBytes: inputs[0].sizeBytes / 2 };
    const { files, rows, bytesSpilled } = await lake.rewrite(layout, inputs, { settings, run: 'abcd1234' });

    expect(rows.map((row) => row.key).join()).toBe(
      upTo(6)
        .flatMap(keysOf)
        .sort((a, b) => a - b)
        .join(),
    );
    expect(new Set(rows.map((row) => row.note)).size).toBe(180_000);
    expect(files.length).toBeGreaterThan(3);
    const bounds = files
      .flatMap(({ metrics }) => [metrics.get(1)!.lower!, metrics.get(1)!.upper!])
      .map((bound) => decodeBound(bound, fields[0].type) as number);
    expect(bounds).toEqual(bounds.toSorted((a, b) => a - b));
    for (const file of files)
      expect([file.sortOrderId, parseDataFileName(file.location)?.run]).toEqual([1, 'abcd1234']);
    expect(bytesSpilled).toBe(0);
  });

  test('a false claim of order is found out', async () => {
    const lake = openLake();
    const file = await lake.write(layout, rowsWith([...upTo(10_000, 1), 0]));
    const bytes = withFooter(Buffer.from((await lake.store.read(file.location))!), (footer) => {
      footer.row_groups[0].sorting_columns = [{ column_idx: 0, descending: false, nulls_first: true }];
    });
    await lake.store.put(file.location, bytes);
    const { rows } = await lake.rewrite(layout, [{ ...file, sizeBytes: bytes.length, sortOrderId: 1 }], {
      settings: { rowGroupMaxRows: 20_000 },
    });
    expect(rows).toEqual(rowsWith(upTo(10_001)));
  });

  test('sorted rows that claim nothing are not spilled, however little memory there is', async () => {
    const lake = openLake();
    const inputs = await Promise.all([0, 1].map((from) => lake.write(layoutOf(fields), rowsWith(upTo(8000, from, 2)))));
    expect(await lake.rewrite(layout, inputs, { memoryBytes: 100 * KiB })).toMatchObject({
      bytesSpilled: 0,
      rows: rowsWith(upTo(16_000)),
    });
  });

  test('many files that do not overlap need no second pass', async () => {
    const lake = openLake();
    const inputs = await Promise.all(upTo(200).map((file) => lake.write(layout, rowsWith(upTo(10, file * 10)))));
    expect(await lake.rewrite(layout, inputs.toReversed(), { memoryBytes: MiB })).toMatchObject({
      bytesSpilled: 0,
      rows: rowsWith(upTo(2000)),
    });
  });

  test('too many overlapping files are merged in several passes', async () => {
    const lake = openLake();
    const inputs = await Promise.all(upTo(40).map((file) => lake.write(layout, rowsWith(upTo(100, file, 40)))));
    const { rows, bytesSpilled } = await lake.rewrite(layout, inputs, { memoryBytes: 12 * MiB });
    expect(rows).toEqual(rowsWith(upTo(4000)));
    expect(bytesSpilled).toBeGreaterThan(0);
  });

  test('files of very many columns, whose spilled runs hold more than others, are merged in passes that end', async () => {
    const lake = openLake();
    const names = upTo(500).map((index) => `c${index}`);
    const wide = layoutOf(tableFields(Object.fromEntries(names.map((name) => [name, 'int']))), [sortKey(1)]);
    const rowsOf = (keys: number[]) => keys.map((key) => Object.fromEntries(names.map((name) => [name, key])));
    const inputs = await Promise.all(upTo(20).map((file) => lake.write(wide, rowsOf(upTo(2, file, 20)))));
    const { rows, bytesSpilled } = await lake.rewrite(wide, inputs, {
      memoryBytes: 90 * MiB,
      settings: { rowGroupBytes: 8 * MiB },
    });
    expect(rows).toEqual(rowsOf(upTo(40)));
    expect(bytesSpilled).toBeGreaterThan(0);
  });

  test('a range reads only the row groups that touch it', async () => {
    const store = memoryStore();
    let bytesRead = 0;
    const read = (location: string, range: any) => (
      (bytesRead += location === file?.location ? range.end - range.start : 0),
      store.read(location, range)
    );
    const lake = openLake({ ...store, read });
    const file = await lake.write(layout, rowsWith(upTo(100_000)), {
      settings: { rowGroupMaxRows: 5000, compression: 'none' },
    });
    expect((await lake.rewrite(layout, [file], { range: { from: 12_000, to: 18_000 } })).rows).toEqual(
      rowsWith(upTo(6000, 12_000)),
    );
    expect(bytesRead).toBeLessThan(file.sizeBytes / 6);
  });

  test('footers are merged, and the settings have the last word', async () => {
    const lake = openLake();
    const footer = (from: number) => ({ team: 'old', owner: 'ops', 'varve.ranges': `{"t-0":[[${from},${from + 5}]]}` });
    const inputs = await Promise.all(
      [0, 5].map((from) => lake.write(layout, rowsWith([from]), { footer: footer(from) })),
    );
    const { files } = await lake.rewrite(layout, inputs, { settings: { metadata: { team: 'new' } } });
    expect((await lake.open(files[0])).keyValues).toEqual({
      team: 'new',
      owner: 'ops',
      'varve.ranges': '{"t-0":[[0,10]]}',
    });
  });
});

describe('a well-sized row group', () => {
  const settings = { rowGroupMaxRows: 1000 };

  test('is copied unless it overlaps another or has deletes', async () => {
    const lake = openLake();
    const file = await lake.write(layout, rowsWith(upTo(5000, 0, 2)), { settings });
    const inputs = [
      { file, deletes: [await lake.positionDeletes([[file, 4999]])] },
      await lake.write(layout, rowsWith([2501])),
    ];
    const { rows, files, rowGroupsCopied } = await lake.rewrite(layout, inputs, { settings });
    expect(rowGroupsCopied).toBe(3);
    expect(rows).toEqual(rowsWith([...upTo(4999, 0, 2), 2501].sort((a, b) => a - b)));
    expect(decodeBound(files[0].metrics.get(1)!.lower!, fields[0].type)).toBe(0);
  });

  test.each([
    ['codec', { compression: 'snappy' as const }, layout],
    ['encodings', { encodings: 'modern' as const }, layout],
    ['size', { rowGroupMaxRows: 100 }, layout],
    ['schema', {}, layoutOf([fields[0], { ...fields[1], name: 'remark' }])],
  ])('is encoded again when it differs in %s', async (_, differences, written) => {
    const lake = openLake();
    const file = await lake.write(written, rowsWith(upTo(2000)), { settings: { ...settings, ...differences } });
    expect(await lake.rewrite(layout, [file], { settings })).toMatchObject({ rowGroupsCopied: 0, rowsRead: 2000 });
  });

  test('is not copied with a damaged page', async () => {
    const lake = openLake();
    const file = await lake.write(layout, rowsWith(upTo(1000)), { settings });
    const bytes = (await lake.store.read(file.location))!;
    const at = (await lake.open(file)).footer.row_groups[0].columns[1].meta_data!.data_page_offset + 100;
    await lake.store.put(file.location, bytes.with(at, bytes[at] ^ 1));
    await expect(lake.rewrite(layout, [file], { settings })).rejects.toThrow('fails its checksum');
  });
});

test.each([
  ['sorted', [sortKey(1, { descending: true })]],
  ['unsorted', []],
])('files of an older spec and schema come out in the partitions of a %s table', async (_, keys) => {
  const lake = openLake();
  const spec = {
    id: 1,
    fields: [{ id: 1000, name: 'shop', sourceId: 2, transform: { kind: 'truncate' as const, width: 1 } }],
  };
  const current = layoutOf(tableFields({ key: 'long', shop: 'string', added: 'double' }), keys, spec);
  const rows = shuffled(3000).map((key) => ({ key, note: [null, `a${key}`, `b${key}`][key % 3] }));
  const { files, rowsByFile } = await lake.rewrite(current, [await lake.write(layoutOf(fields), rows)], {
    memoryBytes: 200 * KiB,
  });

  expect(files.map((file) => [file.specId, file.partition])).toEqual([
    [1, [null]],
    [1, ['a']],
    [1, ['b']],
  ]);
  rowsByFile.forEach((found, index) => {
    const wanted = rows
      .filter(({ key }) => key % 3 === index)
      .map(({ key, note }) => ({ key: BigInt(key), shop: note, added: null }));
    const sort = (some: any[]) => some.toSorted((a, b) => Number(b.key - a.key));
    expect(keys.length > 0 ? found : sort(found)).toEqual(sort(wanted));
  });
});

describe('a task that fails', () => {
  const options = { memoryBytes: 300 * KiB, settings: { fileBytes: 20 * KiB } };

  async function expectNoTrace(lake: ReturnType<typeof openLake>, input: string) {
    expect(await lake.list('/')).toEqual([input]);
    expect(await lake.store.abortUploads('/', () => true)).toBe(0);
  }

  test('when it is stopped leaves nothing behind', async () => {
    const lake = openLake();
    const file = await lake.write(layout, rowsWith(shuffled(10_000)));
    const stop = new AbortController();
    const progress = (done: number) => done > 8000 && stop.abort(new Error('stopped'));
    await expect(lake.rewrite(layout, [file], { ...options, signal: stop.signal, progress })).rejects.toThrow(
      'stopped',
    );
    await expectNoTrace(lake, file.location);
  });

  test('at any read leaves nothing behind', async () => {
    const store = memoryStore();
    let readsLeft = Infinity;
    const read = async (location: string, range: any) => {
      const isInput = location === file.location || location.startsWith('/spill/');
      if (isInput && readsLeft-- === 0) throw new VarveError('unavailable', 'no answer');
      return store.read(location, range);
    };
    const lake = openLake({ ...store, read });
    const file = await lake.write(layout, rowsWith(shuffled(10_000)));
    for (const reads of upTo(6)) {
      readsLeft = reads;
      await expect(lake.rewrite(layout, [file], options)).rejects.toMatchObject({ kind: 'unavailable' });
      await expectNoTrace(lake, file.location);
    }
  });

  test('for want of disk names the setting', async () => {
    const lake = openLake();
    const file = await lake.write(layout, rowsWith(shuffled(10_000)));
    const task = lake.rewrite(layout, [file], { ...options, spill: { folder: '/spill', maxBytes: 50 * KiB } });
    await expect(task).rejects.toMatchObject({
      message: expect.stringContaining('50 KiB of disk in /spill'),
      fix: 'raise limits.spill_size',
    });
    await expectNoTrace(lake, file.location);
  });

  test('by being killed has its spill removed by a much later one', async () => {
    const lake = openLake();
    const spillLayout = { ...layout, dataLocation: `/spill/varve-spill-${process.getuid!()}` };
    const [old, fresh] = [0, Date.now()].map((ms) =>
      newDataFileLocation(spillLayout, '', { ...lake.runtime, now: () => ms }),
    );
    for (const location of [old, fresh]) await lake.store.put(location, Buffer.of(1));
    await lake.rewrite(layout, [await lake.write(layout, rowsWith(shuffled(10_000)))], options);
    expect(await lake.list('/spill/')).toEqual([fresh]);
  });
});
