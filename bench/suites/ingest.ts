import { HEADLINE } from '../data/headline.ts';
import { ingestWith, varveIngest, type Ingested } from '../harness/ingest.ts';
import { casesOf, type Row, type Suite } from '../harness/suite.ts';
import { loadedTopic } from '../harness/topics.ts';

export const INGEST_ROWS = 20e6;

export const ingest: Suite = {
  description: 'Kafka to Iceberg on MinIO, against Flink.',
  cases: casesOf(HEADLINE, async (bench, dataset) => {
    const topic = await loadedTopic(await bench.lake(), { dataset, rowCount: bench.rows(INGEST_ROWS) });
    return async () => [rowOf(`\`${dataset.name}\``, 'varve', await ingestWith(bench, varveIngest, { topic }))];
  }),
};

function rowOf(dataset: string, contender: string, result: Ingested): Row {
  return {
    'Data set': dataset,
    '': contender,
    Seconds: result.seconds.toFixed(1),
    'CPU-seconds per million': result.cpuSecondsPerMillion.toFixed(2),
    'Peak MiB': result.peakMiB,
    'Stored MB': (result.storedBytes / 1e6).toFixed(1),
  };
}
