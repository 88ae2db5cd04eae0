import { VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import { SECOND_MS } from '../units.ts';
import { cannot, describeRefusal, isPassing } from './http.ts';
import { Renewing } from './renewing.ts';

const DEFAULT_TOKEN_SECONDS = 3600;

export interface OAuth2Client {
  token_url: string;
  client_id: string;
  client_secret: string;
  scope?: string;
  audience?: string;
}

/** Access tokens by the client credentials grant. */
export function oauth2Tokens(
  runtime: Runtime,
  { token_url: url, ...fields }: OAuth2Client,
  headers: Record<string, string> = {},
): Renewing<string> {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  const body = new URLSearchParams([['grant_type', 'client_credentials'], ...given]);
  const request = { action: 'get a token', url, headers, body };
  return new Renewing(runtime, async () => {
    const askedAtMs = runtime.now();
    const reply = await runtime.exchange(request);
    if (reply.status >= 300) {
      const message = describeRefusal(request, reply, [fields.client_secret, ...Object.values(headers)]);
      if (isPassing(reply.status)) throw new VarveError('unavailable', message);
      throw new VarveError('denied', message, { fix: 'check the oauth2 settings, and what that client may do' });
    }
    const { access_token: value, expires_in: seconds } = parseGrant(reply.text);
    if (!value) {
      throw new VarveError('denied', `${cannot(request)}: the reply has no access_token`, { fix: 'check token_url' });
    }
    return { value, expiresAtMs: askedAtMs + (Number(seconds) || DEFAULT_TOKEN_SECONDS) * SECOND_MS };
  });
}

function parseGrant(text: string): { access_token?: string; expires_in?: number } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
