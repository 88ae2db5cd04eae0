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
  /** Given that listener's own address, says where clients are told to find it, such as at a proxy. */
  advertise?(secureAddress: string): Promise<string>;
  /** How many of the brokers, from broker 1 on, are also controllers. With one, the default, spare that broker. */
  controllerCount?: number;
  /** Broker settings, over the defaults. */
  settings?: Record<string, string | number>;
}

/** Starts Apache Kafka. */
export async function startKafka(group: ServerGroup, spec: ClusterSpec): Promise<Broker[]> {
  const { folder, size, secureProtocol, advertise, controllerCount = 1, release = 'kafka' } = spec;
  await installJars(release);
  const jvm = [...SMALL_JVM, '-cp', classPath(release)];
  const ports = await freePorts(controllerCount + 2 * size);
  const controllers = ports.splice(0, controllerCount).map((port) => `${LOOPBACK}:${port}`);
  // Hexadecimal digits never start with a dash, which the storage tool would take for an option.
  const clusterId = `${randomBytes(11).toString('hex').slice(0, 21)}A`;

  async function startBroker(id: number): Promise<Broker> {
    const port = ports.pop()!;
    const address = `${LOOPBACK}:${port}`;
    const ownSecureAddress = `${LOOPBACK}:${ports.pop()}`;
    const secureAddress = (await advertise?.(ownSecureAddress)) ?? ownSecureAddress;
    const listeners = (secure: string): string =>
      `PLAINTEXT://${address}${secureProtocol ? `,SECURE://${secure}` : ''}`;
    const controller = controllers[id - 1];
    const settings = {
      'node.id': id,
      'process.roles': controller ? 'broker,controller' : 'broker',
      'controller.quorum.voters': controllers.map((voter, index) => `${index + 1}@${voter}`).join(),
      'controller.listener.names': 'CONTROLLER',
      listeners: listeners(ownSecureAddress) + (controller ? `,CONTROLLER://${controller}` : ''),
      'advertised.listeners': listeners(secureAddress),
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
