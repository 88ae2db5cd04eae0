import { once } from 'node:events';
import { createServer, request, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '../../scripts/services/servers.ts';

export interface ProxySettings {
  /** Added to every request. */
  latencyMs?: number;
  onRequest?(request: IncomingMessage): void;
}

/** Lends the address of a loopback proxy in front of the store or, with no settings, the store's own. */
export async function throughProxy<T>(
  target: string,
  settings: ProxySettings | undefined,
  work: (endpoint: string) => Promise<T>,
): Promise<T> {
  if (!settings) return work(target);
  const { latencyMs = 0, onRequest } = settings;
  const server = createServer(async (incoming, outgoing) => {
    onRequest?.(incoming);
    await sleep(latencyMs);
    const { method, url: path, headers } = incoming;
    const forwarded = request(target, { method, path, headers }, (reply) => {
      pipeline(reply, outgoing.writeHead(reply.statusCode!, reply.headers), () => {});
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  try {
    return await work(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`);
  } finally {
    server.close().closeAllConnections();
  }
}
