import type { Split } from '../../core/pipeline/source.ts';

export interface TopicPartition {
  topic: string;
  partition: number;
}

export type KafkaSplit = Split<TopicPartition>;

/** Topic names cannot hold a slash. */
export function splitIdOf({ topic, partition }: TopicPartition): string {
  return `${topic}/${partition}`;
}

export function partitionOf(splitId: string): TopicPartition {
  const [topic, partition] = splitId.split('/');
  return { topic, partition: Number(partition) };
}

export function labelOf({ topic, partition }: TopicPartition): string {
  return `topic ${topic}, partition ${partition}`;
}

/** The nesting that every request has: topics by name, each with its partitions. */
export function byTopic<Item extends TopicPartition, Entry>(
  items: Iterable<Item>,
  toEntry: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  return [...Map.groupBy(items, ({ topic }) => topic)].map(([name, group]) => ({
    name,
    partitions: group.map(toEntry),
  }));
}
