import type { Context } from '../../../core/pipeline/component.ts';
import type { ConnectionOptions } from '../options.ts';
import type { Dialer } from './link.ts';
import { signIn } from './sasl.ts';
import { SocketLink } from './socket-link.ts';
import { loadTls } from './tls.ts';
import { openTokens } from './tokens.ts';

export async function openDialer(options: ConnectionOptions, context: Context): Promise<Dialer> {
  const tls = await loadTls(options.ssl, context.folder);
  const tokens = await openTokens(options.sasl, options.brokers, context);
  return {
    seeds: async () => options.brokers,
    async dial(address, requestTimeoutMs, signal) {
      // First, because a broker does not wait long for a sign-in.
      const token = await tokens?.();
      signal.throwIfAborted();
      const link = new SocketLink(address, { clientId: options.client_id, tls, requestTimeoutMs, signal });
      await link.connected;
      if (options.sasl) link.lifetimeMs = await signIn(link, options.sasl, token);
      return link;
    },
  };
}
