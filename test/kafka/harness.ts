import { afterAll, onTestFinished } from 'vitest';
import { kafkaSource } from '../../connectors/kafka/source.ts';
import { kafkajsSource } from '../../connectors/kafkajs/source.ts';
import type { SourceDefinition } from '../../core/pipeline/source.ts';
import { type ProbedRecord, SourceProbe, whole } from '../../testing/source-probe.ts';
import { TestKafka } from '../support/kafka.ts';

export const kafka = new TestKafka();
afterAll(() => kafka.close());

export const bothSources: SourceDefinition[] = [kafkaSource, kafkajsSource];

/** Closed when the test ends. */
export function probeOf(options: object, definition: SourceDefinition = kafkaSource) {
  const probe = new SourceProbe({ definition }, { brokers: kafka.brokers, ...options });
  onTestFinished(() => probe.close());
  return probe;
}

export async function readAll(probe: SourceProbe, memoryBytes?: number) {
  return probe.read((await probe.discover()).map(whole), memoryBytes);
}

export function valuesOf(records: readonly ProbedRecord[]) {
  return records.map(({ value }) => value);
}

export function numbered(prefix: string, count: number) {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`);
}
