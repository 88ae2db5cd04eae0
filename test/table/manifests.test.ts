import { crc32, deflateRawSync, inflateRawSync, zstdCompressSync } from 'node:zlib';
import avro from 'avsc';
import * as fc from 'fast-check';
import { compressSync } from 'snappy';
import { expect, test } from 'vitest';
import { AvroInput, AvroOutput } from '../../core/table/manifests/avro-bytes.ts';
import { Table } from '../../core/table/table.ts';
import { append, appendNew, BY_SHOP, LOCATION, storedFile, tableWorld } from './world.ts';

const bigLong = avro.types.LongType.__with({
  fromBuffer: (buffer: Buffer) => buffer.readBigInt64LE(),
  toBuffer: (value: bigint) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Number(a - b),
});

test('64-bit integers are written and read exactly as another Avro library does', async () => {
  const nearPowers = fc
    .tuple(fc.bigInt(0n, 62n), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n))
    .map(([power, step, sign]) => sign * (2n ** power + step));
  const check = (value: bigint) => {
    for (const given of Number.isSafeInteger(Number(value)) ? [value, Number(value)] : [value]) {
      const output = new AvroOutput();
      output.long(given);
      expect(output.written).toEqual(bigLong.toBuffer(value));
      expect(BigInt(new AvroInput(output.written).long())).toBe(value);
    }
  };
  await fc.assert(fc.property(fc.oneof(nearPowers, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)), check), {
    seed: 1,
    numRuns: 2000,
  });
});

const CODECS: Record<string, (block: Buffer) => Buffer> = {
  null: (block) => block,
  deflate: deflateRawSync,
  zstandard: zstdCompressSync,
  snappy: (block) => Buffer.concat([compressSync(block), Buffer.from(Uint32Array.of(crc32(block)).buffer).reverse()]),
};

/** Writes a one-block container again through another library, with fields renamed, reversed and added. */
function asAnotherWriter(bytes: Uint8Array, codec: string): Buffer {
  const typeOf = (schema: any) => avro.Type.forSchema(schema, { registry: { long: bigLong } });
  const sync = { type: 'fixed', name: 'sync', size: 16 };
  const parts = {
    magic: { type: 'fixed', name: 'magic', size: 4 },
    meta: { type: 'map', values: 'string' },
    sync,
    count: 'int',
    block: 'bytes',
    end: 'sync',
  };
  const container = typeOf({
    type: 'record',
    name: 'file',
    fields: Object.entries(parts).map(([name, type]) => ({ name, type })),
  });
  const file = container.fromBuffer(Buffer.from(bytes));
  const schema = JSON.parse(file.meta['avro.schema']);
  const [ourType, plain] = [typeOf(schema), inflateRawSync(file.block)];
  const extra = { name: 'extra', 'field-id': 9999, type: { type: 'map', values: 'double' }, default: { a: 1.5 } };
  const theirs = { ...schema, fields: [extra, ...schema.fields.toReversed()] };
  const records = [];
  for (let offset = 0; offset < plain.length;) {
    const decoded = ourType.decode(plain, offset);
    records.push(typeOf(theirs).toBuffer({ ...decoded.value }));
    offset = decoded.offset;
  }
  const renamed = JSON.stringify(theirs).replaceAll(/"name":"(\w+_\w+|shop)"/g, '"name":"their_$1"');
  const meta = { ...file.meta, 'avro.schema': renamed, 'avro.codec': codec };
  return container.toBuffer({ ...file, meta, block: CODECS[codec](Buffer.concat(records)) });
}

async function tableWithFiles() {
  const world = tableWorld();
  const table = await world.open({ partitionBy: BY_SHOP });
  const metrics = new Map([
    [1, { sizeBytes: 2 ** 40, valueCount: 10, nullCount: 0, lower: Uint8Array.of(1), upper: Uint8Array.of(2, 3) }],
    [2, { nanCount: 1 }],
  ]);
  const files = [
    await storedFile(table, { partition: [-7], metrics, splitOffsets: [4, 2 ** 33], sortOrderId: 0 }),
    await storedFile(table, { partition: [null], metrics: new Map() }),
  ];
  await append(table, ...files);
  const [manifest] = (await table.manifests.listOf(table.currentSnapshot)).manifests;
  const reread = async () => (await Table.open({ location: LOCATION }, world)).liveFiles();
  return { store: world.store, table, files, manifest, reread };
}

test.each(Object.keys(CODECS))("another writer's manifests are read by field id, with the codec %s", async (codec) => {
  const { store, table, files, manifest, reread } = await tableWithFiles();
  const { id, manifestList } = table.currentSnapshot!;
  for (const location of [manifest.location, manifestList]) {
    await store.put(location, asAnotherWriter((await store.read(location))!, codec));
  }
  const live = files.map((file) => ({ file, snapshotId: id, sequenceNumber: 1, fileSequenceNumber: 1, deletes: [] }));
  expect(structuredClone(await reread())).toEqual(live);
});

test('a manifest that is cut off anywhere is refused by name', async () => {
  const { store, manifest, reread } = await tableWithFiles();
  const bytes = (await store.read(manifest.location))!;
  for (let length = bytes.length - 1; length >= 0; length -= length > bytes.length - 300 ? 1 : 97) {
    await store.put(manifest.location, bytes.subarray(0, length));
    await expect(reread()).rejects.toMatchObject({
      kind: 'unreadable',
      message: expect.stringContaining(manifest.location),
    });
  }
});

test('partition values follow their column when it is widened, also through a merge', async () => {
  const table = await tableWorld().open({
    partitionBy: BY_SHOP,
    properties: { 'commit.manifest.min-count-to-merge': '2' },
  });
  await appendNew(table, { partition: [1] });
  await table.commit((draft) =>
    draft.setSchema(draft.layout().fields.map((field) => ({ ...field, type: { kind: 'long' } }))),
  );
  await appendNew(table, { partition: [2n ** 62n + 1n] });
  await append(table);
  expect((await table.manifests.listOf(table.currentSnapshot)).manifests).toHaveLength(1);
  expect((await table.liveFiles()).map(({ file, sequenceNumber }) => [sequenceNumber, ...file.partition])).toEqual([
    [2, 2n ** 62n + 1n],
    [1, 1n],
  ]);
});

test('a large commit is spread over manifests of about the target size', async () => {
  const table = await tableWorld().open({ properties: { 'commit.manifest.target-size-bytes': '20000' } });
  await append(table, ...(await Promise.all(Array.from({ length: 4000 }, () => storedFile(table)))));
  expect((await table.manifests.listOf(table.currentSnapshot)).manifests.length).toBeGreaterThan(1);
  expect(new Set((await table.liveFiles()).map(({ file }) => file.location)).size).toBe(4000);
});

test("files can be listed with only some columns' metrics", async () => {
  const { table, files } = await tableWithFiles();
  const metricsOf = async (...ids: number[]) =>
    structuredClone((await table.liveFiles(undefined, new Set(ids)))[0].file.metrics);
  expect(await metricsOf(1)).toEqual(new Map([[1, files[0].metrics.get(1)]]));
  expect(await metricsOf(2, 3)).toEqual(new Map([[2, { nanCount: 1 }]]));
  expect(await metricsOf()).toEqual(new Map());
});
