import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ENCODINGS } from '../data/encodings.ts';
import { HEADLINE } from '../data/headline.ts';
import { writtenFiles } from '../harness/files.ts';
import { casesOf, type Suite } from '../harness/suite.ts';
import { timedProgram } from '../harness/timed.ts';

const ROWS = 40_000;

const CASES = Object.values(HEADLINE).flatMap((dataset) =>
  Object.keys(ENCODINGS).map((format) => [`${dataset.name}/${format}`, { dataset, format }] as const),
);

export const formats: Suite = {
  description: 'Decoding alone, in millions of rows per CPU-second.',
  cases: casesOf(Object.fromEntries(CASES), async (bench, { dataset, format }) => {
    const lake = await bench.lake();
    const files = await writtenFiles(lake, { dataset, rowCount: bench.rows(ROWS), fileCount: 1 });
    return () =>
      bench.inFolder(async (folder) => {
        // A process for each, as a pipeline has: code that has seen only one schema is compiled differently.
        const args = [dataset.name, format, join(files, '0000.jsonl')];
        const { outputFile } = await timedProgram('decode.ts', args, { folder, env: lake.env });
        return [{ 'Data set': `\`${dataset.name}\``, Format: format, ...JSON.parse(readFileSync(outputFile, 'utf8')) }];
      });
  }),
};
