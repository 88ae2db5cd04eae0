import { expect, test } from 'vitest';
import { folderStore } from '../../core/table/folder/folder.ts';
import { KiB } from '../../core/units.ts';
import { layoutOf, openLake, sortKey, tableFields } from '../compaction/execute/lake.ts';
import { memoryStore } from '../support/stores.ts';

test('a merge in a plain folder spills to the spill folder, and stages its output', async () => {
  const folder = { location: '/out', keys: [] };
  const store = memoryStore();
  const lake = openLake(folderStore(store, () => folder));
  const layout = { ...layoutOf(tableFields({ key: 'int' }), [sortKey(1)]), folder };
  const keys = Array.from({ length: 500 }, (_, key) => ({ key }));
  const inputs = await Promise.all([0, 1, 2].map(() => lake.write(layout, keys.toReversed())));
  const uploads: string[] = [];
  lake.store.upload = (location) => {
    uploads.push(location);
    return store.upload(location);
  };

  const { rows, files, bytesSpilled } = await lake.rewrite(layout, inputs, { memoryBytes: 2 * KiB });
  expect(bytesSpilled).toBeGreaterThan(0);
  expect(rows).toEqual(keys.flatMap((row) => [row, row, row]));
  expect(uploads.filter((location) => !location.startsWith('/spill/'))).toEqual(
    files.map(() => expect.stringMatching(/^\/out\/_varve\/data\/.*\.staged$/)),
  );
});
