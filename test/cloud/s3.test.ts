import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { s3Settings } from '../../core/config/options.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { MiB, MINUTE_MS } from '../../core/units.ts';
import { signedBy, startGuardedS3, startMoto } from '../support/aws.ts';
import { startProxy } from '../support/http-proxy.ts';
import { python } from '../support/python.ts';
import { s3Location, services } from '../support/services.ts';

const ROLE = 'arn:aws:iam::123456789012:role/lake';
const LIFE_MS = 8 * MINUTE_MS;
const bytes = Buffer.from('some bytes');
const storeOf = (settings: object) => nodeRuntime().store(s3Settings.parse(settings));

let moto: Awaited<ReturnType<typeof startMoto>>;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto?.stop());
afterEach(() => void vi.unstubAllEnvs().useRealTimers());

test('every object is encrypted, and only data files take the storage class', async () => {
  await fetch(`${moto.url}/lake`, { method: 'PUT' });
  const kms = storeOf({ endpoint: moto.url, kms_key_id: 'alias/lake', storage_class: 'standard_ia' });
  await kms.put('s3://lake/put', bytes);
  await kms.create('s3://lake/created', bytes);
  for (const [name, size] of [
    ['small', 10],
    ['large', 9 * MiB],
  ] as const) {
    const upload = kms.upload(`s3://lake/${name}`);
    await upload.write(Buffer.alloc(size));
    await upload.finish();
  }
  await storeOf({ endpoint: moto.url, encryption: 'sse-s3' }).put('s3://lake/plain', bytes);
  const code = `
    import boto3
    s3 = boto3.client("s3", endpoint_url=input)
    heads = {key: s3.head_object(Bucket="lake", Key=key) for key in ["put", "created", "small", "large", "plain"]}
    result = {key: [head.get(name) for name in ["ServerSideEncryption", "SSEKMSKeyId", "StorageClass"]] for key, head in heads.items()}`;
  expect(await python(code, moto.url)).toEqual({
    put: ['aws:kms', 'alias/lake', null],
    created: ['aws:kms', 'alias/lake', null],
    small: ['aws:kms', 'alias/lake', 'STANDARD_IA'],
    large: ['aws:kms', 'alias/lake', 'STANDARD_IA'],
    plain: ['AES256', null, null],
  });
});

test.each([{ storage_class: 'DEEP_ARCHIVE' }, { encryption: 'sse-s3', kms_key_id: 'k' }, { external_id: 'x' }])(
  'refuses %j',
  (settings) => expect(s3Settings.safeParse(settings).success).toBe(false),
);

/** The clock jumps past the end of the first keys, and stays within the skew that MinIO allows. */
async function expectRenewal(s3: Awaited<ReturnType<typeof startGuardedS3>>, settings: object) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - LIFE_MS / 2, shouldAdvanceTime: true });
  const store = storeOf({ endpoint: s3.url, ...settings });
  const location = s3Location();
  await store.put(location, bytes);
  await store.read(location);
  expect(s3.issued).toHaveLength(1);
  vi.setSystemTime(s3.issued[0].expiresAtMs + 1000);
  expect(Buffer.from((await store.read(location))!)).toEqual(bytes);
  expect([signedBy(s3.requests.at(-1)!).keyId, s3.refused]).toEqual(['KEY1', []]);
}

test('a role is assumed, and assumed again when its keys run out', async () => {
  const s3 = await startGuardedS3();
  const sts = await startProxy(services.s3Endpoint, () => {
    const { id, secret, token, expiresAtMs } = s3.issue(LIFE_MS);
    const keys = `<AccessKeyId>${id}</AccessKeyId><SecretAccessKey>${secret}</SecretAccessKey><SessionToken>${token}</SessionToken><Expiration>${new Date(expiresAtMs).toISOString()}</Expiration>`;
    return {
      status: 200,
      body: `<AssumeRoleResponse><AssumeRoleResult><Credentials>${keys}</Credentials></AssumeRoleResult></AssumeRoleResponse>`,
    };
  });
  vi.stubEnv('AWS_ENDPOINT_URL_STS', sts.url);
  await expectRenewal(s3, { role_arn: ROLE, external_id: 'team-7' });
  const asked = Object.fromEntries(new URLSearchParams(String(sts.requests[0].body)));
  expect(asked).toMatchObject({ Action: 'AssumeRole', RoleArn: ROLE, ExternalId: 'team-7' });
});

test("a container's keys are found through the chain, and renewed", async () => {
  const s3 = await startGuardedS3();
  const agent = await startProxy(services.s3Endpoint, () => {
    const { id, secret, token, expiresAtMs } = s3.issue(LIFE_MS);
    const keys = { AccessKeyId: id, SecretAccessKey: secret, Token: token, Expiration: new Date(expiresAtMs) };
    return { status: 200, body: JSON.stringify(keys) };
  });
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined).stubEnv('AWS_CONTAINER_CREDENTIALS_FULL_URI', agent.url);
  await expectRenewal(s3, {});
});

test('a role that may not be assumed is denied after one try', async () => {
  const body =
    '<ErrorResponse><Error><Code>AccessDenied</Code><Message>not authorized</Message></Error></ErrorResponse>';
  const sts = await startProxy(services.s3Endpoint, () => ({ status: 403, body }));
  vi.stubEnv('AWS_ENDPOINT_URL_STS', sts.url);
  await expect(storeOf({ role_arn: ROLE }).read(s3Location())).rejects.toMatchObject({
    kind: 'denied',
    message: `cannot assume the role ${ROLE}: not authorized`,
  });
  expect(sts.requests).toHaveLength(1);
});
