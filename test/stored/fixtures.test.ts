import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { STATE_VERSION } from '../../core/table/state-version.ts';
import { readBytes } from '../parquet/read/files.ts';
import { jsonLines } from '../support/cli.ts';
import { BUCKET, FIXTURES, recordOf, StoredLake } from './lake.ts';

const STORED_RECORDS = 260;
const DELETED_ID = 7;
const upTo = (length: number) => Array.from({ length }, (_, index) => index);
const byId = (rows: any[]) => rows.toSorted((a, b) => Number(a.id - b.id));

function rowsUpTo(end: number) {
  return upTo(end)
    .map(recordOf)
    .filter(({ price }) => price !== 'none')
    .map(({ id, ts, shop }) => ({ id: BigInt(id), ts: BigInt(ts) * 1000n, price: BigInt(id * 25), shop }));
}

async function unpacked(version: number) {
  const lake = new StoredLake();
  await lake.unpack(readFileSync(join(FIXTURES, `v${version}.zip.gz`)));
  lake.day = 30;
  await lake.store.put(
    `${BUCKET}input/new.jsonl`,
    Buffer.from(jsonLines(upTo(20).map((n) => recordOf(STORED_RECORDS + n)))),
  );
  return lake;
}

describe.each(upTo(STATE_VERSION).map((index) => index + 1))('what format version %i stored', (version) => {
  const expected = rowsUpTo(STORED_RECORDS + 20);

  /** Only the new file is read, and compaction and upkeep change no row. */
  async function resume(name: any, check: (lake: StoredLake) => Promise<void>) {
    const lake = await unpacked(version);
    const [, note] = Object.entries(await lake.objects()).find(([key]) => key.match(`^${name}/.*_varve-expired-`))!;
    const [expiredList] = JSON.parse(String(Buffer.from(note))).manifestLists;
    expect(await lake.store.stat(expiredList)).toBeDefined();
    const checkAll = async () => {
      await check(lake);
      const rejected = (await lake.rows(`${name}_rejects`)).map(({ value }: any) =>
        JSON.parse(`${Buffer.from(value)}`),
      );
      expect(byId(rejected)).toEqual(upTo(28).map((index) => recordOf(index * 10 + 9)));
    };
    expect(await lake.run(name)).toMatchObject({ rowCount: 18, rejectCount: 2 });
    await checkAll();
    const report = await lake.compact(name);
    expect(report).toMatchObject({ failures: [], finished: true });
    expect(await lake.store.stat(expiredList)).toBeUndefined();
    await checkAll();
    expect(await lake.run(name)).toMatchObject({ rowCount: 0, rejectCount: 0 });
    return report;
  }

  test('a table with a view, rejects, a tag and a delete resumes and compacts', async () => {
    const report = await resume('events', async (lake) => {
      const kept = expected.filter(({ id }) => Number(id) !== DELETED_ID);
      expect(byId(await lake.rows('events'))).toEqual(kept);
      expect(byId(await lake.rows('by_id'))).toEqual(kept);
      expect(byId(await lake.rows('events', 'first'))).toEqual(rowsUpTo(20));
    });
    expect(report.after).toEqual({ fileCount: 2, depth: 1 });
  });

  test('routes resume and compact', async () => {
    await resume('routed', async (lake) => {
      for (const shop of 'ab')
        expect(byId(await lake.rows(`routed_${shop}`))).toEqual(expected.filter((row) => row.shop === shop));
    });
  });

  test('a plain folder resumes and compacts', async () => {
    const report = await resume('plain', async (lake) => {
      const visible = Object.entries(await lake.objects()).filter(([name]) => /^plain\/day=.*\.parquet$/.test(name));
      expect(byId((await Promise.all(visible.map(([, bytes]) => readBytes(bytes)))).flat())).toEqual(expected);
    });
    expect(report.after).toEqual({ fileCount: 2, depth: 1 });
  });
});

describe('what a later release stored', () => {
  const later = { kind: 'unreadable', message: expect.stringContaining('a later release'), fix: 'upgrade varve' };

  async function withLater(key: string, value: string) {
    const lake = await unpacked(STATE_VERSION);
    await (await lake.table('events')).commit((draft) => draft.setProperties({ [key]: value }));
    return { lake, before: await lake.objects() };
  }

  test.each(['position.events', 'fields.events', 'pending', 'views'])('in varve.%s stops a run', async (key) => {
    const { lake } = await withLater(`varve.${key}`, JSON.stringify({ version: STATE_VERSION + 1 }));
    const rows = await lake.rows('events');
    await expect(lake.run('events')).rejects.toMatchObject(later);
    expect(await lake.rows('events')).toEqual(rows);
  });

  test('for a whole table stops runs, compaction and upkeep, which change nothing, and leaves it readable', async () => {
    const { lake, before } = await withLater('varve.state-version', String(STATE_VERSION + 1));
    await expect(lake.run('events')).rejects.toMatchObject(later);
    await expect(lake.compact('events')).rejects.toMatchObject(later);
    expect(await lake.objects()).toMatchObject(before);
    expect(await lake.rows('events')).toHaveLength(rowsUpTo(STORED_RECORDS).length - 1);
  });
});
