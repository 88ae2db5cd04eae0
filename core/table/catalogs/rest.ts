import { kindOf, VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { resolveLocation } from '../../storage/locations.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { checkMetadata, FORMAT_VERSION, MAIN, type TableMetadata } from '../metadata.ts';
import type { Update } from '../updates.ts';
import type { NamingCatalog, Proposal, TableDescription } from './catalog.ts';
import { RestClient, type Reply } from './rest-client.ts';

const NOT_FOUND = 404;
const CONFLICT = 409;
const DEFAULT_NAMESPACE_SEPARATOR = '%1F';
/** In place of an id: the one that the server gave to what this request added. */
const LAST_ADDED = -1;

/** A table in a catalog that speaks Iceberg's REST protocol. */
export class RestCatalog implements NamingCatalog {
  readonly name: string;
  /** No requirement of the protocol can check a property. */
  readonly guardsOnlyMain = true;
  readonly #client: RestClient;
  readonly #namespace: string[];
  readonly #tableName: string;
  readonly #location: string | undefined;

  constructor(
    { catalog, name, location }: { catalog: CatalogOptions; name: string; location?: string },
    runtime: Runtime,
  ) {
    const parts = name.split('.');
    if (parts.length < 2 || parts.includes('') || name.includes('://')) {
      throw new VarveError('config', `"${name}" is not a table name with a namespace`, {
        fix: 'with a catalog, write, for example, db.clicks; a folder or URL for a new table goes in `location`',
      });
    }
    this.name = name;
    this.#client = new RestClient(catalog, runtime);
    this.#namespace = parts.slice(0, -1);
    this.#tableName = parts.at(-1)!;
    this.#location = location && resolveLocation(location);
  }

  async load(): Promise<TableMetadata | undefined> {
    const path = await this.#tablePath();
    const reply = await this.#client.call({ action: `load ${this.name}`, path, accept: [NOT_FOUND] });
    return reply.status === NOT_FOUND ? undefined : this.#metadataIn(reply);
  }

  async create({ schema, spec, order, properties }: TableDescription): Promise<void> {
    await this.ensureNamespace();
    const body = {
      name: this.#tableName,
      location: this.#location,
      schema,
      'partition-spec': spec,
      'write-order': order,
      properties: { ...properties, 'format-version': String(FORMAT_VERSION) },
    };
    const path = `${await this.#namespacePath(this.#namespace)}/tables`;
    await this.#client.call({ action: `create ${this.name}`, path, body, accept: [CONFLICT] });
  }

  /** The server's whole reply, which holds keys to the table's files. */
  async loadWithCredentials(): Promise<unknown> {
    const path = `${await this.#tablePath()}?snapshots=refs`;
    const headers = { 'x-iceberg-access-delegation': 'vended-credentials' };
    return (await this.#client.call({ action: `get credentials for ${this.name}`, path, headers })).body;
  }

  async register(_metadata: TableMetadata, file: string): Promise<void> {
    const path = `${await this.#namespacePath(this.#namespace)}/register`;
    const body = { name: this.#tableName, 'metadata-location': file };
    await this.#client.call({ action: `register ${this.name}`, path, body, accept: [CONFLICT] });
  }

  ensureNamespace(): Promise<void> {
    return this.#ensureNamespace(this.#namespace);
  }

  async commit({ base, updates }: Proposal): Promise<TableMetadata | 'contested'> {
    const body = { requirements: requirementsOf(base, updates), updates: updates.map(withServerIds) };
    const path = await this.#tablePath();
    // If the table is gone, the reload says so.
    const call = { action: `commit to ${this.name}`, path, body, accept: [CONFLICT, NOT_FOUND] };
    const reply = await this.#client.call(call).catch(async (error: unknown) => {
      if (kindOf(error) !== 'config' || !(await this.#expiresTooLate(updates))) throw error;
    });
    return reply?.body === undefined ? 'contested' : this.#metadataIn(reply);
  }

  /** The server decides that. */
  async checkWritable(): Promise<void> {}

  /** The server looks after its own metadata files. */
  async tidy(): Promise<number> {
    return 0;
  }

  /** No requirement guards an expiry, and Iceberg's own server may call it a bad request if its snapshots are gone. */
  async #expiresTooLate(updates: readonly Update[]): Promise<boolean> {
    const ids = updates.flatMap((update) => (update.action === 'remove-snapshots' ? update['snapshot-ids'] : []));
    if (ids.length === 0) return false;
    const kept = new Set((await this.load())?.snapshots.map((snapshot) => snapshot['snapshot-id']));
    return ids.some((id) => !kept.has(id));
  }

  /** It looks first, because a role that may create tables often may not create namespaces. */
  async #ensureNamespace(namespace: string[]): Promise<void> {
    const what = `the namespace ${namespace.join('.')}`;
    const path = await this.#namespacePath(namespace);
    if ((await this.#client.call({ action: `load ${what}`, path, accept: [NOT_FOUND] })).status !== NOT_FOUND) return;
    if (namespace.length > 1) await this.#ensureNamespace(namespace.slice(0, -1));
    await this.#client.call({ action: `create ${what}`, path: 'namespaces', body: { namespace }, accept: [CONFLICT] });
  }

  async #namespacePath(namespace: readonly string[]): Promise<string> {
    const separator = (await this.#client.config())['namespace-separator'] ?? DEFAULT_NAMESPACE_SEPARATOR;
    return `namespaces/${namespace.map(encodeURIComponent).join(separator)}`;
  }

  async #tablePath(): Promise<string> {
    return `${await this.#namespacePath(this.#namespace)}/tables/${encodeURIComponent(this.#tableName)}`;
  }

  #metadataIn({ body }: Reply): TableMetadata {
    return checkMetadata((body as { metadata?: unknown }).metadata, `the table ${this.name}`);
  }
}

/** What must still hold on the server for the updates to mean what they meant on `base`. */
function requirementsOf(base: TableMetadata, updates: readonly Update[]): object[] {
  const has = (action: Update['action']): boolean => updates.some((update) => update.action === action);
  const holds = (name: string, value: number): object => ({ type: `assert-${name}`, [name]: value });
  const changed = updates.flatMap((update) => ('ref-name' in update ? update['ref-name'] : []));
  const refs = new Set([MAIN, ...changed, ...(has('remove-snapshots') ? Object.keys(base.refs) : [])]);
  return [
    { type: 'assert-table-uuid', uuid: base['table-uuid'] },
    ...[...refs].map((ref) => ({
      type: 'assert-ref-snapshot-id',
      ref,
      'snapshot-id': base.refs[ref]?.['snapshot-id'] ?? null,
    })),
    holds('current-schema-id', base['current-schema-id']),
    has('add-schema') && holds('last-assigned-field-id', base['last-column-id']),
    has('add-spec') && holds('last-assigned-partition-id', base['last-partition-id']),
    has('set-default-spec') && holds('default-spec-id', base['default-spec-id']),
    has('set-default-sort-order') && holds('default-sort-order-id', base['default-sort-order-id']),
  ].filter((requirement) => requirement !== false);
}

/** A server may number a new schema, spec or order otherwise than the draft did. */
function withServerIds(update: Update, index: number, updates: readonly Update[]): Update {
  const before = updates[index - 1]?.action;
  if (update.action === 'set-current-schema' && before === 'add-schema') return { ...update, 'schema-id': LAST_ADDED };
  if (update.action === 'set-default-spec' && before === 'add-spec') return { ...update, 'spec-id': LAST_ADDED };
  const isNewOrder = update.action === 'set-default-sort-order' && before === 'add-sort-order';
  return isNewOrder ? { ...update, 'sort-order-id': LAST_ADDED } : update;
}
