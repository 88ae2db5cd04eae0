import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

export const API = { fetch: 1, metadata: 3, findCoordinator: 10, heartbeat: 12, apiVersions: 18, saslAuthenticate: 36 };

/** May change a whole reply in place, or have the connection cut instead. */
type Tamper = (apiKey: number, reply: Buffer) => 'cut' | void;

/** Stands between a source and one test broker until the test ends, and tells clients that it is that broker. */
export async function startProxy(broker: string, tamper: Tamper = () => {}) {
  const [host, brokerPort] = broker.split(':');
  const requests: { apiKey: number; version: number }[] = [];
  const sockets = new Set<Socket>();

  const server = createServer((client) => {
    const upstream = connect(Number(brokerPort), host);
    const asked: number[] = [];
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) sockets.add(socket.setNoDelay().on('error', cut).on('close', cut));
    onFrames(client, (request) => {
      asked.push(request.readInt16BE(4));
      requests.push({ apiKey: request.readInt16BE(4), version: request.readInt16BE(6) });
      upstream.write(request);
    });
    onFrames(upstream, (reply) => {
      const apiKey = asked.shift()!;
      const at = reply.indexOf(addressBytes(host, Number(brokerPort)));
      if (at >= 0 && apiKey !== API.fetch) addressBytes(host, port).copy(reply, at);
      if (tamper(apiKey, reply) === 'cut') cut();
      else client.write(reply);
    });
  });
  await once(server.listen(0, host), 'listening');
  const { port } = server.address() as AddressInfo;

  /** To the broker, this looks like a client's host that died. */
  function stop() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(stop);
  return { address: `${host}:${port}`, requests, stop };
}

/** Has the broker claim to know no version past these, by request key. */
export function capVersions(newest: Record<number, number>): Tamper {
  return (apiKey, reply) => {
    if (apiKey !== API.apiVersions) return;
    // After the size, the correlation id, the error code and a count: key, oldest and newest version of each request.
    for (let index = 0, at = 14; index < reply.readInt32BE(10); index++, at += 6) {
      const cap = newest[reply.readInt16BE(at)];
      if (cap !== undefined) reply.writeInt16BE(cap, at + 4);
    }
  };
}

function addressBytes(host: string, port: number) {
  const bytes = Buffer.concat([Buffer.from(host), Buffer.alloc(4)]);
  bytes.writeInt32BE(port, host.length);
  return bytes;
}

function onFrames(socket: Socket, handle: (frame: Buffer) => void) {
  let held = Buffer.alloc(0);
  socket.on('data', (chunk: Buffer) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readInt32BE()) {
      const frame = held.subarray(0, 4 + held.readInt32BE());
      held = held.subarray(frame.length);
      handle(frame);
    }
  });
}
