import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { type ConnectionOptions as TlsOptions, createSecureContext } from 'node:tls';
import { messageOf, VarveError } from '../../../core/errors.ts';
import type { ConnectionOptions } from '../options.ts';

const PEM_START = '-----BEGIN ';

/** Node's TLS options, or undefined for plain text. */
export async function loadTls(ssl: ConnectionOptions['ssl'], folder: string): Promise<TlsOptions | undefined> {
  if (typeof ssl === 'boolean') return ssl ? {} : undefined;
  const { passphrase, servername } = ssl;
  const [ca, cert, key] = await Promise.all(
    (['ca', 'cert', 'key'] as const).map((name) => loadPem(name, ssl[name], folder)),
  );
  try {
    return { secureContext: createSecureContext({ ca, cert, key, passphrase }), ...(servername && { servername }) };
  } catch (error) {
    throw new VarveError('config', `ssl.cert and ssl.key cannot be used: ${messageOf(error)}`, {
      fix: 'check that they belong together, and give ssl.passphrase if the key is encrypted',
    });
  }
}

async function loadPem(name: string, value: string | undefined, folder: string): Promise<string | undefined> {
  if (value === undefined) return undefined;
  // Variables often hold PEM text with its line breaks spelled out.
  if (value.includes(PEM_START)) return value.replaceAll('\\n', '\n');
  // No message quotes the value, which may be a key in some other encoding.
  const fix = "give PEM text, or the path of a PEM file from the pipeline file's folder";
  const text = await readFile(resolve(folder, value), 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new VarveError('config', `the file that ssl.${name} names cannot be read (${code})`, { fix });
  });
  if (!text.includes(PEM_START)) throw new VarveError('config', `the file that ssl.${name} names is not PEM`, { fix });
  return text;
}
