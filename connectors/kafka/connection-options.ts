import { z } from 'zod';
import { parsing, stringList } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';

export interface Address {
  host: string;
  port: number;
}

export interface Seed extends Address {
  /** Such as "sasl_ssl", when the address was copied from a broker's listener. */
  scheme: string;
}

const DEFAULT_PORT = 9092;
const MAX_PORT = 65_535;
const BROKER = /^(?:(?<scheme>[\w+]+):\/\/)?(?:\[(?<ipv6>[\da-f:.]+)\]|(?<name>[\w.-]+))(?::(?<port>\d+))?\/?$/i;

export const brokersOption = stringList
  .transform(parsing(parseBrokers))
  .meta({ title: 'list of text' })
  .describe('Some of the brokers, as `host:port`. The rest are found through them.');

const pem = (what: string): z.ZodOptional<z.ZodString> =>
  z.string().min(1).optional().describe(`${what}, as PEM text or the path of a PEM file.`);

const tlsSettings = z
  .strictObject({
    ca: pem('The authorities to trust in place of the usual ones'),
    cert: pem("This client's certificate"),
    key: pem("This client's private key"),
    passphrase: z.string().optional().describe('For an encrypted `key`.'),
    servername: z.string().optional().describe("The name in the brokers' certificates, if it is not their host name."),
  })
  .refine(({ cert, key }) => (cert === undefined) === (key === undefined), {
    message: 'has only one of cert and key',
    params: { fix: 'give both, or neither' },
  });

export const sslOption = z
  .union([z.boolean(), tlsSettings])
  .default(false)
  .describe('`true` for TLS with the usual authorities, or its settings. Certificates are always verified.');

/** An address or a mechanism that asks for TLS must never get plain text. */
export function checkBrokerSchemes(
  options: { brokers?: Seed[]; ssl?: unknown; sasl?: { mechanism: string } },
  context: z.RefinementCtx,
): void {
  if (options.sasl?.mechanism === 'aws-msk-iam' && !options.ssl) {
    const message = 'is aws-msk-iam, which needs TLS, but ssl is off';
    return context.addIssue({ code: 'custom', path: ['sasl'], message, params: { fix: 'add ssl: true' } });
  }
  const secure = options.brokers?.find(({ scheme }) => /ssl|tls|https/.test(scheme));
  if (!secure || options.ssl) return;
  context.addIssue({
    code: 'custom',
    path: ['brokers'],
    message: `has an address that starts with ${secure.scheme}://, but ssl is off`,
    params: { fix: 'add ssl: true' },
  });
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

function parseBrokers(items: string[]): Seed[] {
  // Checked first, since any piece of an item may be part of a password.
  if (items.some((item) => item.includes('@'))) {
    throw new VarveError('config', 'a broker address holds credentials', { fix: 'move them to the sasl option' });
  }
  return items.flatMap((item) => item.match(/[^\s;]+/g) ?? [item]).map(parseBroker);
}

function parseBroker(text: string): Seed {
  const { scheme = '', ipv6, name, port = DEFAULT_PORT } = BROKER.exec(text)?.groups ?? {};
  const seed = { host: ipv6 ?? name, port: Number(port), scheme: scheme.toLowerCase() };
  // A host of digits alone is a port that was split from its host.
  if (seed.host && !/^\d+$/.test(seed.host) && seed.port >= 1 && seed.port <= MAX_PORT) return seed;
  throw new VarveError('config', `"${text}" is not a broker address`, {
    fix: 'write host:port, such as localhost:9092',
  });
}
