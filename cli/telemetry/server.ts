import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { messageOf, VarveError } from '../../core/errors.ts';
import type { Health } from '../../core/telemetry/health.ts';
import type { Address } from './settings.ts';

type Reply = [status: number, body: string];

/** Prometheus goes by the version. */
const HEADERS = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8', 'x-content-type-options': 'nosniff' };
const PROBLEMS_SHOWN = 20;

/** Serves /metrics, /healthz and /readyz. None of them changes anything. */
export async function serve(
  { host, port }: Address,
  health: Health,
  renderMetrics: () => Promise<string>,
): Promise<{ url: string; shutdown(): Promise<void> }> {
  async function answer(path: string): Promise<Reply> {
    switch (path) {
      case '/metrics':
        return [200, await renderMetrics()];
      case '/healthz': {
        const problems = health.problems().slice(0, PROBLEMS_SHOWN);
        return problems.length === 0 ? [200, 'ok\n'] : [503, `${problems.join('\n')}\n`];
      }
      case '/readyz':
        return health.isReady ? [200, 'ok\n'] : [503, 'waiting for an assignment\n'];
      default:
        return [404, 'try /metrics, /healthz or /readyz\n'];
    }
  }

  const server = createServer((request, response) => {
    void answer(request.url!.split('?')[0])
      .catch((error: unknown): Reply => [500, `${messageOf(error)}\n`])
      .then(([status, body]) => response.writeHead(status, HEADERS).end(body));
  });
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const fix = 'choose another with --http-port and --http-host, or under http: in the pipeline file';
    throw new VarveError('config', `cannot serve HTTP at ${host}, port ${port}: ${messageOf(cause)}`, { fix, cause });
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`,
    shutdown: async () => server.close().closeAllConnections(),
  };
}
