import type { Connection } from '@platformatic/kafka';
import type { SaslOptions } from '../sasl-options.ts';
import { type Library, load } from './library.ts';
import { asConnection, type Link } from './link.ts';

type Outcome = Library['saslAuthenticateV1'] extends { parseResponse(...args: never[]): infer Reply } ? Reply : never;

/** Returns the link's `lifetimeMs`. With a token, the mechanism is OAUTHBEARER. */
export async function signIn(link: Link, credentials: SaslOptions, token: string | undefined): Promise<number> {
  const connection = asConnection(link);
  const handshake = await load<Library['saslHandshakeV1']>('apis/security/sasl-handshake-v1');
  await handshake.api.async(connection, token ? 'OAUTHBEARER' : credentials.mechanism.toUpperCase());
  const { sessionLifetimeMs } = await authenticate(connection, credentials, token);
  return Number(sessionLifetimeMs);
}

async function authenticate(
  connection: Connection,
  credentials: SaslOptions,
  token: string | undefined,
): Promise<Outcome> {
  const { mechanism, username = '', password = '', extensions = {} } = credentials;
  const { api } = await load<Library['saslAuthenticateV1']>('apis/security/sasl-authenticate-v1');
  if (mechanism === 'plain') {
    const plain = await load<Library['saslPlain']>('protocol/sasl/plain');
    return plain.authenticate(api, connection, username, password);
  }
  if (token) {
    const bearer = await load<Library['saslOAuthBearer']>('protocol/sasl/oauth-bearer');
    const outcome = await bearer.authenticate(api, connection, token, extensions);
    // A broker refuses a token with a challenge, and says so plainly only once that is answered.
    return outcome.authBytes.length === 0 ? outcome : api.async(connection, Buffer.of(1));
  }
  const scram = await load<Library['saslScramSha']>('protocol/sasl/scram-sha');
  return scram.authenticate(api, connection, mechanism === 'scram-sha-256' ? 'SHA-256' : 'SHA-512', username, password);
}
