import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { classPath, installJars, run } from './install.ts';
import { freePorts, LOOPBACK, type Server, type ServerGroup, SMALL_JVM } from './servers.ts';

export interface Broker {
  /** The node id, from 1. */
  id: number;
  /** host:port, in plain text with no authentication. */
  address: string;
  /** host:port of the listener named SECURE, if the settings define one. */
  secureAddress: string;
  server: Server;
}

export interface ClusterSpec {
  folder: string;
  size: number;
  /** `kafka3` is the last release of Kafka 3. */
  release?: 'kafka' | 'kafka3';
  /** The protocol of a second listener named SECURE, such as SASL_SSL. */
  secureProtocol?: string;
  /** Broker settings, over the defaults. */
  settings?: Record<string, string | number>;
}

/** Starts Apache Kafka. Broker 1 is also the only controller, so any other may be stopped. */
export async function startKafka(group: ServerGroup, spec: ClusterSpec): Promise<Broker[]> {
  const { folder, size, secureProtocol, release = 'kafka' } = spec;
  await installJars(release);
  const jvm = [...SMALL_JVM, '-cp', classPath(release)];
  const [controllerPort, ...ports] = await freePorts(1 + 2 * size);
  const controller = `${LOOPBACK}:${controllerPort}`;
  // Hexadecimal digits never start with a dash, which the storage tool would take for an option.
  const clusterId = `${randomBytes(11).toString('hex').slice(0, 21)}A`;

  async function startBroker(id: number): Promise<Broker> {
    const port = ports.pop()!;
    const address = `${LOOPBACK}:${port}`;
    const secureAddress = `${LOOPBACK}:${ports.pop()}`;
    const listeners = `PLAINTEXT://${address}${secureProtocol ? `,SECURE://${secureAddress}` : ''}`;
    const settings = {
      'node.id': id,
      'process.roles': id === 1 ? 'broker,controller' : 'broker',
      'controller.quorum.voters': `1@${controller}`,
      'controller.listener.names': 'CONTROLLER',
      listeners: id === 1 ? `${listeners},CONTROLLER://${controller}` : listeners,
      'advertised.listeners': listeners,
      'listener.security.protocol.map': `PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:${secureProtocol ?? 'PLAINTEXT'}`,
      'log.dirs': join(folder, `kafka-${id}`),
      'auto.create.topics.enable': 'false',
      'offsets.topic.replication.factor': size,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': size,
      'transaction.state.log.min.isr': 1,
      'transaction.state.log.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 1000,
      // Tests write records with old timestamps, which must not expire.
      'log.retention.ms': -1,
      'log.cleaner.backoff.ms': 500,
      'log.cleaner.dedupe.buffer.size': 8 << 20,
      'log.index.size.max.bytes': 1 << 20,
      ...spec.settings,
    };
    const file = join(folder, `kafka-${id}.properties`);
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
    await writeFile(file, lines.join(''));
    await run('java', [
      ...jvm,
      '-XX:TieredStopAtLevel=1',
      'kafka.tools.StorageTool',
      'format',
      '-t',
      clusterId,
      '-c',
      file,
    ]);
    const args = [...jvm, '-Xmx1g', 'kafka.Kafka', file];
    const server = await group.start({ name: `kafka-${id}`, folder, command: 'java', args, port });
    return { id, address, secureAddress, server };
  }

  return Promise.all(Array.from({ length: size }, (_, index) => startBroker(index + 1)));
}
