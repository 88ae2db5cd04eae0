import { protocolAPIsById, Reader } from '@platformatic/kafka';
import kafkajs, { type Kafka, type SASLOptions } from 'kafkajs';
import type { Context } from '../../core/pipeline/component.ts';
import { CONNECT_TIMEOUT_MS, type Dialer, type Link } from '../kafka/client/dialer.ts';
import { loadTls } from '../kafka/client/tls.ts';
import { type Address, formatAddress } from '../kafka/connection-options.ts';
import {
  clusterOf,
  type Encoded,
  hangUp,
  type KafkajsCluster,
  type KafkajsConnection,
  stopIdleSpinning,
} from './internals.ts';
import type { KafkajsOptions } from './source.ts';

/**
 * kafkajs connects, signs in and carries the requests, but its consumer is not used: that one delivers aborted records,
 * resets offsets silently, and sees neither checksums nor topic ids.
 */
export async function openKafkajsDialer(options: KafkajsOptions, context: Context): Promise<Dialer> {
  const cluster = clusterOf(options.client ?? (await newClient(options, context)));
  return {
    seeds: async () => options.brokers ?? seedsOf(cluster),
    async dial({ host, port }, requestTimeoutMs, signal) {
      const connectionPool = await cluster.connectionPoolBuilder.build({ host, port });
      const [connection] = connectionPool.pool;
      stopIdleSpinning(connection);
      const { brokerPool } = cluster;
      signal.throwIfAborted();
      signal.addEventListener('abort', () => hangUp(connection));
      await brokerPool.createBroker({ connectionPool, logger: brokerPool.rootLogger }).connect();
      if (signal.aborted) hangUp(connection);
      return linkOver(connection, requestTimeoutMs);
    },
  };
}

async function newClient({ brokers, client_id, ssl, sasl }: KafkajsOptions, context: Context): Promise<Kafka> {
  const token = sasl?.token ?? '';
  return new kafkajs.Kafka({
    brokers: brokers!.map(formatAddress),
    clientId: client_id,
    ssl: await loadTls(ssl, context.folder),
    sasl: sasl && ({ ...sasl, oauthBearerProvider: async () => ({ value: token }) } as SASLOptions),
    connectionTimeout: CONNECT_TIMEOUT_MS,
    // Failures reach the pipeline's own log as errors.
    logLevel: kafkajs.logLevel.NOTHING,
  });
}

/** The client's brokers may come from a function, so it is asked until it repeats itself. */
async function seedsOf({ connectionPoolBuilder }: KafkajsCluster): Promise<Address[]> {
  const seeds = new Map<string, Address>();
  for (;;) {
    const { host, port } = await connectionPoolBuilder.build();
    if (seeds.has(formatAddress({ host, port }))) return [...seeds.values()];
    seeds.set(formatAddress({ host, port }), { host, port });
  }
}

const NO_TAGGED_FIELDS = Buffer.of(0);

function linkOver(connection: KafkajsConnection, requestTimeout: number): Link {
  return {
    isOpen: () => connection.isConnected() && connection.socket?.destroyed === false,
    send(apiKey, apiVersion, createPayload, parse, hasRequestTags, hasReplyTags, callback) {
      const encode = async (): Promise<Encoded> => {
        const { buffer: body } = await createPayload();
        const buffer = hasRequestTags ? Buffer.concat([NO_TAGGED_FIELDS, body]) : body;
        return { buf: buffer, buffer };
      };
      connection
        .send({
          request: { apiKey, apiVersion, apiName: protocolAPIsById[apiKey], encode },
          // Wrapped in a function, so that a client with debug logging on does not print whole replies.
          response: {
            decode: async (payload) => ({ payload }),
            parse:
              async ({ payload }) =>
              () =>
                payload,
          },
          requestTimeout,
        })
        .then((payload) => {
          const header = Reader.from(payload());
          if (hasReplyTags) header.readTaggedFields();
          return parse(0, apiKey, apiVersion, Reader.from(payload().subarray(header.position)));
        })
        .then(
          (reply) => callback(null, reply),
          (error: Error) => callback(error),
        );
    },
  };
}
