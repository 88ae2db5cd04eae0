import { defineSource, type SourceContext, type SourceDefinition } from '../../core/pipeline/source.ts';
import type { Dialer } from './client/link.ts';
import { columnFields } from './columns.ts';
import { kafkaOptions, type TopicOptions } from './options.ts';
import type { TopicPartition } from './partition.ts';

export const kafkaSource = defineKafkaSource({
  type: 'kafka',
  description: 'Reads committed records from Kafka topics, and shares their partitions with other replicas.',
  options: kafkaOptions,
  async openDialer(options, context) {
    const { openDialer } = await import('./client/dialer.ts');
    return openDialer(options, context);
  },
});

interface KafkaSourceParts<Options> extends Pick<SourceDefinition<Options>, 'type' | 'description' | 'options'> {
  openDialer(options: Options, context: SourceContext): Promise<Dialer>;
}

/**
 * A Kafka source over any way of making connections. The working parts load on first use, because the client library
 * takes longer to import than the rest of varve, and most commands never need it.
 */
export function defineKafkaSource<Options extends TopicOptions>({
  openDialer,
  ...component
}: KafkaSourceParts<Options>): SourceDefinition<Options, TopicPartition> {
  return defineSource<Options, TopicPartition>({
    ...component,
    bounded: false,
    fields: columnFields,
    async openEnumerator(options, context) {
      const { KafkaEnumerator } = await import('./enumerator.ts');
      return new KafkaEnumerator(await openDialer(options, context), options, context);
    },
    async openReader(options, assignments, context) {
      const { openReader } = await import('./read/reader.ts');
      return openReader(await openDialer(options, context), options, assignments, context);
    },
  });
}
