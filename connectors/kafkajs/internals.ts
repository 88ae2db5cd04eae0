import type { Socket } from 'node:net';
import type { Kafka } from 'kafkajs';
import { VarveError } from '../../core/errors.ts';
import type { Address } from '../kafka/connection-options.ts';

// The parts of kafkajs 2 that make and use connections. Its own types leave them out.

export interface KafkajsCluster {
  connectionPoolBuilder: {
    /** Without an address, it takes the client's brokers in turn. Nothing connects yet. */
    build(address?: Address): Promise<KafkajsPool>;
  };
  brokerPool: {
    rootLogger: unknown;
    createBroker(options: { connectionPool: KafkajsPool; logger: unknown }): { connect(): Promise<void> };
  };
}

export interface KafkajsPool extends Address {
  /** A broker connects and signs in on the first. */
  pool: KafkajsConnection[];
}

export interface KafkajsConnection {
  socket?: Socket;
  sessionLifetime: { toNumber(): number };
  reauthenticationThreshold: number;
  requestQueue: { pending: unknown[]; scheduleCheckPendingRequests(): void };
  isConnected(): boolean;
  rejectRequests(error: Error): void;
  disconnect(): Promise<unknown>;
  send(exchange: {
    request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<Encoded> };
    response: { decode(reply: Buffer): Promise<object>; parse(): Promise<object> };
    requestTimeout: number;
  }): Promise<unknown>;
}

/** What kafkajs needs of its `Encoder`: the same bytes under both names. */
interface Encoded {
  buf: Buffer;
  buffer: Buffer;
}

/** A client hands its cluster to partition assigners. The consumer that asks for one is never connected. */
export function clusterOf(client: Kafka): KafkajsCluster {
  let found: Partial<KafkajsCluster> | undefined;
  client.consumer({
    groupId: 'never-joined',
    partitionAssigners: [
      ({ cluster }) => {
        found = cluster as Partial<KafkajsCluster>;
        return undefined as never;
      },
    ],
  });
  if (found?.connectionPoolBuilder && found.brokerPool) return found as KafkajsCluster;
  throw new VarveError('config', 'the client is not one that kafkajs 2 made', {
    fix: 'pass a client from the kafkajs package, version 2, or give brokers',
  });
}

/** kafkajs reports any failure while signing in as wrong credentials, even a broken connection. This throws the cause. */
export async function connectAndSignIn({ brokerPool }: KafkajsCluster, connectionPool: KafkajsPool): Promise<void> {
  const [connection] = connectionPool.pool;
  const { send } = connection;
  let cause: unknown;
  connection.send = async (exchange) => {
    cause = undefined;
    return send.call(connection, exchange).catch((error: unknown) => Promise.reject((cause = error)));
  };
  try {
    await brokerPool.createBroker({ connectionPool, logger: brokerPool.rootLogger }).connect();
  } catch (error) {
    throw cause ?? error;
  } finally {
    connection.send = send;
  }
}

/**
 * After its first reply, a connection's queue wakes every millisecond for as long as it lives, with a timer warning on
 * Node 24. This makes it wake only when a request waits. It touches no connection but varve's own.
 */
export function stopIdleSpinning({ requestQueue }: KafkajsConnection): void {
  const schedule = requestQueue.scheduleCheckPendingRequests.bind(requestQueue);
  requestQueue.scheduleCheckPendingRequests = () => {
    if (requestQueue.pending.length > 0) schedule();
  };
}

/** `disconnect` alone would wait for the requests that are under way, and would not end an attempt to connect. */
export function hangUp(connection: KafkajsConnection): void {
  const { socket } = connection;
  const reason = new Error('varve closed the connection');
  if (!connection.isConnected()) return void socket?.destroy(socket.writableEnded ? undefined : reason);
  connection.rejectRequests(reason);
  void connection.disconnect().then(() => socket?.destroy());
}
