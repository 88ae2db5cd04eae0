import { createWriteStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { wholeNumber } from './arguments.ts';
import { prepareDemoFolder } from './demo/folder.ts';
import { demoPipelineText, kafkaPipelineText } from './demo/pipelines.ts';
import { tour } from './demo/tour.ts';
import { shellWord } from './output/text.ts';
import { action, type Session } from './session.ts';

export const DEFAULT_ROWS = 500_000;
const LEAST_ROWS = 10_000;
const MOST_ROWS = 10_000_000;

export function define(command: Command): void {
  command
    .argument('[FOLDER]', 'where the demo puts its files', 'varve-demo')
    .option('--rows <count>', 'how many rows to generate', wholeNumber(LEAST_ROWS, MOST_ROWS), DEFAULT_ROWS)
    .action(action(demo, { logLevel: 'warn', logFormat: 'text' }));
}

async function demo(session: Session, folder: string, { rows }: { rows: number }): Promise<void> {
  await prepareDemoFolder(folder, ['input', 'metrics', 'metrics_rejects']);
  const [file, kafkaFile] = [join(folder, 'pipeline.yaml'), join(folder, 'kafka.yaml')];
  await mkdir(join(folder, 'input'));
  await writeFile(file, demoPipelineText({ source: '{ type: file, paths: [input] }', table: './metrics', rows }));
  // This one is there to be edited, so a second demo leaves it alone.
  await writeFile(kafkaFile, kafkaPipelineText(), { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  const result = await tour(session, {
    file,
    rows,
    deliver: (name, chunks) => pipeline(asText(chunks), createWriteStream(join(folder, 'input', `${name}.jsonl`))),
  });
  const varve = process.env.npm_lifecycle_event === 'varve' ? 'npm run -s varve --' : 'varve';
  const table = resolve(folder, 'metrics');
  session.output.result({ table, ...result }, [
    '',
    'Any engine that reads Iceberg can query the table. In DuckDB:',
    `  SELECT host, avg(cpu) FROM iceberg_scan('${table.replaceAll("'", "''")}') GROUP BY host;`,
    '',
    'Look closer:',
    `  ${varve} inspect ${shellWord(file)} --html report.html`,
    '',
    `To read from Kafka, put your brokers and topic in ${kafkaFile}, then:`,
    `  ${varve} check ${shellWord(kafkaFile)}`,
    `  ${varve} run ${shellWord(kafkaFile)}`,
  ]);
}

function* asText(chunks: Iterable<readonly string[]>): Generator<string> {
  for (const records of chunks) yield `${records.join('\n')}\n`;
}
