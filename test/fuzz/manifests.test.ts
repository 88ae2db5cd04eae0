import { inflateRawSync } from 'node:zlib';
import avro from 'avsc';
import { expect } from 'vitest';
import { exactLong } from '../../bench/data/encodings.ts';
import { Table } from '../../core/table/table.ts';
import { append, BY_SHOP, LOCATION, storedFile, tableWorld } from '../table/world.ts';
import { damage, type Dice, fuzz } from './fuzz.ts';
import { expectSame } from './values.ts';

const typeOf = (schema: any) => avro.Type.forSchema(schema, { registry: { long: exactLong } });

/** A container with one block. */
const CONTAINER = typeOf({
  type: 'record',
  name: 'file',
  fields: Object.entries({
    magic: { type: 'fixed', name: 'magic', size: 4 },
    meta: { type: 'map', values: 'string' },
    sync: { type: 'fixed', name: 'sync', size: 16 },
    count: 'int',
    block: 'bytes',
    end: 'sync',
  }).map(([name, type]) => ({ name, type })),
});

async function randomTable({ seed, below, times, bytes }: Dice) {
  const world = tableWorld(seed);
  const table = await world.open({ partitionBy: BY_SHOP });
  const file = () => {
    const metrics = new Map([[1, { valueCount: below(1e6), lower: bytes(8), upper: bytes(8) }]]);
    return storedFile(table, { partition: [below(3) ? below(1e6) : null], rowCount: below(2 ** 33), metrics });
  };
  await append(table, ...(await Promise.all(times(1 + below(3), file))));
  const [manifest] = (await table.manifests.listOf(table.currentSnapshot)).manifests;
  return { world, manifest: manifest.location, list: table.currentSnapshot!.manifestList };
}

/** The files that avsc finds in a manifest's block, unless they are marked as deleted. */
function liveFilesIn(schema: string, block: Buffer) {
  const type = typeOf(JSON.parse(schema));
  const files = [];
  for (let offset = 0; offset < block.length;) {
    const { value, offset: end } = type.decode(block, offset);
    const { file_path, partition, record_count, content } = value.data_file;
    if (value.status !== 2 && content === 0) files.push([file_path, partition.shop, Number(record_count)]);
    offset = end;
  }
  return files;
}

// Avro's null and deflate codecs have no checksum, so any damage reaches the decoder.
fuzz('manifests and their lists are refused, or read as avsc reads them', 60, ['read', 'refused'], async (dice) => {
  const { world, manifest, list } = await randomTable(dice);
  const location = dice.pick([manifest, manifest, list]);
  const stored = CONTAINER.fromBuffer(Buffer.from((await world.store.read(location))!));
  const plain = { ...stored, meta: { ...stored.meta, 'avro.codec': 'null' }, block: inflateRawSync(stored.block) };
  for (let round = 0; round < 40; round++) {
    const isInBlock = !dice.oneIn(3);
    const block = damage(dice, plain.block);
    const bytes = isInBlock ? CONTAINER.toBuffer({ ...plain, block }) : damage(dice, CONTAINER.toBuffer(plain));
    await world.store.put(location, bytes);
    const outcome = await (await Table.open({ location: LOCATION }, world)).liveFiles().catch((error) => error);
    dice.note(Array.isArray(outcome) ? 'read' : 'refused');
    if (!Array.isArray(outcome)) {
      expect(outcome.kind, outcome.stack).toBe('unreadable');
      continue;
    }
    const files = outcome.map(({ file }) => [file.location, ...file.partition, file.rowCount]);
    for (const { file } of outcome) {
      const kinds = [
        file.content,
        typeof file.location,
        typeof file.rowCount,
        typeof file.sizeBytes,
        typeof file.metrics,
      ];
      expectSame(kinds, ['data', 'string', 'number', 'number', 'object']);
    }
    if (isInBlock && location === manifest) expectSame(files, liveFilesIn(plain.meta['avro.schema'], block));
  }
});
