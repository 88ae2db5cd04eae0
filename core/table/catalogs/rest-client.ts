import type { SignatureV4 } from '@smithy/signature-v4';
import { awsRegion, awsSigner } from '../../auth/aws.ts';
import { cannot, describeRefusal, isPassing, type HttpReply, type HttpRequest } from '../../auth/http.ts';
import { oauth2Tokens } from '../../auth/oauth2.ts';
import type { Renewing } from '../../auth/renewing.ts';
import { VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { joinLocation } from '../../storage/locations.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { formatExactJson, parseExactJson } from '../exact-json.ts';

const TOKEN_REFUSED = new Set([401, 419]);
const AWS_HOST = /\.(?<region>[a-z]+(?:-[a-z]+)+-\d+)\.amazonaws\.com/;

export interface Reply {
  status: number;
  /** Parsed on success. */
  body: unknown;
}

interface Call {
  /** For messages, such as "load db.clicks". */
  action: string;
  /** After `/v1/PREFIX/`, already escaped. */
  path: string;
  headers?: Record<string, string>;
  /** With it, the request is a POST. */
  body?: object;
  /** Statuses that are answers, not errors. */
  accept?: readonly number[];
}

/** Speaks HTTP to a REST catalog: its configuration, sign-in and errors. It sends nothing twice unless it was refused. */
export class RestClient {
  readonly #options: CatalogOptions;
  readonly #runtime: Runtime;
  readonly #uri: string;
  readonly #tokens: Renewing<string> | undefined;
  #signer: SignatureV4 | undefined;
  #config: Record<string, string | undefined> | undefined;

  constructor(options: CatalogOptions, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
    this.#uri = options.uri!;
    if (!options.oauth2) return;
    const { token_url = joinLocation(this.#uri, 'v1/oauth/tokens') } = options.oauth2;
    const headers = token_url.startsWith(joinLocation(this.#uri, 'v1/')) ? options.headers : undefined;
    this.#tokens = oauth2Tokens(runtime, { ...options.oauth2, token_url }, headers);
  }

  /** The server's defaults, then our options, then the server's overrides. */
  async config(): Promise<Record<string, string | undefined>> {
    if (this.#config) return this.#config;
    const { warehouse, prefix } = this.#options;
    const query = warehouse === undefined ? '' : `?warehouse=${encodeURIComponent(warehouse)}`;
    const reply = await this.#send(joinLocation(this.#uri, `v1/config${query}`), { action: 'read the configuration' });
    const { defaults, overrides } = reply.body as Record<string, Record<string, string> | undefined>;
    return (this.#config = { ...defaults, ...(prefix === undefined ? {} : { prefix }), ...overrides });
  }

  async call(call: Call): Promise<Reply> {
    const { prefix = '' } = await this.config();
    return this.#send(joinLocation(this.#uri, 'v1', prefix.replaceAll(/^\/+|\/+$/g, ''), call.path), call);
  }

  async #send(url: string, { action, headers, body, accept = [] }: Omit<Call, 'path'>): Promise<Reply> {
    const plain = {
      action,
      url,
      headers: { ...this.#options.headers, ...headers, 'content-type': 'application/json' },
      body: body && formatExactJson(body),
    };
    let request = await this.#authorize(plain);
    let reply = await this.#runtime.exchange(request);
    if (TOKEN_REFUSED.has(reply.status) && this.#tokens) {
      this.#tokens.forget();
      request = await this.#authorize(plain);
      reply = await this.#runtime.exchange(request);
    }
    const { status, text } = reply;
    if (accept.includes(status)) return { status, body: undefined };
    if (status >= 300) throw this.#failure(request, reply);
    return { status, body: text === '' ? {} : parse(request, text) };
  }

  async #authorize(request: HttpRequest): Promise<HttpRequest> {
    const { sigv4 } = this.#options;
    if (sigv4) return { ...request, headers: await this.#sign(request, sigv4) };
    const token = (await this.#tokens?.get()) ?? this.#options.token?.trim();
    return token ? { ...request, headers: { ...request.headers, authorization: `Bearer ${token}` } } : request;
  }

  async #sign(
    { url, headers, body }: HttpRequest,
    sigv4: NonNullable<CatalogOptions['sigv4']>,
  ): Promise<Record<string, string>> {
    const { protocol, host, hostname, pathname: path, searchParams } = new URL(url);
    const givenRegion = sigv4.region ?? AWS_HOST.exec(hostname)?.groups?.region;
    this.#signer ??= await awsSigner(sigv4, await awsRegion(givenRegion, 'catalog.sigv4.region'), sigv4.service);
    const signed = await this.#signer.sign({
      method: body ? 'POST' : 'GET',
      protocol,
      hostname,
      path,
      query: Object.fromEntries(searchParams),
      headers: { ...headers, host },
      body,
    });
    return signed.headers;
  }

  #failure(request: HttpRequest, reply: HttpReply): VarveError {
    const { status } = reply;
    const { authorization, 'x-amz-security-token': sessionToken } = request.headers!;
    const secrets = [authorization?.replace('Bearer ', ''), sessionToken, this.#options.oauth2?.client_secret];
    const message = describeRefusal(request, reply, [...secrets, ...Object.values(this.#options.headers ?? {})]);
    if (isPassing(status)) return new VarveError('unavailable', message);
    if (status === 403 || TOKEN_REFUSED.has(status)) {
      return new VarveError('denied', message, {
        fix: "check the catalog's token, oauth2 or sigv4 settings, and what they may do",
      });
    }
    const isWrongAddress = status === 404 || status < 400;
    return new VarveError(
      'config',
      message,
      isWrongAddress ? { fix: "check the catalog's uri, prefix and warehouse" } : {},
    );
  }
}

function parse(request: HttpRequest, text: string): unknown {
  try {
    return parseExactJson(text, 'the reply');
  } catch {
    // The cause would quote the reply, which may hold credentials.
    throw new VarveError('config', `${cannot(request)}: the reply is not JSON`, { fix: "check the catalog's uri" });
  }
}
