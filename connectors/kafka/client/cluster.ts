import { kindOf, VarveError } from '../../../core/errors.ts';
import { type Address, formatAddress } from '../connection-options.ts';
import { type ApiName, type Arguments, Broker, type Reply } from './broker.ts';
import { connectionError } from './errors.ts';
import type { Dialer } from './link.ts';

interface Connection {
  broker: Promise<Broker>;
  hangUp: AbortController;
}

const REQUEST_TIMEOUT_MS = 30_000;

/** Connections to a cluster's brokers, made when first needed and again after they break. */
export class Cluster {
  readonly #dialer: Dialer;
  readonly #requestTimeoutMs: number;
  readonly #connections = new Map<string, Connection>();
  /** Where to ask what any broker knows: the last to answer comes first. */
  #known: Address[] = [];
  #closed = false;

  constructor(dialer: Dialer, requestTimeoutMs: number = REQUEST_TIMEOUT_MS) {
    this.#dialer = dialer;
    this.#requestTimeoutMs = requestTimeoutMs;
  }

  async broker(address: Address): Promise<Broker> {
    if (this.#closed) throw new VarveError('unavailable', 'the Kafka source is closed');
    const name = formatAddress(address);
    const existing = this.#connections.get(name);
    const connection = existing ?? this.#connect(address);
    const forget = (): void => {
      connection.hangUp.abort();
      if (this.#connections.get(name) === connection) this.#connections.delete(name);
    };
    const broker = await connection.broker.catch((error: unknown) => {
      forget();
      throw connectionError(error, name);
    });
    if (!existing || broker.isOpen()) return broker;
    forget();
    return this.broker(address);
  }

  /** Tries each broker in turn until one answers. */
  async askAny<Name extends ApiName>(name: Name, ...args: Arguments<Name>): Promise<Reply<Name>> {
    const tried = new Set<string>();
    let firstError: unknown;
    for await (const address of this.#candidates()) {
      if (tried.has(formatAddress(address))) continue;
      tried.add(formatAddress(address));
      try {
        const reply = await (await this.broker(address)).ask(name, ...args);
        this.#known = [address, ...this.#known.filter((other) => other !== address)];
        return reply;
      } catch (error) {
        if (kindOf(error) !== 'unavailable') throw error;
        firstError ??= error;
      }
    }
    throw firstError;
  }

  /** Keeps these as fallbacks, since the seeds may all be retired one day. */
  remember(brokers: readonly Address[]): void {
    this.#known = [...this.#known.slice(0, 1), ...brokers];
  }

  /** Fails the requests that are under way. The next request connects again. */
  hangUp(): void {
    for (const { hangUp } of this.#connections.values()) hangUp.abort();
    this.#connections.clear();
  }

  close(): void {
    this.#closed = true;
    this.hangUp();
  }

  async *#candidates(): AsyncGenerator<Address> {
    yield* this.#known;
    yield* await this.#dialer.seeds();
  }

  #connect(address: Address): Connection {
    const name = formatAddress(address);
    const hangUp = new AbortController();
    const broker = this.#dialer
      .dial(address, this.#requestTimeoutMs, hangUp.signal)
      .then((link) => Broker.greet(name, link));
    const connection = { broker, hangUp };
    this.#connections.set(name, connection);
    return connection;
  }
}
