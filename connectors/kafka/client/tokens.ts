import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { awsRegion, awsSigner } from '../../../core/auth/aws.ts';
import { oauth2Tokens } from '../../../core/auth/oauth2.ts';
import type { AwsSettings } from '../../../core/auth/options.ts';
import { VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { Address } from '../connection-options.ts';
import type { SaslOptions } from '../sasl-options.ts';

/** Asked for each new connection. Connections are replaced before their sign-in runs out, so tokens stay fresh. */
export type Tokens = () => Promise<string>;

const MSK_TOKEN_SECONDS = 900;
const MSK_HOST = /\.kafka(?:-serverless)?\.(?<region>[a-z0-9-]+)\.amazonaws\.com/;

/** Undefined for the mechanisms that take a password. */
export async function openTokens(
  sasl: SaslOptions | undefined,
  brokers: readonly Address[],
  { runtime, folder }: Context,
): Promise<Tokens | undefined> {
  if (sasl?.mechanism === 'aws-msk-iam') return mskTokens(sasl.aws ?? {}, brokers);
  if (sasl?.mechanism !== 'oauthbearer') return undefined;
  const { token, token_file: file, oauth2 } = sasl;
  if (token) return async () => token.trim();
  if (file) return () => readToken(resolve(folder, file));
  const tokens = oauth2Tokens(runtime, oauth2!);
  return () => tokens.get();
}

async function readToken(path: string): Promise<string> {
  // No message quotes the path, which may be a token that was put in the wrong option.
  const text = await readFile(path, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new VarveError('config', `the file that sasl.token_file names cannot be read (${code})`, {
      fix: "give its path from the pipeline file's folder",
    });
  });
  // Whatever renews the file may be halfway through writing it.
  if (text.trim() === '') throw new VarveError('unavailable', 'the file that sasl.token_file names is empty');
  return text.trim();
}

/** MSK takes, as a bearer token, a presigned URL for the action of connecting. Nobody ever fetches that URL. */
async function mskTokens(aws: AwsSettings, brokers: readonly Address[]): Promise<Tokens> {
  const region = await awsRegion(aws.region ?? MSK_HOST.exec(brokers[0].host)?.groups?.region, 'sasl.aws.region');
  const signer = await awsSigner(aws, region, 'kafka-cluster');
  const hostname = `kafka.${region}.amazonaws.com`;
  const request = { method: 'GET', protocol: 'https:', hostname, path: '/', headers: { host: hostname } };
  return async () => {
    const { query } = await signer.presign(
      { ...request, query: { Action: 'kafka-cluster:Connect' } },
      { expiresIn: MSK_TOKEN_SECONDS },
    );
    const search = new URLSearchParams({ ...(query as Record<string, string>), 'User-Agent': 'varve' });
    return Buffer.from(`https://${hostname}/?${search}`).toString('base64url');
  };
}
