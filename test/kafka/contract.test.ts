import { Kafka, logLevel } from 'kafkajs';
import { afterAll, describe, test } from 'vitest';
import { kafkaSource } from '../../connectors/kafka/source.ts';
import { kafkajsSource } from '../../connectors/kafkajs/source.ts';
import { sourceContract } from '../../testing/source-contract.ts';
import { TestKafka } from '../support/kafka.ts';

const kafka = new TestKafka();
afterAll(() => kafka.close());

const { brokers } = kafka;

describe.concurrent.each([
  { name: 'kafka', definition: kafkaSource, connection: { brokers } },
  { name: 'kafkajs', definition: kafkajsSource, connection: { brokers } },
  {
    name: "kafkajs over a program's own client",
    definition: kafkajsSource,
    connection: { client: new Kafka({ brokers: async () => brokers, logLevel: logLevel.NOTHING }) },
  },
])('$name', ({ definition, connection }) => {
  sourceContract(test, {
    definition,
    async create(splits) {
      const topic = await fill(splits);
      return {
        options: { ...connection, topics: [topic], columns: ['partition', 'offset'] },
        append: (values) => kafka.produce(topic, values),
        async replace(others) {
          await kafka.deleteTopic(topic);
          await fill(others, topic);
        },
        close: () => kafka.deleteTopic(topic),
      };
    },
  });
});

async function fill(splits: readonly (readonly string[])[], name?: string) {
  const topic = await kafka.createTopic({ name, partitions: splits.length });
  const records = splits.flatMap((values, partition) => values.map((value) => ({ value, partition })));
  await kafka.produce(topic, records, { perRequest: 300 });
  return topic;
}
