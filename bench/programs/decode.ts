// decode.ts DATASET FORMAT FILE: encodes the file's JSON Lines in that format, and prints how fast they decode.
import { readFileSync, writeFileSync } from 'node:fs';
import { isSafeNumber, parse } from 'lossless-json';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { jsonFormat } from '../../connectors/formats/json/format.ts';
import { protobufFormat } from '../../connectors/formats/protobuf/format.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import type { Decoder, Format } from '../../core/pipeline/format.ts';
import { extendFields } from '../../core/pipeline/learn.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import type { RawBatch } from '../../core/pipeline/source.ts';
import { sumOf } from '../../core/sum.ts';
import { fieldsOf, range } from '../data/dataset.ts';
import { ENCODINGS, type EncodingName } from '../data/encodings.ts';
import { HEADLINE } from '../data/headline.ts';
import { median } from '../median.ts';

const BATCH_ROWS = 4000;
const ROUNDS = 25;
const BAD_EVERY = 100;

interface Trial {
  title: string;
  decoder: Decoder;
  batches: RawBatch[];
  rowCount: number;
}

const [datasetName, encodingName, file] = process.argv.slice(2) as [string, EncodingName, string];
const fields = fieldsOf(HEADLINE[datasetName]);
const encoding = ENCODINGS[encodingName](fields);
const format = await openFormat(encodingName, encoding.schemaText);
const records = readFileSync(file, 'utf8').trimEnd().split('\n').map(encodeLine);
const batches = range(Math.ceil(records.length / BATCH_ROWS)).map((index) =>
  rawBatchOf(records.slice(index * BATCH_ROWS, (index + 1) * BATCH_ROWS)),
);

const declared = format.decoder(fields, 'add');
const inferred = format.decoder(extendFields([], format.decoder([], 'add').decode(batches[0]).discovered), 'add');
const rowCount = records.length;
const trials: Trial[] = [
  { title: 'Declared', decoder: declared, batches, rowCount },
  { title: 'Inferred', decoder: inferred, batches, rowCount },
  {
    title: '1% bad',
    decoder: declared,
    batches: batches.map(cutOffSome),
    rowCount: rowCount - Math.ceil(rowCount / BAD_EVERY),
  },
];
// The trials take turns, so that a busy moment on the machine does not fall on one alone.
const rounds = range(ROUNDS).map(() => trials.map(cpuSeconds));
const speeds = trials.map(({ title }, index) => {
  const seconds = median(rounds.map((round) => round[index]));
  return [title, (rowCount / seconds / 1e6).toFixed(2)];
});
console.log(JSON.stringify(Object.fromEntries(speeds)));

function encodeLine(line: string): Uint8Array {
  const record = parse(line, null, (text) => (isSafeNumber(text) ? Number(text) : BigInt(text)));
  return encoding.encode(record as Record<string, unknown>);
}

function openFormat(name: EncodingName, schemaText = ''): Promise<Format> | Format {
  const context = { pipelineName: 'bench', folder: process.cwd(), runtime: nodeRuntime(), emit() {} };
  if (name === 'json') return jsonFormat.open({}, context);
  writeFileSync('schema', schemaText);
  return (name === 'avro' ? avroFormat : protobufFormat).open({ schema_file: 'schema' }, context);
}

/** Damage in the last byte is the costliest, because all the rest is decoded and then undone. */
function cutOffSome(raw: RawBatch): RawBatch {
  return { ...raw, lengths: raw.lengths.map((length, record) => (record % BAD_EVERY === 0 ? length - 1 : length)) };
}

function cpuSeconds({ decoder, batches, rowCount }: Trial): number {
  const before = process.cpuUsage();
  const decodedCount = sumOf(batches, (raw) => decoder.decode(raw).batch.length);
  const { user, system } = process.cpuUsage(before);
  if (decodedCount !== rowCount) throw new Error(`decoded ${decodedCount} rows, not ${rowCount}`);
  return (user + system) / 1e6;
}
