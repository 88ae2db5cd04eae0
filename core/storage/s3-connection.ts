import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import type * as Sdk from '@aws-sdk/client-s3';
import { awsCredentials, CLIENT_SETTINGS, statusOf } from '../auth/aws.ts';
import { Renewing, type Grant } from '../auth/renewing.ts';
import { messageOf, VarveError } from '../errors.ts';
import { retry } from '../retry.ts';
import type { Runtime } from '../runtime.ts';
import { parseLocation } from './locations.ts';
import type { S3Settings, Vended } from './store.ts';

const ATTEMPTS = 5;
const DEFAULT_REGION = 'us-east-1';
const INSUFFICIENT_STORAGE = 507;
const PASSING_STATUSES = new Set([408, 429]);
/** These come with a status that otherwise means a refusal. */
const PASSING_NAMES = new Set([
  'RequestTimeout',
  'ConditionalRequestConflict',
  'OperationAborted',
  'ExpiredToken',
  'IncompleteBody',
  'BadDigest',
  'NoSuchUpload',
  'InternalError',
  'SlowDown',
]);
const CREATING_COMMANDS = new Set(['PutObjectCommand', 'CreateMultipartUploadCommand', 'CopyObjectCommand']);
const ENCRYPTIONS = { 'sse-s3': 'AES256', 'sse-kms': 'aws:kms' } as const;

type OpenVendor = (table: unknown, runtime: Runtime) => () => Promise<Grant<Vended>>;

export interface S3Target {
  Bucket: string;
  Key: string;
}

/** Sends requests with retries, and translates their errors. The SDK is slow to load, so it waits for the first one. */
export class S3Connection {
  readonly #runtime: Runtime;
  readonly #settings: S3Settings;
  #client: Promise<Sdk.S3> | undefined;
  #vended: Renewing<Vended> | undefined;

  constructor(runtime: Runtime, settings: S3Settings) {
    this.#runtime = runtime;
    this.#settings = settings;
  }

  async send<T>(
    action: string,
    location: string,
    request: (s3: Sdk.S3, target: S3Target) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const place = parseLocation(location);
    if (place.kind !== 's3') throw new VarveError('internal', `${location} is not an S3 location`);
    return retry(this.#runtime, { attempts: ATTEMPTS, signal }, async () => {
      const client = await (this.#client ??= this.#connect());
      return request(client, { Bucket: place.bucket, Key: place.key }).catch(async (error: unknown) => {
        if ((error as Error).name === 'ExpiredToken') this.#vended?.forget();
        await hideSessionToken(error, client);
        throw translate(error, `cannot ${action} ${location}`);
      });
    });
  }

  async #connect(): Promise<Sdk.S3> {
    const { vendor } = this.#settings;
    if (!vendor) return connect(this.#settings);
    try {
      const openVendor = (await this.#runtime.load(vendor.moduleUrl)).openVendor as OpenVendor;
      this.#vended ??= new Renewing(this.#runtime, openVendor(vendor.table, this.#runtime));
      return await connect(this.#settings, this.#vended);
    } catch (error) {
      // The catalog may be back by the next request.
      this.#client = undefined;
      throw error;
    }
  }
}

/** A request body in pieces, which spares joining them. It is signed as a single buffer would be. */
export class ChunkedBody extends Readable {
  readonly sha256: string;

  constructor(chunks: readonly Uint8Array[]) {
    super({ objectMode: true });
    this.sha256 = chunks.reduce((hash, chunk) => hash.update(chunk), createHash('sha256')).digest('hex');
    for (const chunk of chunks) this.push(chunk);
    this.push(null);
  }
}

async function connect(settings: S3Settings, vended?: Renewing<Vended>): Promise<Sdk.S3> {
  const { S3 } = await import('@aws-sdk/client-s3');
  const advice = await vended?.get();
  const endpoint =
    settings.endpoint ??
    advice?.endpoint ??
    (process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL || undefined);
  // Other stores seldom have a region, and looking for one ends in a slow call to EC2's metadata service.
  const fallbackRegion = endpoint
    ? process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || DEFAULT_REGION
    : undefined;
  const region =
    settings.region ?? advice?.region ?? fallbackRegion ?? (await new S3().config.region().catch(() => DEFAULT_REGION));
  const provide = vended ? async () => ({ ...(await vended.get()).keys }) : await awsCredentials(settings, region);
  const client = new S3({
    ...CLIENT_SETTINGS,
    endpoint,
    region,
    // Both kinds of provider keep and renew their own keys, which a second cache in the SDK would hide.
    credentials: Object.assign(provide, { memoized: true }),
    forcePathStyle: settings.path_style ?? advice?.pathStyle ?? endpoint !== undefined,
    followRegionRedirects: endpoint === undefined,
    // The signature already covers each body's SHA-256, and some stores refuse the newer checksum headers.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
  });
  client.middlewareStack.add(
    (next) => (args) => {
      const { body, headers } = args.request as { body: unknown; headers: Record<string, string> };
      if (body instanceof ChunkedBody) headers['x-amz-content-sha256'] = body.sha256;
      return next(args);
    },
    { step: 'build' },
  );
  encryptNewObjects(client, settings);
  return client;
}

/** In one place, so that no kind of write can miss it. */
function encryptNewObjects(client: Sdk.S3, { encryption, kms_key_id: SSEKMSKeyId }: S3Settings): void {
  const kind = encryption ?? (SSEKMSKeyId ? 'sse-kms' : undefined);
  if (!kind) return;
  const asked = { ServerSideEncryption: ENCRYPTIONS[kind], SSEKMSKeyId };
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      (args) =>
        next(CREATING_COMMANDS.has(commandName) ? { ...args, input: { ...args.input, ...asked } } : args),
    { step: 'initialize' },
  );
}

/** It is the one secret that travels with a request, so a store may quote it in a refusal. */
async function hideSessionToken(error: unknown, client: Sdk.S3): Promise<void> {
  if (!(error instanceof Error) || statusOf(error) === undefined) return;
  const token = (await client.config.credentials().catch(() => undefined))?.sessionToken;
  if (token) error.message = error.message.replaceAll(token, '***');
}

function translate(cause: unknown, what: string): VarveError {
  if (cause instanceof VarveError) return cause;
  const { name, code } = cause as NodeJS.ErrnoException;
  const status = statusOf(cause);
  const detail = status === undefined ? messageOf(cause) || code : `${messageOf(cause)} (${name}, status ${status})`;
  const fail = (kind: VarveError['kind'], fix?: string): VarveError =>
    new VarveError(kind, `${what}: ${detail}`, { cause, fix });

  if (name.startsWith('KMS.') && !name.includes('Throttl') && status === 400)
    return fail('denied', 'check kms_key_id, and that the key is enabled');
  if (name === 'NoSuchBucket') return fail('config', 'create the bucket, or correct its name');
  if (code === 'ERR_INVALID_URL') return fail('config', 'give the S3 endpoint as a URL, such as http://localhost:9000');
  if (status === INSUFFICIENT_STORAGE || name.endsWith('QuotaExceeded'))
    return fail('denied', "free some space in the store, or raise the bucket's quota");
  if (status === 501) return fail('denied', 'this store lacks a feature that varve needs; try a REST catalog');
  const isRefusal = status !== undefined && status >= 300 && status < 500;
  if (!isRefusal || PASSING_STATUSES.has(status) || PASSING_NAMES.has(name)) return fail('unavailable');
  const isAuth = status === 401 || status === 403;
  return fail('denied', isAuth ? 'check the credentials and what they may do' : 'check the endpoint and the region');
}
