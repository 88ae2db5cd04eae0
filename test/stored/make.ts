// Writes the fixture for the present format version: `node test/stored/make.ts`. Run it after raising STATE_VERSION.
// Earlier fixtures stand for users' tables, and are never made again.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { VarveError } from '../../core/errors.ts';
import { STATE_VERSION } from '../../core/table/state-version.ts';
import { addTag } from '../../core/table/tags.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import { BUCKET, FIXTURES, recordOf, SINKS, StoredLake, type Name } from './lake.ts';

const NAMES = Object.keys(SINKS) as Name[];
const lake = new StoredLake();
const { store } = lake;
const lines = (first: number, count: number) =>
  Buffer.from(Array.from({ length: count }, (_, index) => `${JSON.stringify(recordOf(first + index))}\n`).join(''));

async function deliver(file: string, bytes: Uint8Array) {
  await store.put(`${BUCKET}input/${file}`, bytes);
  for (const name of NAMES) await lake.run(name);
}

await deliver('first.jsonl', lines(0, 20));
await (await lake.table('events')).commit((draft) => addTag(draft, 'first', draft.base.currentSnapshot!));
await deliver('second.jsonl.gz', gzipSync(lines(20, 20)));
await lake.withSink('events', async ({ sink, workers }) => {
  const family = await sink.family();
  await editRows(family, { where: 'id = 7' }, { workers });
  await family.catchUp({ workers });
});

// A week later, snapshots expire and leave their note. Then come so many files that the position needs a side file.
lake.day = 7;
for (const name of NAMES) await lake.compact(name);
const members = Array.from({ length: 200 }, (_, index) => [
  `${'long/'.repeat(12)}${index}.jsonl`,
  lines(40 + index, 1),
]);
await deliver('many.zip', zipSync(Object.fromEntries(members)));

// The last runs die after their commit, which leaves the rejects, the view, the routes and the folder owed their files.
await store.put(`${BUCKET}input/last.jsonl`, lines(240, 20));
const die = () => Promise.reject(new VarveError('denied', 'the process ends here'));
const isSideCommit = (location: string) => /\/(by_id|\w+_rejects|routed_\w)\/metadata\/v\d+\./.test(location);
lake.store = {
  ...store,
  copy: async (from) => ((await store.stat(from)) ? die() : 'missing'),
  create: (location, bytes) => (isSideCommit(location) ? die() : store.create(location, bytes)),
};
for (const name of NAMES) await assert.rejects(lake.run(name), /the process ends here/);

mkdirSync(FIXTURES, { recursive: true });
writeFileSync(join(FIXTURES, `v${STATE_VERSION}.zip.gz`), await lake.pack(), { flag: 'wx' });
