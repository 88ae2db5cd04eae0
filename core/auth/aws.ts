// The AWS packages are slow to load, so each is imported when it is first needed.
import type { SignatureV4 } from '@smithy/signature-v4';
import { messageOf, VarveError } from '../errors.ts';
import { SECOND_MS } from '../units.ts';
import { isPassing } from './http.ts';
import type { AwsSettings } from './options.ts';

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

/** Silence on a socket, not the length of a request, so that a large part may take its time on a slow link. */
export const IDLE_TIMEOUT_MS = 30 * SECOND_MS;

/** For every SDK client. varve does its own retries, since only it knows which requests may be sent twice. */
export const CLIENT_SETTINGS = {
  maxAttempts: 1,
  // Left alone, the SDK prints a warning whenever a streamed request fails.
  logger: { debug(): void {}, info(): void {}, warn(): void {}, error(): void {} },
  requestHandler: { connectionTimeout: 10 * SECOND_MS, socketTimeout: IDLE_TIMEOUT_MS },
};

const NO_CREDENTIALS_FIX =
  'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine or pod a role';

/** The given keys or else the SDK's chain, and then the role, if any. The result renews what runs out. */
export async function awsCredentials(settings: AwsSettings, region: string): Promise<() => Promise<AwsKeys>> {
  const { access_key_id: accessKeyId, secret_access_key: secretAccessKey, session_token: sessionToken } = settings;
  const clientConfig = { ...CLIENT_SETTINGS, region };
  let provide: () => Promise<AwsKeys>;
  if (accessKeyId && secretAccessKey) {
    provide = async () => ({ accessKeyId, secretAccessKey, sessionToken });
  } else {
    const { defaultProvider } = await import('@aws-sdk/credential-provider-node');
    provide = explained(defaultProvider({ clientConfig }), 'find AWS credentials', NO_CREDENTIALS_FIX);
  }
  if (!settings.role_arn) return provide;
  const { fromTemporaryCredentials } = await import('@aws-sdk/credential-providers');
  const params = { RoleArn: settings.role_arn, ExternalId: settings.external_id, RoleSessionName: 'varve' };
  return explained(
    fromTemporaryCredentials({ masterCredentials: provide, params, clientConfig }),
    `assume the role ${settings.role_arn}`,
    "check role_arn and external_id against the role's trust policy, and allow sts:AssumeRole",
  );
}

/** `option` is where the user would write it. */
export async function awsRegion(given: string | undefined, option: string): Promise<string> {
  const region = given || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
  if (region) return region;
  const { loadConfig, NODE_REGION_CONFIG_OPTIONS, NODE_REGION_CONFIG_FILE_OPTIONS } =
    await import('@smithy/core/config');
  return loadConfig(NODE_REGION_CONFIG_OPTIONS, NODE_REGION_CONFIG_FILE_OPTIONS)().catch(() => {
    throw new VarveError('config', 'no AWS region is set', { fix: `set ${option} or AWS_REGION` });
  });
}

/** Signs requests that no SDK client sends. */
export async function awsSigner(settings: AwsSettings, region: string, service: string): Promise<SignatureV4> {
  const [{ SignatureV4 }, { Sha256 }, credentials] = await Promise.all([
    import('@smithy/signature-v4'),
    import('@smithy/core/checksum'),
    awsCredentials(settings, region),
  ]);
  return new SignatureV4({ credentials, region, service, sha256: Sha256 });
}

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

/** Whether an SDK's error is one that waiting may mend. AWS throttles with status 400. */
export function isOutage(error: unknown): boolean {
  const status = statusOf(error);
  return status === undefined || isPassing(status) || /Throttl|Timeout|ExpiredToken/.test((error as Error).name);
}

/** A provider that once gave keys is set up rightly, so its later failures are outages unless AWS itself refuses. */
function explained(provide: () => Promise<AwsKeys>, action: string, fix: string): () => Promise<AwsKeys> {
  let hasWorked = false;
  return async () => {
    try {
      const keys = await provide();
      hasWorked = true;
      return keys;
    } catch (error) {
      if (error instanceof VarveError) throw error;
      const isUnset = !hasWorked && (error as Error).name === 'CredentialsProviderError';
      const kind = isOutage(error) && !isUnset ? 'unavailable' : 'denied';
      throw new VarveError(kind, `cannot ${action}: ${messageOf(error).split('\n')[0]}`, { fix });
    }
  };
}
