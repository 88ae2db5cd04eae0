import type { HttpReply, HttpRequest } from '../../core/auth/http.ts';
import type { Runtime } from '../../core/runtime.ts';
import { firstMetadata } from '../../core/table/catalogs/metadata-files.ts';
import { formatExactJson, parseExactJson } from '../../core/table/exact-json.ts';
import type { TableMetadata } from '../../core/table/metadata.ts';
import { applyUpdate } from '../../core/table/updates.ts';

const TABLES_PATH = /\/v1\/namespaces\/[^/]+\/tables(?:\/(?<name>[^/]+))?$/;
const LAST_ADDED = -1;
/** For each update that chooses by id: its key, and the list that `LAST_ADDED` refers to. */
const CHOICES: Record<string, string[]> = {
  'set-current-schema': ['schema-id', 'schemas', 'schema-id'],
  'set-default-spec': ['spec-id', 'partition-specs', 'spec-id'],
  'set-default-sort-order': ['sort-order-id', 'sort-orders', 'order-id'],
};
const ASSERTED_KEYS: Record<string, string> = {
  'last-assigned-field-id': 'last-column-id',
  'last-assigned-partition-id': 'last-partition-id',
};

/**
 * An Iceberg REST catalog in memory, in which every namespace exists. As the protocol has it, a commit is held only to
 * the requirements that it states, and its updates are applied to the table as it then is.
 */
export class SimulatedCatalog {
  private readonly tables = new Map<string, { metadata: TableMetadata; text: string }>();
  private readonly warehouse: string;
  private readonly runtime: Runtime;

  constructor(warehouse: string, runtime: Runtime) {
    this.warehouse = warehouse;
    this.runtime = runtime;
  }

  serve({ url, body }: HttpRequest, onCommit: (metadata: TableMetadata) => void = () => {}): HttpReply {
    const path = TABLES_PATH.exec(url);
    if (!path) return { status: 200, text: '{}' };
    const request: any = body && parseExactJson(String(body), url);
    const name = path.groups!.name ?? request.name;
    const stored = this.tables.get(name);
    if (path.groups!.name && !stored) return refusal(404, 'no such table');
    if (!request) return { status: 200, text: stored!.text };
    if (!path.groups!.name && stored) return refusal(409, 'the table exists');
    const metadata = stored ? this.commit(stored.metadata, request) : this.create(request);
    if ('status' in metadata) return metadata;
    const text = formatExactJson({ metadata });
    this.tables.set(name, { metadata, text });
    onCommit(metadata);
    return { status: 200, text };
  }

  private create({ name, schema, properties, 'partition-spec': spec, 'write-order': order }: any): TableMetadata {
    return firstMetadata({ schema, spec, order, properties }, `${this.warehouse}/${name}`, this.runtime);
  }

  private commit(
    base: TableMetadata,
    { requirements, updates }: { requirements: any[]; updates: any[] },
  ): TableMetadata | HttpReply {
    if (!requirements.every((requirement) => holds(requirement, base))) return refusal(409, 'a requirement failed');
    const addedMs = updates.find(({ snapshot }) => snapshot)?.snapshot['timestamp-ms'];
    let metadata = { ...base, 'last-updated-ms': Math.max(addedMs ?? this.runtime.now(), base['last-updated-ms'] + 1) };
    for (const update of updates) {
      const isKept = (id: bigint) => metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === id);
      if (update.action === 'set-snapshot-ref' && !isKept(update['snapshot-id']))
        return refusal(400, `cannot set ${update['ref-name']} to an unknown snapshot`);
      update['snapshot-ids'] &&= update['snapshot-ids'].map((id: any) => BigInt(id.rawJSON ?? id));
      metadata = applyUpdate(metadata, withChosenId(update, metadata));
      if (update.action !== 'remove-snapshots') continue;
      metadata.refs = Object.fromEntries(Object.entries(metadata.refs).filter(([, ref]) => isKept(ref['snapshot-id'])));
    }
    return metadata;
  }
}

function holds(requirement: any, metadata: any): boolean {
  const key = requirement.type.replace('assert-', '');
  if (key === 'table-uuid') return requirement.uuid === metadata[key];
  if (key !== 'ref-snapshot-id') return requirement[key] === metadata[ASSERTED_KEYS[key] ?? key];
  return requirement['snapshot-id'] === (metadata.refs[requirement.ref]?.['snapshot-id'] ?? null);
}

function withChosenId(update: any, metadata: any) {
  const [key, list, idKey] = CHOICES[update.action] ?? [];
  return key && update[key] === LAST_ADDED ? { ...update, [key]: metadata[list].at(-1)[idKey] } : update;
}

function refusal(status: number, message: string): HttpReply {
  return { status, text: JSON.stringify({ error: { message } }) };
}
