import { createHash, createHmac } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { PYTHON, SERVICES_HOME } from '../../scripts/services/install.ts';
import { freePorts, LOOPBACK, ServerGroup } from '../../scripts/services/servers.ts';
import { removeFolder } from '../../scripts/services/start.ts';
import { startProxy, type Intercept, type ProxyReply, type ProxyRequest } from './http-proxy.ts';
import { services } from './services.ts';

/** moto's imitation of AWS, on loopback. */
export async function startMoto() {
  const folder = await mkdtemp(join(SERVICES_HOME, 'run-'));
  const group = new ServerGroup({ detached: false });
  const [port] = await freePorts(1);
  // Python ignores an -X option that it does not know. This one marks the process as ours.
  const args = ['-X', `owner=${folder}`, '-m', 'moto.server', '-H', LOOPBACK, '-p', String(port)];
  await group.start({ name: 'moto', folder, command: PYTHON, args, port });
  const stop = () => (group.stop(), removeFolder(folder));
  return { url: `http://${LOOPBACK}:${port}`, stop };
}

const AUTHORIZATION =
  /Credential=(?<keyId>[^/]+)\/(?<scope>[^,]+), ?SignedHeaders=(?<names>[^,]+), ?Signature=(?<signature>\w+)/;
const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
const escape = (text: string) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

export function signedBy({ headers }: ProxyRequest) {
  return AUTHORIZATION.exec(headers.authorization ?? '')?.groups ?? {};
}

/** Signature Version 4 from its specification, with none of the SDK's code. */
export function signatureOf(request: ProxyRequest, secret: string) {
  const { method, url, headers, body } = request;
  const { scope, names } = signedBy(request);
  const [path, search = ''] = url.split('?');
  const canonical = [
    method,
    scope.includes('/s3/') ? path : path.split('/').map(escape).join('/'),
    Array.from(new URLSearchParams(search), (pair) => pair.map(escape).join('='))
      .toSorted()
      .join('&'),
    names
      .split(';')
      .map((name) => `${name}:${headers[name]}\n`)
      .join(''),
    names,
    sha256(body),
  ];
  const text = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha256(canonical.join('\n'))].join('\n');
  const hmac = (key: string | Buffer, data: string) => createHmac('sha256', key).update(data).digest();
  return [...scope.split('/'), text].reduce<string | Buffer>(hmac, `AWS4${secret}`).toString('hex');
}

export interface IssuedKeys {
  id: string;
  secret: string;
  token: string;
  expiresAtMs: number;
  /** They open only URLs that hold this. */
  within: string;
}

/** An S3 endpoint in front of MinIO that takes only keys from its own `issue`, and only until they expire. */
export async function startGuardedS3() {
  const issued: IssuedKeys[] = [];
  const refused: string[] = [];
  const refuse = (code: string, status = 403): ProxyReply => {
    refused.push(code);
    return { status, body: `<Error><Code>${code}</Code><Message>refused</Message></Error>` };
  };
  const guard: Intercept = (request, forward) => {
    const { keyId, signature } = signedBy(request);
    const keys = issued.find(({ id, token }) => id === keyId && token === request.headers['x-amz-security-token']);
    if (!keys || signatureOf(request, keys.secret) !== signature) return refuse('SignatureDoesNotMatch');
    if (Date.now() > keys.expiresAtMs) return refuse('ExpiredToken', 400);
    if (!decodeURIComponent(request.url + (request.url.includes('?delete') ? request.body : '')).includes(keys.within))
      return refuse('AccessDenied');
    const { 'x-amz-security-token': _token, ...headers } = request.headers;
    const { AWS_ACCESS_KEY_ID: rootId, AWS_SECRET_ACCESS_KEY: rootSecret } = services.env;
    headers.authorization = headers.authorization!.replace(keyId, rootId).replace(';x-amz-security-token', '');
    headers.authorization = headers.authorization.replace(signature, signatureOf({ ...request, headers }, rootSecret));
    return forward({ headers });
  };
  const issue = (lifeMs: number, within = '') => {
    const id = `KEY${issued.length}`;
    issued.push({ id, secret: `secret-${id}`, token: `token-${id}`, expiresAtMs: Date.now() + lifeMs, within });
    return issued.at(-1)!;
  };
  return { ...(await startProxy(services.s3Endpoint, guard)), issue, issued, refused };
}
