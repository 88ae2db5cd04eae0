import { once } from 'node:events';
import { createServer, request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

export interface ProxyRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface ProxyReply {
  status: number;
  headers?: IncomingHttpHeaders;
  body?: Buffer | string;
  /** Closes the connection after this many bytes of the body. */
  cutAfter?: number;
}

/** Returning 'drop' closes the connection with no reply. */
export type Intercept = (
  request: ProxyRequest,
  forward: (changes?: Partial<ProxyRequest>) => Promise<ProxyReply>,
) => Promise<ProxyReply | 'drop'> | ProxyReply | 'drop';

/** A loopback proxy in front of one of the test services, for the rest of the test. */
export async function startProxy(target: string, intercept: Intercept = (_, forward) => forward()) {
  const requests: ProxyRequest[] = [];
  const server = createServer(async (incoming, outgoing) => {
    const body = Buffer.concat(await incoming.toArray());
    const request = { method: incoming.method!, url: incoming.url!, headers: incoming.headers, body };
    requests.push(request);
    const forward = (changes = {}) => send(target, { ...request, ...changes });
    // The throw fails the test, which must not wait for a reply first.
    const reply = await Promise.try(intercept, request, forward).catch((error) => {
      outgoing.destroy();
      throw error;
    });
    if (reply === 'drop') return void outgoing.destroy();
    outgoing.writeHead(reply.status, reply.headers);
    if (reply.cutAfter === undefined) outgoing.end(reply.body);
    else outgoing.write(reply.body!.slice(0, reply.cutAfter), () => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

async function send(target: string, { method, url, headers, body }: ProxyRequest): Promise<ProxyReply> {
  const [reply] = await once(httpRequest(target, { path: url, method, headers }).end(body), 'response');
  return { status: reply.statusCode, headers: reply.headers, body: Buffer.concat(await reply.toArray()) };
}
