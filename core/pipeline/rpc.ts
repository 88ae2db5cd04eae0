import { errorFromData, errorToData, type ErrorData } from '../errors.ts';

/** One end of a channel that clones its messages and keeps their order. */
export interface Port {
  postMessage(message: unknown): void;
  on(event: 'message', listener: (message: Message) => void): unknown;
}

type Message =
  | { type: 'call'; id: number | undefined; method: string; args: unknown[] }
  | { type: 'result'; id: number; value: unknown }
  | { type: 'error'; id: number; error: ErrorData };

type Methods<Api> = { [Name in keyof Api]: (...args: never[]) => unknown };

/** Calls the methods that the other end of a port offers, and answers its calls with `handlers`. */
export class Peer<Remote extends Methods<Remote>> {
  private readonly port: Port;
  private readonly handlers: Record<string, (...args: unknown[]) => unknown>;
  private readonly waiting = new Map<number, PromiseWithResolvers<unknown>>();
  private nextId = 0;
  private closedBy: Error | undefined;

  constructor(port: Port, handlers: object) {
    this.port = port;
    this.handlers = handlers as typeof this.handlers;
    port.on('message', (message) => void this.receive(message));
  }

  async call<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    if (this.closedBy) throw this.closedBy;
    const id = this.nextId++;
    const reply = Promise.withResolvers<unknown>();
    this.port.postMessage({ type: 'call', id, method, args } satisfies Message);
    this.waiting.set(id, reply);
    return (await reply.promise) as Awaited<ReturnType<Remote[Name]>>;
  }

  /** A call that needs no answer. */
  tell<Name extends keyof Remote & string>(method: Name, ...args: Parameters<Remote[Name]>): void {
    if (!this.closedBy) this.port.postMessage({ type: 'call', id: undefined, method, args } satisfies Message);
  }

  /** Fails every waiting call, and every later one. */
  close(reason: Error): void {
    this.closedBy ??= reason;
    for (const reply of this.waiting.values()) reply.reject(this.closedBy);
    this.waiting.clear();
  }

  private async receive(message: Message): Promise<void> {
    if (message.type !== 'call') {
      const reply = this.waiting.get(message.id);
      this.waiting.delete(message.id);
      return message.type === 'result' ? reply?.resolve(message.value) : reply?.reject(errorFromData(message.error));
    }
    const { id, method, args } = message;
    if (id === undefined) return void this.handlers[method](...args);
    try {
      this.port.postMessage({ type: 'result', id, value: await this.handlers[method](...args) } satisfies Message);
    } catch (error) {
      this.port.postMessage({ type: 'error', id, error: errorToData(error) } satisfies Message);
    }
  }
}

/** Two ends in one thread. Unlike a `MessageChannel`, it delivers in an order that a simulation can replay. */
export function portPair(): [Port, Port] {
  const listeners: ((message: Message) => void)[] = [];
  const end = (own: number, other: number): Port => ({
    postMessage(message) {
      const copy = structuredClone(message) as Message;
      queueMicrotask(() => listeners[other](copy));
    },
    on: (_event, listener) => (listeners[own] = listener),
  });
  return [end(0, 1), end(1, 0)];
}
