import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePorts, LOOPBACK } from '../services/servers.ts';

export interface Trouble {
  /** Resets every connection at its next bytes in this direction. A request whose reply is cut has still arrived. */
  cut?: 'requests' | 'replies';
  /** Holds bytes back for this long, both ways. They still arrive if their sender has given up or died. */
  delayMs?: number;
}

/** Passes TCP connections on to a loopback port, until this process ends. */
export class Proxy {
  readonly address: string;
  #trouble: Trouble = {};
  #onHit = (): void => {};

  /** `target` is an address or URL that ends in the port. */
  static async start(target: string): Promise<Proxy> {
    const [port] = await freePorts(1);
    const proxy = new Proxy(port);
    const server = createServer({ allowHalfOpen: true }, (client) => {
      const upstream = connect({ host: LOOPBACK, port: Number(target.split(':').at(-1)), allowHalfOpen: true });
      proxy.#relay(client, upstream, 'requests');
      proxy.#relay(upstream, client, 'replies');
    });
    await once(server.listen(port, LOOPBACK).unref(), 'listening');
    return proxy;
  }

  private constructor(port: number) {
    this.address = `${LOOPBACK}:${port}`;
  }

  /** Lasts until `calm`, and resolves when traffic first meets it. */
  disturb(trouble: Trouble): Promise<void> {
    this.#trouble = trouble;
    return new Promise((resolve) => (this.#onHit = resolve));
  }

  calm(): void {
    this.#trouble = {};
  }

  #relay(from: Socket, to: Socket, direction: Trouble['cut']): void {
    let queue: Promise<unknown> = Promise.resolve();
    const inOrder = (step: () => unknown, delayMs = 0): void => {
      const due = delayMs > 0 && sleep(delayMs);
      queue = Promise.all([queue, due]).then(step);
    };
    from.setNoDelay().on('data', (chunk) => {
      const { cut, delayMs } = this.#trouble;
      if (cut === direction || delayMs) this.#onHit();
      if (cut === direction) for (const socket of [from, to]) socket.resetAndDestroy();
      else inOrder(() => to.writable && to.write(chunk), delayMs);
    });
    from.on('end', () => inOrder(() => to.end()));
    from.on('error', () => inOrder(() => to.destroySoon()));
  }
}
