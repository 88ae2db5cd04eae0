import kafkajs, { type Kafka, type SASLOptions } from 'kafkajs';
import type { Context } from '../../core/pipeline/component.ts';
import { CONNECT_TIMEOUT_MS, type Dialer, type Link } from '../kafka/client/link.ts';
import { loadTls } from '../kafka/client/tls.ts';
import { openTokens } from '../kafka/client/tokens.ts';
import { type Address, formatAddress } from '../kafka/connection-options.ts';
import {
  clusterOf,
  connectAndSignIn,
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
  const tokens = await openTokens(options.sasl, options.brokers ?? [], context);
  let token = '';
  const cluster = clusterOf(options.client ?? (await newClient(options, context, tokens && (() => token))));
  return {
    seeds: async () => options.brokers ?? seedsOf(cluster),
    async dial({ host, port }, requestTimeoutMs, signal) {
      // Not in kafkajs's provider, which would report an outage of the token server as a refusal.
      token = (await tokens?.()) ?? '';
      const connectionPool = await cluster.connectionPoolBuilder.build({ host, port });
      const [connection] = connectionPool.pool;
      stopIdleSpinning(connection);
      // The link is replaced before its sign-in runs out, so kafkajs need not sign in again under a fetch.
      connection.reauthenticationThreshold = 0;
      signal.throwIfAborted();
      signal.addEventListener('abort', () => hangUp(connection));
      await connectAndSignIn(cluster, connectionPool);
      if (signal.aborted) hangUp(connection);
      return linkOver(connection, requestTimeoutMs);
    },
  };
}

async function newClient(
  { brokers, client_id, ssl, sasl }: KafkajsOptions,
  context: Context,
  token?: () => string,
): Promise<Kafka> {
  return new kafkajs.Kafka({
    brokers: brokers!.map(formatAddress),
    clientId: client_id,
    ssl: await loadTls(ssl, context.folder),
    sasl: token
      ? {
          mechanism: 'oauthbearer',
          oauthBearerProvider: async () => ({ value: token(), extensions: sasl?.extensions }),
        }
      : (sasl as SASLOptions | undefined),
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

function linkOver(connection: KafkajsConnection, requestTimeout: number): Link {
  return {
    isOpen: () => connection.isConnected() && connection.socket?.destroyed === false,
    lifetimeMs: connection.sessionLifetime.toNumber(),
    async exchange({ apiKey, apiVersion, body }) {
      let reply: Buffer | undefined;
      await connection.send({
        request: { apiKey, apiVersion, apiName: 'varve', encode: async () => ({ buf: body, buffer: body }) },
        // The reply is taken out here, so that a client with debug logging on does not print records.
        response: {
          async decode(bytes) {
            reply = bytes;
            return {};
          },
          parse: async () => ({}),
        },
        requestTimeout,
      });
      return reply!;
    },
  };
}
