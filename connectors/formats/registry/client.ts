import { unescape } from 'node:querystring';
import { z } from 'zod';
import { messageOf, VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import { retry } from '../../../core/retry.ts';
import { formatBytes, MiB, SECOND_MS } from '../../../core/units.ts';
import type { RegistryOptions } from './options.ts';

export type SchemaType = 'AVRO' | 'PROTOBUF' | 'JSON';

export interface SchemaText {
  text: string;
  /** What it refers to, directly or not, by the name that it uses. Each comes after those that it needs. */
  references: ReadonlyMap<string, string>;
}

export type Lookup = (SchemaText & { type: string }) | { missing: string };

const ATTEMPTS = 4;
const TIMEOUT_MS = 15 * SECOND_MS;
const MAX_REPLY_BYTES = 16 * MiB;
const MAX_REFERENCES = 1000;
/** No such subject, version or schema. Any other 404 comes from something that is not a registry. */
const NOT_FOUND_CODES = new Set([40401, 40402, 40403]);
const BUSY_STATUSES = new Set([408, 425, 429]);

const storedSchema = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ name: z.string(), subject: z.string(), version: z.number() })).nullish(),
});
type StoredSchema = z.output<typeof storedSchema>;

/** Reads schemas from a registry that speaks Confluent's REST API. */
export class RegistryClient {
  private readonly endpoints: readonly Endpoint[];
  private readonly context: Context;
  private current = 0;

  constructor(options: RegistryOptions, context: Context) {
    this.endpoints = options.url.map((url) => endpointOf(url, options));
    this.context = context;
  }

  /** Throws `unavailable` in an outage, and `denied` for wrong credentials. */
  async lookUp(id: number): Promise<Lookup> {
    const schema = await this.get(`/schemas/ids/${id}`);
    if (schema === undefined) return { missing: `the registry has no schema ${id}` };
    const references = new Map<string, string>();
    const missing = await this.addReferences(schema, references, new Set());
    if (missing) return { missing: `schema ${id} refers to ${missing}` };
    return { type: schema.schemaType ?? 'AVRO', text: schema.schema, references };
  }

  private async addReferences(
    from: StoredSchema,
    texts: Map<string, string>,
    seen: Set<string>,
  ): Promise<string | undefined> {
    for (const { name, subject, version } of from.references ?? []) {
      if (seen.has(name)) continue;
      if (seen.add(name).size > MAX_REFERENCES) return `more than ${MAX_REFERENCES} others`;
      // Records outlive the soft deletion of their schema.
      const schema = await this.get(`/subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`);
      if (schema === undefined) return `version ${version} of subject ${subject}, which the registry does not have`;
      const missing = await this.addReferences(schema, texts, seen);
      if (missing) return missing;
      texts.set(name, schema.schema);
    }
    return undefined;
  }

  private get(path: string): Promise<StoredSchema | undefined> {
    const { runtime, emit } = this.context;
    const onRetry = (error: unknown): void =>
      emit({ type: 'attemptFailed', action: 'fetch a schema', cause: messageOf(error) });
    return retry(runtime, { attempts: Math.max(ATTEMPTS, this.endpoints.length), onRetry }, async () => {
      const index = this.current;
      try {
        return await request(this.endpoints[index], path);
      } catch (error) {
        this.current = (index + 1) % this.endpoints.length;
        throw error;
      }
    });
  }
}

interface Endpoint {
  /** Holds no credentials, so that messages may show it. */
  base: string;
  headers: Record<string, string>;
}

function endpointOf(address: string, { username, password, token }: RegistryOptions): Endpoint {
  const url = new URL(address);
  const inUrl = url.username === '' ? undefined : unescape(`${url.username}:${url.password}`);
  const login = username === undefined ? inUrl : `${username}:${password}`;
  const headers: Record<string, string> = { accept: 'application/vnd.schemaregistry.v1+json, application/json' };
  if (token !== undefined) headers.authorization = `Bearer ${token}`;
  else if (login !== undefined) headers.authorization = `Basic ${Buffer.from(login).toString('base64')}`;
  return { base: url.origin + url.pathname.replace(/\/+$/, ''), headers };
}

async function request({ base, headers }: Endpoint, path: string): Promise<StoredSchema | undefined> {
  const registry = `the schema registry at ${base}`;
  let status: number;
  let body: unknown;
  try {
    const response = await fetch(base + path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    status = response.status;
    body = await readJson(response, registry);
  } catch (cause) {
    if (cause instanceof VarveError) throw cause;
    throw new VarveError('unavailable', `${registry} did not answer: ${messageOf((cause as Error).cause ?? cause)}`, {
      fix: 'check the address and the network; for a private certificate authority, set NODE_EXTRA_CA_CERTS',
      cause,
    });
  }
  if (status === 401 || status === 403) {
    throw new VarveError(
      'denied',
      `${registry} refused ${headers.authorization ? 'the credentials' : 'access'} (HTTP ${status})`,
      {
        fix: 'set username and password, or token, under registry, for an account that may read schemas',
      },
    );
  }
  if (status >= 500 || BUSY_STATUSES.has(status))
    throw new VarveError('unavailable', `${registry} answered HTTP ${status}`);
  if (status === 404 && NOT_FOUND_CODES.has((body as { error_code: number } | undefined)?.error_code as number))
    return undefined;
  const schema = storedSchema.safeParse(body);
  if (status === 200 && schema.success) return schema.data;
  throw new VarveError('config', `${base} does not answer as a schema registry does (HTTP ${status} for ${path})`, {
    fix: "set registry.url to the root of a Confluent-compatible API; Apicurio's ends in /apis/ccompat/v7",
  });
}

/** Undefined when the reply is not JSON, as a proxy's error page is not. */
async function readJson(response: Response, registry: string): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES)
      throw new VarveError('unreadable', `${registry} sent over ${formatBytes(MAX_REPLY_BYTES)}`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}
