import type { IncomingMessage } from 'node:http';
import type { GetObjectOutput, S3 } from '@aws-sdk/client-s3';
import type { Runtime } from '../runtime.ts';
import { MINUTE_MS } from '../units.ts';
import type { S3Target } from './s3-connection.ts';
import type { ByteRange } from './store.ts';

const PARTIAL_CONTENT = 206;
/** Stores accept a signature for five minutes or more. */
const REUSE_MS = MINUTE_MS;
const MOST_OBJECTS = 256;

export type Download = Pick<GetObjectOutput, 'Body' | 'ContentLength'>;

type HttpRequest = Parameters<S3['config']['requestHandler']['handle']>[0] & { headers: Record<string, string> };

/**
 * A merge of many files reads thousands of small ranges, and the SDK takes far longer to build a request than to send
 * it. So an object's request is built once, with the range left unsigned as in a presigned URL, and is then sent again.
 */
export class RangeRequests {
  readonly #runtime: Runtime;
  /** Oldest first. */
  readonly #signed = new Map<string, { request: HttpRequest; signedMs: number }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Any answer but the range is asked for again through the SDK, which renews keys, follows redirects and names errors. */
  async get(s3: S3, target: S3Target, range: ByteRange): Promise<Download> {
    const name = `${target.Bucket}/${target.Key}`;
    const known = this.#signed.get(name);
    if (known && this.#runtime.now() - known.signedMs < REUSE_MS) {
      const download = await resend(s3, withRange(known.request, range));
      if (download) return download;
    }
    this.#signed.delete(name);
    const signedMs = this.#runtime.now();
    const { download, request } = await signAndSend(s3, target, range);
    this.#signed.set(name, { request, signedMs });
    if (this.#signed.size > MOST_OBJECTS) this.#signed.delete(this.#signed.keys().next().value!);
    return download;
  }
}

async function signAndSend(
  s3: S3,
  target: S3Target,
  range: ByteRange,
): Promise<{ download: Download; request: HttpRequest }> {
  const { GetObjectCommand } = await import('@aws-sdk/client-s3');
  const command = new GetObjectCommand(target);
  let request!: HttpRequest;
  // This step comes after signing.
  command.middlewareStack.add(
    (next) => (args) => {
      request = args.request as HttpRequest;
      return next({ ...args, request: withRange(request, range) });
    },
    { step: 'deserialize' },
  );
  const download = await s3.send(command);
  return { download, request };
}

async function resend(s3: S3, request: HttpRequest): Promise<Download | undefined> {
  const { response } = await s3.config.requestHandler.handle(request, {});
  const length = response.headers['content-length'];
  if (response.statusCode === PARTIAL_CONTENT) {
    return { Body: response.body, ContentLength: length === undefined ? undefined : Number(length) };
  }
  (response.body as IncomingMessage).destroy();
  return undefined;
}

function withRange(request: HttpRequest, { start, end }: ByteRange): HttpRequest {
  return { ...request, headers: { ...request.headers, range: `bytes=${start}-${end - 1}` } };
}
