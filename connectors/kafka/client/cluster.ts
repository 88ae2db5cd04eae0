import * as library from '@platformatic/kafka';
import { kindOf, VarveError } from '../../../core/errors.ts';
import { type Address, formatAddress } from '../connection-options.ts';
import type { Dialer, Link } from './dialer.ts';
import { connectionError } from './errors.ts';

/** The requests that varve sends. The library gives every version of one the same arguments and reply. */
const APIS = {
  metadata: library.metadataV12,
  listOffsets: library.listOffsetsV7,
  findCoordinator: library.findCoordinatorV4,
  offsetFetch: library.offsetFetchV8,
  offsetCommit: library.offsetCommitV8,
  describeGroups: library.describeGroupsV5,
  joinGroup: library.joinGroupV9,
  syncGroup: library.syncGroupV5,
  heartbeat: library.heartbeatV4,
  leaveGroup: library.leaveGroupV5,
  fetch: library.fetchV17,
};

type Apis = typeof APIS;
type ApiName = keyof Apis;
type Arguments<Name extends ApiName> = Parameters<Apis[Name]['createRequest']>;
export type Reply<Name extends ApiName> = ReturnType<Apis[Name]['parseResponse']>;

interface Api<Result> {
  async(...args: never[]): Promise<Result>;
}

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
    const broker = this.#dialer.dial(address, this.#requestTimeoutMs, hangUp.signal).then(async (link) => {
      // Version 1 is old enough for every broker, and ignores the client's name and version.
      const { apiKeys } = await library.apiVersionsV1.api.async(link as unknown as library.Connection, 'varve', '0');
      return new Broker(name, link, apiKeys);
    });
    const connection = { broker, hangUp };
    this.#connections.set(name, connection);
    return connection;
  }
}

interface VersionRange {
  apiKey: number;
  minVersion: number;
  maxVersion: number;
}

export class Broker {
  readonly #name: string;
  readonly #link: Link;
  readonly #versions: readonly VersionRange[];

  constructor(name: string, link: Link, versions: readonly VersionRange[]) {
    this.#name = name;
    this.#link = link;
    this.#versions = versions;
  }

  isOpen(): boolean {
    return this.#link.isOpen();
  }

  /** Error codes are left in the reply, because one partition's must not hide the others' answers. */
  ask<Name extends ApiName>(name: Name, ...args: Arguments<Name>): Promise<Reply<Name>> {
    return this.send<unknown>(this.codec(name).api, args) as Promise<Reply<Name>>;
  }

  /** The newest version of a request that both sides know. */
  codec<Name extends ApiName>(name: Name, oldestVersion = 0): Apis[Name] {
    const { key, version: newest } = APIS[name].api;
    const offered = this.#versions.find(({ apiKey }) => apiKey === key);
    const version = Math.min(newest, offered?.maxVersion ?? -1);
    if (!offered || version < Math.max(offered.minVersion, oldestVersion)) {
      throw new VarveError('config', `Kafka at ${this.#name} has no version of the ${name} request that varve knows`, {
        fix: 'use Kafka 2.4 or later',
      });
    }
    return (library as unknown as Record<string, Apis[Name]>)[`${name}V${version}`];
  }

  async send<Result>(api: Api<Result>, args: readonly unknown[]): Promise<Result> {
    try {
      return await api.async(...([this.#link, ...args] as never[]));
    } catch (error) {
      if (error instanceof library.ResponseError) return error.response;
      throw connectionError(error, this.#name);
    }
  }
}
