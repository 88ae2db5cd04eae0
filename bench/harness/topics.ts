import { join } from 'node:path';
import { KiB } from '../../core/units.ts';
import { jsonOf, relationOf, type Dataset } from '../data/dataset.ts';
import { warmFiles } from './files.ts';
import { uniqueName, type Lake } from './lake.ts';

const PRODUCER = { 'compression.type': 'lz4', 'linger.ms': 50, 'batch.size': 128 * KiB, 'enable.idempotence': true };

export interface TopicSpec {
  dataset: Dataset;
  rowCount: number;
  /** By default 8. */
  partitions?: number;
  /** librdkafka's settings, over lz4 batches of 128 KiB. */
  producer?: Record<string, string | number | boolean>;
}

export interface Topic {
  name: string;
  dataset: Dataset;
  rowCount: number;
  /** Of the rows that it holds. */
  fingerprint: string;
}

/** A topic that holds the data set as JSON. */
export async function loadedTopic(
  lake: Lake,
  { dataset, rowCount, partitions = 8, producer }: TopicSpec,
): Promise<Topic> {
  const settings = { ...PRODUCER, ...producer };
  const recipe = { partitions, settings, relation: relationOf(dataset, rowCount), json: jsonOf(dataset) };
  const loaded = await lake.keep(`topic-${dataset.name}-${rowCount}`, recipe, async () => {
    const name = uniqueName(`bench_${dataset.name}`);
    return { name, fingerprint: await lake.call<string>('topics.load', { topic: name, ...recipe }) };
  });
  return { ...loaded, dataset, rowCount };
}

export function warmTopic(lake: Lake, { name }: Topic): void {
  warmFiles(join(lake.services.folder, `kafka-1/${name}-*/*.log`));
}
