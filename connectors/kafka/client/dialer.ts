import { Connection, saslOAuthBearer, type SASLOptions } from '@platformatic/kafka';
import type { Context } from '../../../core/pipeline/component.ts';
import type { Address } from '../connection-options.ts';
import type { ConnectionOptions } from '../options.ts';
import { loadTls } from './tls.ts';

/** Makes connections. It is all that the `kafka` and `kafkajs` sources do differently. */
export interface Dialer {
  seeds(): Promise<Address[]>;
  /** Connects and signs in. The link closes when the signal aborts, and its open requests fail. */
  dial(address: Address, requestTimeoutMs: number, signal: AbortSignal): Promise<Link>;
}

export interface Link {
  send: Connection['send'];
  isOpen(): boolean;
}

export const CONNECT_TIMEOUT_MS = 10_000;

export async function openDialer(options: ConnectionOptions, context: Context): Promise<Dialer> {
  const tls = await loadTls(options.ssl, context.folder);
  const sasl = options.sasl && saslSettings(options.sasl);
  return {
    seeds: async () => options.brokers,
    async dial({ host, port }, requestTimeout, signal) {
      const settings = { tls, sasl, requestTimeout, connectTimeout: CONNECT_TIMEOUT_MS };
      const connection = new Connection(options.client_id, settings);
      // Errors also reach the requests that they cut short.
      connection.on('error', () => {});
      signal.addEventListener('abort', () => {
        connection.close(() => {});
        connection.socket?.destroy();
      });
      await connection.connect(host, port);
      return {
        send: connection.send.bind(connection),
        isOpen: () => connection.status === 'connected' || connection.status === 'reauthenticating',
      };
    },
  };
}

function saslSettings({ mechanism, ...credentials }: NonNullable<ConnectionOptions['sasl']>): SASLOptions {
  return {
    ...credentials,
    mechanism: mechanism.toUpperCase() as SASLOptions['mechanism'],
    // A timer could start signing in again behind a request that the broker holds for a minute.
    lazyReauthentication: true,
    // A broker refuses a token with a reply that otherwise looks like success.
    authBytesValidator: mechanism === 'oauthbearer' ? saslOAuthBearer.jwtValidateAuthenticationBytes : undefined,
  };
}
