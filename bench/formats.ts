// Rows decoded per CPU-second, for each format and data set: node bench/formats.ts [DATASET...] [FORMAT...]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { avroFormat } from '../connectors/formats/avro/format.ts';
import { jsonFormat } from '../connectors/formats/json/format.ts';
import { protobufFormat } from '../connectors/formats/protobuf/format.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { Decoder, Format } from '../core/pipeline/format.ts';
import { extendFields } from '../core/pipeline/learn.ts';
import type { RawBatch } from '../core/pipeline/source.ts';
import { DATASETS, type DatasetName } from './data/datasets.ts';
import { ENCODINGS, rawBatches, type EncodingName } from './data/encodings.ts';

const ROWS = 40_000;
const BATCH_ROWS = 4000;
const ROUNDS = 25;
const BAD_EVERY = 100;

if (process.argv[2] === '--case') {
  console.log(JSON.stringify(await measure(process.argv[3] as DatasetName, process.argv[4] as EncodingName)));
} else {
  const rows = chosen(Object.keys(DATASETS)).flatMap((dataset) =>
    chosen(Object.keys(ENCODINGS)).map((format) => {
      // A process for each, as a pipeline has: code that has seen only one schema is compiled differently.
      const output = execFileSync(process.execPath, [import.meta.filename, '--case', dataset, format]);
      return { dataset, format, ...JSON.parse(output.toString()) };
    }),
  );
  console.log('Millions of rows per CPU-second:');
  console.table(rows);
}

function chosen(names: string[]): string[] {
  const named = names.filter((name) => process.argv.includes(name));
  return named.length > 0 ? named : names;
}

async function measure(datasetName: DatasetName, encodingName: EncodingName): Promise<Record<string, number>> {
  const dataset = DATASETS[datasetName];
  const encoding = ENCODINGS[encodingName](dataset.fields);
  const format = await openFormat(encodingName, encoding.schemaText);
  const batches = rawBatches(dataset, ROWS, BATCH_ROWS, encoding);
  const declared = format.decoder(dataset.fields, 'add');
  const inferred = format.decoder(extendFields([], format.decoder([], 'add').decode(batches[0]).discovered), 'add');
  const cases = [
    { name: 'declared', decoder: declared, batches, rowCount: ROWS },
    { name: 'inferred', decoder: inferred, batches, rowCount: ROWS },
    { name: '1% bad', decoder: declared, batches: batches.map(cutOffSome), rowCount: ROWS - ROWS / BAD_EVERY },
  ];
  // The cases take turns, so that a busy moment on the machine does not fall on one alone.
  const rounds = Array.from({ length: ROUNDS }, () => cases.map(cpuSeconds));
  return Object.fromEntries(
    cases.map(({ name }, index) => {
      const median = rounds.map((round) => round[index]).sort((a, b) => a - b)[ROUNDS >> 1];
      return [name, Number((ROWS / median / 1e6).toFixed(2))];
    }),
  );
}

async function openFormat(name: EncodingName, schemaText = ''): Promise<Format> {
  const folder = mkdtempSync(join(tmpdir(), 'varve-bench-'));
  const context = { pipelineName: 'bench', folder, runtime: nodeRuntime(), emit() {} };
  try {
    if (name === 'json') return await jsonFormat.open({}, context);
    writeFileSync(join(folder, 'schema'), schemaText);
    return await (name === 'avro' ? avroFormat : protobufFormat).open({ schema_file: 'schema' }, context);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Damage in the last byte is the costliest, because all the rest is decoded and then undone. */
function cutOffSome(raw: RawBatch): RawBatch {
  return { ...raw, lengths: raw.lengths.map((length, record) => (record % BAD_EVERY === 0 ? length - 1 : length)) };
}

function cpuSeconds({
  decoder,
  batches,
  rowCount,
}: {
  decoder: Decoder;
  batches: RawBatch[];
  rowCount: number;
}): number {
  const before = process.cpuUsage();
  const decodedCount = batches.reduce((sum, raw) => sum + decoder.decode(raw).batch.length, 0);
  const { user, system } = process.cpuUsage(before);
  if (decodedCount !== rowCount) throw new Error(`decoded ${decodedCount} rows, not ${rowCount}`);
  return (user + system) / 1e6;
}
