// The limits on bytes, through the real command. What lies before a refusal is stored, and the position stands on it.
import { join } from 'node:path';
import { deflateRawSync, gzipSync } from 'node:zlib';
import { afterAll, expect, test } from 'vitest';
import { decompress } from '../../core/parquet/codecs.ts';
import { Codec, PhysicalType, Repetition } from '../../core/parquet/format.ts';
import { AvroOutput } from '../../core/table/manifests/avro-bytes.ts';
import { GiB, KiB, MiB } from '../../core/units.ts';
import { pipelineFile, startVarve, storedRowCount } from '../end-to-end/process.ts';
import { fileOfPage, parquetOf } from '../parquet/read/files.ts';
import { fieldsOf } from '../support/decoding.ts';
import { folderWith } from '../support/files.ts';
import { TestKafka } from '../support/kafka.ts';
import { avroRecord } from '../support/schemas.ts';

/** The default for two threads. */
const BUDGET_BYTES = 640 * MiB;
const kafka = new TestKafka();
afterAll(() => kafka.close());

async function run(pipeline: object, folder = folderWith()) {
  const file = pipelineFile({ name: folder.replaceAll(/\W/g, ''), sink: { table: 'table' }, ...pipeline }, folder);
  const ended = await startVarve(['run', file, '--until-end']).ended;
  return { ...ended, rowCount: await storedRowCount(join(folder, 'table')) };
}

const runFile = (type: string, content: Uint8Array, more = {}) =>
  run({ source: { paths: 'input' }, format: { type }, ...more }, folderWith({ input: content }));

function expectRefusal(ended, message: string, rowCount = 0) {
  expect(ended).toMatchObject({ code: 1, log: expect.stringContaining(message), rowCount });
  expect(ended.log).toMatch(/fix"?:/);
  expect(ended.peakBytes).toBeLessThan(BUDGET_BYTES);
}

test('a record batch may hold 256 MiB once decompressed', async () => {
  // With its own framing, a record takes a little under 1 MiB.
  const value = `{"id":1}`.padEnd(MiB - 100);
  const runWith = async (recordCount: number) => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, ['{"id":0}']);
    await kafka.produce(topic, Array(recordCount).fill(value), { compression: 'zstd' });
    return run({ source: { type: 'kafka', brokers: kafka.brokers, topics: [topic] }, schema: { id: 'int' } });
  };
  expect(await runWith(256)).toMatchObject({ code: 0, rowCount: 257 });
  expectRefusal(await runWith(257), 'at offset 1 holds more than 256 MiB once decompressed', 1);
});

test('a line of a file may take 64 MiB', async () => {
  const lineOf = (bytes: number) => gzipSync(`{"a":""}\n{"a":"${'x'.repeat(bytes - 8)}"}\n`, { level: 1 });
  const schema = { a: 'string' };
  expect(await runFile('json', lineOf(64 * MiB), { schema })).toMatchObject({ code: 0, rowCount: 2 });
  expectRefusal(await runFile('json', lineOf(64 * MiB + 1), { schema }), 'line 2: a record passes 64 MiB', 1);
});

test('a block of an Avro file may take 64 MiB once decompressed', async () => {
  const fileOf = (bytes: number) => {
    const [file, block, sync] = [new AvroOutput(), new AvroOutput(), Buffer.alloc(16, 7)];
    const header = { 'avro.schema': JSON.stringify(avroRecord({ a: 'bytes' })), 'avro.codec': 'deflate' };
    // Its length takes four bytes.
    block.bytes(Buffer.alloc(bytes - 4));
    file.fixed(Buffer.from('Obj\x01'));
    file.array(Object.entries(header), (pair) => pair.forEach((text) => file.string(text)));
    file.fixed(sync);
    file.long(1);
    file.bytes(deflateRawSync(block.written, { level: 1 }));
    file.fixed(sync);
    return file.written;
  };
  expect(await runFile('avro', fileOf(64 * MiB))).toMatchObject({ code: 0, rowCount: 1 });
  expectRefusal(await runFile('avro', fileOf(64 * MiB + 1)), 'it holds more than 64 MiB');
});

test('a Parquet footer may take 64 MiB', async () => {
  const fileOf = (bytes: number) =>
    parquetOf(fieldsOf({ a: 'int' }), [{ a: 1 }], { metadata: { note: 'x'.repeat(bytes) } });
  expect(await runFile('parquet', fileOf(64 * MiB - KiB))).toMatchObject({ code: 0, rowCount: 1 });
  expectRefusal(await runFile('parquet', fileOf(64 * MiB)), 'its footer takes more than 64 MiB');
});

test('a Parquet page may take 1 GiB once decompressed', async () => {
  // A zstd frame of blocks that each repeat one byte 131,072 times. The last is marked.
  const zeros = Buffer.from(`28b52ffd0038${'02001000'.repeat(GiB / (128 * KiB) - 1)}03001000`, 'hex');
  expect(decompress(Codec.ZSTD, zeros, GiB).length).toBe(GiB);
  const column = { name: 'n', type: PhysicalType.INT32, repetition_type: Repetition.REQUIRED };
  const file = fileOfPage({ column, body: zeros, rowCount: 1, size: GiB + 1, codec: Codec.ZSTD });
  expectRefusal(await runFile('parquet', file), 'and the limit is 1 GiB');
});
