import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { python } from '../support/python.ts';
import { services, uniqueName } from '../support/services.ts';
import { openLake, range, rowsWith } from './lake.ts';

// Spark is slow to start, so one session takes turns with the test, through files.
const TAKE_TURNS = `
    import pathlib, time
    folder, table, turns = pathlib.Path(input[0]), input[1], input[2]
    spark = readers.spark()
    for turn, statements in enumerate(turns):
        while not (folder / f"go-{turn}").exists():
            assert folder.exists(), "the test has ended"
            time.sleep(0.02)
        spark.sql(f"REFRESH TABLE {table}")
        result = [[list(row) for row in spark.sql(text.replace("{table}", table)).collect()] for text in statements]
        (folder / f"done-{turn}").touch()
`;

test('rows that Spark deletes before and during compaction stay deleted, and its old spec is replaced', async () => {
  const name = `compaction.${uniqueName()}`;
  const lake = await openLake({ sink: { table: name, catalog: { type: 'rest', uri: services.restUri } } });
  for (const file of range(3)) await lake.append(rowsWith(range(100, file * 100), (id) => id % 100, 2));
  const deleteMode = (mode) => `ALTER TABLE {table} SET TBLPROPERTIES ('write.delete.mode' = '${mode}')`;
  const turns = [
    [
      deleteMode('merge-on-read'),
      'DELETE FROM {table} WHERE id = 7',
      "INSERT INTO {table} VALUES (300, 50, 0, 'from Spark')",
      'ALTER TABLE {table} ADD PARTITION FIELD shop',
    ],
    ['DELETE FROM {table} WHERE id = 107'],
    [deleteMode('copy-on-write'), 'DELETE FROM {table} WHERE id = 207'],
    ['SELECT id FROM {table} ORDER BY id', 'SELECT content, spec_id, partition.shop FROM {table}.files ORDER BY 3'],
  ];
  const answers = python(TAKE_TURNS, [lake.folder, `rest.${name}`, turns]);
  let turn = 0;
  async function letSparkAct() {
    const own = turn++;
    writeFileSync(join(lake.folder, `go-${own}`), '');
    while (!existsSync(join(lake.folder, `done-${own}`))) await Promise.race([setTimeout(20), answers]);
  }

  await letSparkAct();
  const around = async (run) => {
    const result = await run();
    if (turn < 3) await letSparkAct();
    return result;
  };
  expect(await lake.compact({ around })).toMatchObject({
    conflictCount: 2,
    failures: [],
    finished: true,
  });
  await letSparkAct();
  const [ids, files] = await answers;
  expect(ids.flat()).toEqual(range(301).filter((id) => id % 100 !== 7));
  expect(files).toEqual([
    [0, 1, 0],
    [0, 1, 1],
  ]);
});
