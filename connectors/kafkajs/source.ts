import type { Kafka } from 'kafkajs';
import { z } from 'zod';
import { checkBrokerSchemes } from '../kafka/connection-options.ts';
import { checkTopics, connectionShape, topicShape } from '../kafka/options.ts';
import { defineKafkaSource } from '../kafka/source.ts';

const client = z
  .custom<Kafka>((value) => typeof (value as Kafka | undefined)?.consumer === 'function', {
    message: 'is not a kafkajs client',
    params: { fix: 'pass the result of `new Kafka(...)` from code, or give brokers' },
  })
  .optional()
  .describe("From code only: your program's own `Kafka` client, in place of `brokers`, `client_id`, `ssl` and `sasl`.");

const options = z
  .strictObject({ ...connectionShape, brokers: connectionShape.brokers.optional(), client, ...topicShape })
  .superRefine(checkTopics)
  .superRefine(checkBrokerSchemes)
  .refine(({ client, brokers }) => client || brokers, {
    message: 'names no brokers',
    params: { fix: 'give brokers, such as localhost:9092' },
  })
  .refine(({ client, brokers, ssl, sasl }) => !client || !(brokers || ssl || sasl), {
    message: 'has both a client and connection settings',
    params: { fix: 'leave out brokers, ssl and sasl: the client has its own' },
  });

export type KafkajsOptions = z.output<typeof options>;

export const kafkajsSource = defineKafkaSource({
  type: 'kafkajs',
  description: "The `kafka` source over connections that kafkajs makes, also from your program's own client.",
  options,
  async openDialer(options, context) {
    const { openKafkajsDialer } = await import('./dialer.ts');
    return openKafkajsDialer(options, context);
  },
});
