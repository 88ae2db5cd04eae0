import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { Table } from '../../core/table/table.ts';
import { readWatermark } from '../../sinks/iceberg/watermark.ts';
import { pipelineFile, storedRowCount } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';
import { eventually, startCluster } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { startService } from './service.ts';

test('an open transaction or a partition with no leader holds the watermark, and the others flow on', async () => {
  const settings = {
    'broker.heartbeat.interval.ms': 300,
    'broker.session.timeout.ms': 4000,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
  };
  const cluster = await startCluster({ settings });
  onTestFinished(cluster.stop);
  const { kafka, brokers } = cluster;
  const assignments = [1, 3].map((broker, partition) => ({ partition, brokers: [broker] }));
  await kafka.admin.createTopics({ topics: ['events'], partitions: -1, replicas: -1, assignments });
  await eventually(async () => expect(await kafka.endOffsets('events')).toHaveLength(2));

  const folder = folderWith();
  const location = join(folder, 'table');
  const source = { type: 'kafka', brokers: brokers[0].address, topics: 'events' };
  const sink = { table: location, commit_every: '1s' };
  const file = pipelineFile({ name: 'events', source, schema: { id: 'long' }, sink, limits: { threads: 1 } }, folder);
  const watermark = async () => readWatermark(await Table.open({ location }, { runtime: nodeRuntime() }), 'events');
  let rowCount = 0;
  async function storeOne() {
    // The usual test producer refuses a topic that has any partition without a leader.
    const code = `
      from confluent_kafka import Producer
      producer = Producer({"bootstrap.servers": input})
      producer.produce("events", b'{"id":1}', partition=0)
      producer.flush()`;
    await python(code, brokers[0].address);
    rowCount++;
    await eventually(async () => expect(await storedRowCount(location)).toBe(rowCount));
  }

  const service = await startService(file);
  const transaction = await kafka.transaction();
  await transaction.produce('events', [{ value: '{"id":2}', partition: 1 }]);
  const openedMs = Date.now();
  await storeOne();
  expect((await watermark()) ?? 0).toBeLessThan(openedMs);
  await transaction.commit();
  rowCount++;
  await eventually(async () => {
    await storeOne();
    expect(await watermark()).toBeGreaterThan(openedMs);
  });

  await cluster.stopBroker(3, 'SIGKILL');
  const lostMs = Date.now();
  await eventually(async () => expect(await service.metric('varve_splits_unreachable')).toEqual([1]));
  await storeOne();
  // By now its reader has given up, and the lanes have been planned again without it.
  await eventually(async () => expect((await service.metric('varve_rewinds_total'))[0]).toBeGreaterThan(0));
  await storeOne();
  expect(service.log()).toContain('topic events, partition 1 has no leader');
  await service.stop();

  await startService(file);
  await storeOne();
  expect(await watermark()).toBeLessThan(lostMs);
});
