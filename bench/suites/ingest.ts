import type { Dataset } from '../data/dataset.ts';
import { HEADLINE } from '../data/headline.ts';
import type { Bench } from '../harness/bench.ts';
import { advantageOf, ingestWith, varveIngest, type Ingested } from '../harness/ingest.ts';
import { times } from '../harness/markdown.ts';
import { casesOf, type Row, type Suite } from '../harness/suite.ts';
import { loadedTopic, type Topic } from '../harness/topics.ts';
import { flinkIngester } from '../peers/flink.ts';

const ROWS = 20e6;

export const ingest: Suite = {
  description: 'JSON in 8 partitions with lz4, to an Iceberg table on MinIO, against Flink.',
  cases: casesOf(HEADLINE, async (bench, dataset) => {
    const topic = await topicOf(bench, dataset);
    const flink = await flinkIngester(bench);
    return async () => {
      const varve = await ingestWith(bench, varveIngest, { topic });
      const varveRow = { 'Data set': `\`${dataset.name}\``, '': 'varve', ...costsOf(varve) };
      if (!flink) return [varveRow];
      const peer = await ingestWith(bench, flink, { topic });
      return [
        { ...varveRow, ...advantageOf(varve, peer) },
        { 'Data set': '', '': 'Flink', ...costsOf(peer), 'As fast': '', 'Per CPU-second': '' },
      ];
    };
  }),
};

export const threads: Suite = {
  description: 'The same ingest with one thread and with two.',
  cases: casesOf(HEADLINE, async (bench, dataset) => {
    const topic = await topicOf(bench, dataset);
    const cellOf = ({ seconds, cpuSecondsPerMillion }: Ingested): string =>
      `${(topic.rowCount / seconds / 1e6).toFixed(2)}, ${cpuSecondsPerMillion.toFixed(2)}`;
    return async () => {
      const one = await ingestWith(bench, varveIngest, { topic, threads: 1 });
      const two = await ingestWith(bench, varveIngest, { topic, threads: 2 });
      return [
        {
          'Data set': `\`${dataset.name}\``,
          'One thread: million rows a second, CPU-seconds per million': cellOf(one),
          'Two threads': cellOf(two),
          Gain: times(one.seconds / two.seconds),
        },
      ];
    };
  }),
};

async function topicOf(bench: Bench, dataset: Dataset): Promise<Topic> {
  return loadedTopic(await bench.lake(), { dataset, rowCount: bench.rows(ROWS) });
}

function costsOf(result: Ingested): Row {
  return {
    Seconds: result.seconds.toFixed(1),
    'CPU-seconds per million': result.cpuSecondsPerMillion.toFixed(2),
    'Peak MiB': result.peakMiB,
    'Stored MB': (result.storedBytes / 1e6).toFixed(1),
  };
}
