import { expect, onTestFinished, test } from 'vitest';
import { clicks } from '../bench/data/headline.ts';
import { Bench } from '../bench/harness/bench.ts';
import { choose } from '../bench/harness/choose.ts';
import { ingestWith, varveIngest } from '../bench/harness/ingest.ts';
import { markdownTables } from '../bench/harness/markdown.ts';
import { loadedTopic } from '../bench/harness/topics.ts';
import { SUITES } from '../bench/suites/all.ts';
import { services } from './support/services.ts';

function chosenBy(...names) {
  return choose(SUITES, names).chosen.flatMap(({ name, cases }) => cases.map(([caseName]) => `${name} ${caseName}`));
}

test('names choose suites, cases and parts of cases', () => {
  expect(chosenBy('korean')).toEqual(['shapes korean']);
  expect(chosenBy('ingest', 'startup', 'orders')).toEqual(['ingest orders', 'startup help']);
  expect(chosenBy('compaction', 'small')).toHaveLength(3);
  expect(choose(SUITES, ['ingest', 'korean']).unknown).toEqual(['korean']);
});

test('rows become Markdown tables, with figures on the right', () => {
  expect(markdownTables([{ Shape: '17 digits', Rows: 4e6 }, { Median: '0.55 s' }])).toBe(
    '| Shape | Rows |\n| --- | ---: |\n| 17 digits | 4,000,000 |\n\n| Median |\n| ---: |\n| 0.55 s |',
  );
});

test('a turn counts only if the table has every value of the topic', async () => {
  const bench = new Bench({ rows: undefined, peers: [], openServices: async () => ({ ...services, async stop() {} }) });
  onTestFinished(() => bench.close());
  const topic = await loadedTopic(await bench.lake(), { dataset: clicks, rowCount: 1000 });
  expect((await ingestWith(bench, varveIngest, { topic })).storedBytes).toBeGreaterThan(0);

  const rounded = { ...clicks, columns: { ...clicks.columns, price: ['float', ''] as const } };
  await expect(ingestWith(bench, varveIngest, { topic: { ...topic, dataset: rounded } })).rejects.toThrow(
    /found 1000 rows with hash \w+, but expected 1000 rows/,
  );
});
