import { messageOf, VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { joinLocation } from '../../storage/locations.ts';
import { MINUTE_MS, SECOND_MS } from '../../units.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { formatExactJson, parseExactJson } from '../exact-json.ts';

const TIMEOUT_MS = MINUTE_MS;
const DEFAULT_TOKEN_SECONDS = 3600;
/** A token is renewed after this share of its life. */
const TOKEN_LIFE_USED = 0.8;
const TOKEN_REFUSED = new Set([401, 419]);
const PASSING_STATUSES = new Set([408, 429]);
const LONGEST_DETAIL = 300;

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
  /** With it, the request is a POST. */
  body?: object;
  /** Statuses that are answers, not errors. */
  accept?: readonly number[];
}

/** Speaks HTTP to a REST catalog: its configuration, tokens and errors. It sends nothing twice unless it was refused. */
export class RestClient {
  readonly #options: CatalogOptions;
  readonly #runtime: Runtime;
  #config: Record<string, string | undefined> | undefined;
  #token: { value: string; renewAtMs: number } | undefined;

  constructor(options: CatalogOptions, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
  }

  /** The server's defaults, then our options, then the server's overrides. */
  async config(): Promise<Record<string, string | undefined>> {
    if (this.#config) return this.#config;
    const { uri, warehouse, prefix } = this.#options;
    const query = warehouse === undefined ? '' : `?${new URLSearchParams({ warehouse })}`;
    const reply = await this.#send(joinLocation(uri, `v1/config${query}`), { action: 'read the configuration' });
    const { defaults, overrides } = reply.body as Record<string, Record<string, string> | undefined>;
    return (this.#config = { ...defaults, ...(prefix === undefined ? {} : { prefix }), ...overrides });
  }

  async call(call: Call): Promise<Reply> {
    const { prefix = '' } = await this.config();
    return this.#send(joinLocation(this.#options.uri, 'v1', prefix.replaceAll(/^\/+|\/+$/g, ''), call.path), call);
  }

  async #send(url: string, { action, body, accept = [] }: Omit<Call, 'path'>): Promise<Reply> {
    const send = async (): Promise<{ status: number; text: string }> => {
      const token = await this.#currentToken();
      const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
      return this.#fetch(action, url, { ...this.#options.headers, ...headers }, body && formatExactJson(body));
    };
    let { status, text } = await send();
    if (TOKEN_REFUSED.has(status) && this.#options.oauth2) {
      this.#token = undefined;
      ({ status, text } = await send());
    }
    if (accept.includes(status)) return { status, body: undefined };
    if (status >= 300) throw this.#failure(action, url, status, text);
    return { status, body: text === '' ? {} : this.#parse(action, url, text) };
  }

  async #currentToken(): Promise<string | undefined> {
    const { token, oauth2, uri } = this.#options;
    if (!oauth2) return token?.trim();
    if (this.#token && this.#runtime.now() < this.#token.renewAtMs) return this.#token.value;
    const { token_url: url = joinLocation(uri, 'v1/oauth/tokens'), ...credentials } = oauth2;
    const action = 'get a token';
    const form = new URLSearchParams({ grant_type: 'client_credentials', ...credentials });
    const headers = url.startsWith(joinLocation(uri, 'v1/')) ? this.#options.headers : undefined;
    const askedAtMs = this.#runtime.now();
    const { status, text } = await this.#fetch(action, url, headers, form);
    // OAuth2 servers refuse a wrong secret with 400 as often as with 401.
    if (status >= 300) throw this.#failure(action, url, status, text, status === 400);
    const granted = this.#parse(action, url, text) as { access_token?: string; expires_in?: number };
    if (!granted.access_token)
      throw new VarveError('denied', `${describe(action, url)}: the reply has no access_token`);
    const lifeMs = (Number(granted.expires_in) || DEFAULT_TOKEN_SECONDS) * SECOND_MS;
    this.#token = { value: granted.access_token, renewAtMs: askedAtMs + lifeMs * TOKEN_LIFE_USED };
    return granted.access_token;
  }

  async #fetch(
    action: string,
    url: string,
    headers: Record<string, string> | undefined,
    body: string | URLSearchParams | undefined,
  ): Promise<{ status: number; text: string }> {
    let request: Request;
    try {
      // A redirect could carry the secret to another host.
      request = new Request(url, { method: body ? 'POST' : 'GET', headers, body, redirect: 'manual' });
    } catch {
      // The cause would quote the secret.
      throw new VarveError('config', `${describe(action, url)}: the URL, the token or a header is not valid in HTTP`, {
        fix: 'keep passwords out of the URL, and line breaks out of tokens and headers',
      });
    }
    try {
      const response = await fetch(request, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      return { status: response.status, text: await response.text() };
    } catch (cause) {
      const detail = messageOf((cause as Error).cause ?? cause) || messageOf(cause);
      throw new VarveError('unavailable', `${describe(action, url)}: ${detail}`, { cause });
    }
  }

  #parse(action: string, url: string, text: string): unknown {
    try {
      return parseExactJson(text, 'the reply');
    } catch {
      // The cause would quote the reply, which may hold credentials.
      throw new VarveError('config', `${describe(action, url)}: the reply is not JSON`, {
        fix: "check the catalog's uri",
      });
    }
  }

  #failure(action: string, url: string, status: number, text: string, isAuth = false): VarveError {
    const { token, oauth2, headers = {} } = this.#options;
    const secrets = [token?.trim(), oauth2?.client_secret, this.#token?.value, ...Object.values(headers)];
    const detail = secrets.reduce<string>(
      (said, secret) => (secret ? said.replaceAll(secret, '***') : said),
      detailOf(text),
    );
    const message = `${describe(action, url)}: ${detail.slice(0, LONGEST_DETAIL) || 'it refused'} (status ${status})`;
    if (status >= 500 || PASSING_STATUSES.has(status)) return new VarveError('unavailable', message);
    if (isAuth || status === 403 || TOKEN_REFUSED.has(status)) {
      return new VarveError('denied', message, {
        fix: "check the catalog's token or oauth2 settings, and what they may do",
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

function describe(action: string, url: string): string {
  return `cannot ${action} at ${new URL(url).origin}`;
}

function detailOf(text: string): string {
  try {
    const { error, error_description: description } = JSON.parse(text);
    return String(error?.message ?? description ?? error ?? '');
  } catch {
    return '';
  }
}
