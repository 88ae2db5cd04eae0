import { messageOf, VarveError } from '../errors.ts';
import { MINUTE_MS } from '../units.ts';

const TIMEOUT_MS = MINUTE_MS;
const PASSING_STATUSES = new Set([408, 429]);
const LONGEST_DETAIL = 300;

export interface HttpRequest {
  /** For messages, such as "load db.clicks". */
  action: string;
  url: string;
  headers?: Record<string, string>;
  /** With it, the request is a POST. */
  body?: string | URLSearchParams;
}

export interface HttpReply {
  status: number;
  text: string;
}

/** One request that carries secrets, sent once. No error quotes them. */
export async function exchange(given: HttpRequest): Promise<HttpReply> {
  const { url, headers, body } = given;
  let request: Request;
  try {
    // A redirect could carry the secret to another host.
    request = new Request(url, { method: body ? 'POST' : 'GET', headers, body, redirect: 'manual' });
  } catch {
    // The cause would quote the secret.
    throw new VarveError('config', `${cannot(given)}: the URL, the token or a header is not valid in HTTP`, {
      fix: 'keep passwords out of the URL, and line breaks out of tokens and headers',
    });
  }
  try {
    const response = await fetch(request, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, text: await response.text() };
  } catch (cause) {
    const detail = messageOf((cause as Error).cause ?? cause) || messageOf(cause);
    throw new VarveError('unavailable', `${cannot(given)}: ${detail}`, { cause });
  }
}

export function isPassing(status: number): boolean {
  return status >= 500 || PASSING_STATUSES.has(status);
}

/** What the server said against a request, less any of these secrets that it echoed. */
export function describeRefusal(
  request: HttpRequest,
  { status, text }: HttpReply,
  secrets: readonly (string | undefined)[],
): string {
  const hide = (said: string, secret?: string): string => (secret ? said.replaceAll(secret, '***') : said);
  const detail = secrets.reduce(hide, detailOf(text)).slice(0, LONGEST_DETAIL);
  return `${cannot(request)}: ${detail || 'it refused'} (status ${status})`;
}

export function cannot({ action, url }: HttpRequest): string {
  return `cannot ${action} at ${new URL(url).origin}`;
}

function detailOf(text: string): string {
  try {
    const { error, error_description: description, message } = JSON.parse(text);
    // AWS follows a wrong signature with the whole request that it expected, session token included.
    return String(error?.message ?? description ?? error ?? message?.split('\n')[0] ?? '');
  } catch {
    return '';
  }
}
