import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { startVarve } from '../end-to-end/process.ts';
import { eventually } from '../support/kafka.ts';

/** `varve run` on a free port. */
export async function startService(file: string, env = {}) {
  const { child, ended } = startVarve(['run', file], { VARVE_HTTP_PORT: '0', ...env });
  let log = '';
  child.stderr.on('readable', () => {}).on('data', (chunk) => (log += chunk));
  await eventually(() => expect(log).toContain('serving /metrics'));
  const url = /readyz at (http:[^"]+)/.exec(log)![1];
  const get = async (path: string) => {
    const response = await fetch(url + path);
    return { status: response.status, body: await response.text() };
  };
  return {
    url,
    get,
    log: () => log,
    /** The values of a metric's series. */
    metric: async (name: string) =>
      Array.from((await get('/metrics')).body.matchAll(new RegExp(`^${name}\\{.*\\} (.+)$`, 'gm')), ([, n]) =>
        Number(n),
      ),
    stop: () => (child.kill('SIGTERM'), ended),
  };
}

/** An OTLP receiver that keeps what it is sent. */
export async function startReceiver(status = 200) {
  const requests: { path: string; headers: any; body: Buffer }[] = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url!, headers: request.headers, body: Buffer.concat(await request.toArray()) });
    response.writeHead(status).end(status === 200 ? '' : JSON.stringify(request.headers));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const sentTo = (path: string) =>
    requests.filter((sent) => sent.path === path).map(({ body }) => JSON.parse(`${body}`));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    spans: () => sentTo('/v1/traces').flatMap((sent) => sent.resourceSpans[0].scopeSpans[0].spans),
    lastMetrics: () => sentTo('/v1/metrics').at(-1).resourceMetrics[0],
  };
}
