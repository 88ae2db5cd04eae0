import type { Connection } from '@platformatic/kafka';
import type { Address } from '../connection-options.ts';
import { Reader } from './library.ts';

/** Makes connections. It is all that the `kafka` and `kafkajs` sources do differently. */
export interface Dialer {
  seeds(): Promise<Address[]>;
  /** Connects and signs in. When the signal aborts, the link closes and its open requests fail. */
  dial(address: Address, requestTimeoutMs: number, signal: AbortSignal): Promise<Link>;
}

export interface Link {
  /** Resolves with what follows the reply's correlation id. */
  exchange(request: Request): Promise<Buffer>;
  isOpen(): boolean;
  /** For how long the broker accepts the sign-in, or 0 for as long as the link lasts. */
  readonly lifetimeMs: number;
}

export interface Request {
  apiKey: number;
  apiVersion: number;
  /** What follows the client id. */
  body: Buffer;
  /** Offers memory for the reply, at least this large. */
  allocate?(bytes: number): Buffer;
}

export const CONNECT_TIMEOUT_MS = 10_000;

const NO_TAGGED_FIELDS = Buffer.of(0);

/** Lets the library's codecs send over a link. `send` is all that they use of a connection. */
export function asConnection(link: Link, allocate?: Request['allocate']): Connection {
  const send: Connection['send'] = (apiKey, apiVersion, encode, parse, hasRequestTags, hasReplyTags, callback) => {
    async function roundTrip(): Promise<Awaited<ReturnType<typeof parse>>> {
      const { buffer } = await encode();
      const body = hasRequestTags ? Buffer.concat([NO_TAGGED_FIELDS, buffer]) : buffer;
      const reply = await link.exchange({ apiKey, apiVersion, body, allocate });
      const header = Reader.from(reply);
      if (hasReplyTags) header.readTaggedFields();
      return await parse(0, apiKey, apiVersion, Reader.from(reply.subarray(header.position)));
    }
    roundTrip().then((reply) => callback(null, reply), callback);
  };
  return { send } as Connection;
}
