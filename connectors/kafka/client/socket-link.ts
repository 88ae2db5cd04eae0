import { connect as connectPlain, isIP, type Socket } from 'node:net';
import { type ConnectionOptions as TlsOptions, connect as connectTls } from 'node:tls';
import { type ErrorKind, VarveError } from '../../../core/errors.ts';
import { formatBytes, KiB, MiB, SECOND_MS } from '../../../core/units.ts';
import { type Address, formatAddress } from '../connection-options.ts';
import { CONNECT_TIMEOUT_MS, type Link, type Request } from './link.ts';

export interface SocketSettings {
  clientId: string;
  tls: TlsOptions | undefined;
  requestTimeoutMs: number;
  signal: AbortSignal;
}

interface Waiting extends PromiseWithResolvers<Buffer> {
  correlationId: number;
  allocate: Request['allocate'];
}

const READ_BYTES = 256 * KiB;
const MAX_REPLY_BYTES = 512 * MiB;
const SIZE_BYTES = 4;
const CORRELATION_ID_BYTES = 4;
/** Size, key, version, correlation id, and the length of the client id. */
const REQUEST_HEAD_BYTES = 14;
const TLS_ALERT = Buffer.of(0x15, 0x03);

/**
 * One connection to a broker, which answers requests in order.
 *
 * It reads into reused memory. A socket's usual `data` events, which the library's own connection uses, make a new
 * buffer for every 64 KiB, and collecting those measured a third of all the time spent on reading a topic.
 */
export class SocketLink implements Link {
  readonly connected: Promise<void>;
  lifetimeMs = 0;
  readonly #address: Address;
  readonly #clientId: Buffer;
  readonly #requestTimeoutMs: number;
  readonly #socket: Socket;
  readonly #waiting: Waiting[] = [];
  readonly #replyHead = Buffer.alloc(SIZE_BYTES + CORRELATION_ID_BYTES);
  /** The head of a reply, and then its body. */
  #filling: Buffer = this.#replyHead;
  #filled = 0;
  #lastCorrelationId = 0;
  #failure: Error | undefined;

  constructor(address: Address, { clientId, tls, requestTimeoutMs, signal }: SocketSettings) {
    this.#address = address;
    this.#clientId = Buffer.from(clientId);
    this.#requestTimeoutMs = requestTimeoutMs;

    const { host, port } = address;
    const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
    const options = { host, port, onread: { buffer, callback: (bytes: number) => this.#receive(buffer, bytes) } };
    const servername = isIP(host) ? undefined : host;
    const socket = tls ? connectTls({ ...options, servername, ...tls }) : connectPlain(options);
    this.#socket = socket.setNoDelay(true);

    const timer = this.#failAfter(CONNECT_TIMEOUT_MS, 'connecting');
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.connected = promise.finally(() => clearTimeout(timer));
    socket.once(tls ? 'secureConnect' : 'connect', resolve);
    socket.on('error', (error) => (this.#failure ??= error));
    socket.once('close', () => {
      this.#failure ??= new Error('the connection was closed');
      reject(this.#failure);
      for (const waiting of this.#waiting.splice(0)) waiting.reject(this.#failure);
    });
    signal.addEventListener('abort', () => socket.destroy());
  }

  isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  async exchange({ apiKey, apiVersion, body, allocate }: Request): Promise<Buffer> {
    if (this.#socket.destroyed) throw this.#failure ?? new Error('the connection was closed');
    const correlationId = (this.#lastCorrelationId = (this.#lastCorrelationId + 1) & 0x7fff_ffff);
    const frame = Buffer.concat([Buffer.alloc(REQUEST_HEAD_BYTES), this.#clientId, body]);
    let at = frame.writeInt32BE(frame.length - SIZE_BYTES);
    at = frame.writeInt16BE(apiKey, at);
    at = frame.writeInt16BE(apiVersion, at);
    at = frame.writeInt32BE(correlationId, at);
    frame.writeInt16BE(this.#clientId.length, at);

    const timer = this.#failAfter(this.#requestTimeoutMs, 'a request');
    const waiting = { ...Promise.withResolvers<Buffer>(), correlationId, allocate };
    this.#waiting.push(waiting);
    this.#socket.write(frame);
    return waiting.promise.finally(() => clearTimeout(timer));
  }

  /** Returns whether to go on reading. */
  #receive(chunk: Buffer, length: number): boolean {
    for (let at = 0; at < length && !this.#socket.destroyed;) {
      const copied = chunk.copy(this.#filling, this.#filled, at, length);
      at += copied;
      this.#filled += copied;
      if (this.#filling === this.#replyHead) this.#readHead();
      else if (this.#filled === this.#filling.length) this.#finishReply();
    }
    return !this.#socket.destroyed;
  }

  #readHead(): void {
    const head = this.#replyHead;
    if (this.#lastCorrelationId === 1 && head.subarray(0, TLS_ALERT.length).equals(TLS_ALERT)) {
      return this.#refuse('config', 'expects TLS', 'add ssl: true');
    }
    if (this.#filled < head.length) return;
    const size = head.readInt32BE() - CORRELATION_ID_BYTES;
    const [waiting] = this.#waiting;
    if (size <= 0 || head.readInt32BE(SIZE_BYTES) !== waiting?.correlationId) {
      return this.#refuse('unavailable', 'does not answer as a Kafka broker does', 'check the port in brokers');
    }
    if (size > MAX_REPLY_BYTES) {
      return this.#refuse('unreadable', `sent a reply over ${formatBytes(MAX_REPLY_BYTES)}`, 'produce smaller batches');
    }
    this.#filling = waiting.allocate?.(size).subarray(0, size) ?? Buffer.allocUnsafe(size);
    this.#filled = 0;
  }

  #finishReply(): void {
    this.#waiting.shift()!.resolve(this.#filling);
    this.#filling = this.#replyHead;
    this.#filled = 0;
  }

  #refuse(kind: ErrorKind, problem: string, fix: string): void {
    this.#socket.destroy(new VarveError(kind, `${formatAddress(this.#address)} ${problem}`, { fix }));
  }

  #failAfter(ms: number, what: string): NodeJS.Timeout {
    return setTimeout(() => this.#socket.destroy(new Error(`${what} took more than ${ms / SECOND_MS} s`)), ms);
  }
}
