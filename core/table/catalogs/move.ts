import { VarveError } from '../../errors.ts';
import { retry } from '../../retry.ts';
import type { TableMetadata } from '../metadata.ts';
import { MOVED_TO } from '../properties.ts';
import { TableState } from '../state.ts';
import type { TableAccess } from '../table.ts';
import type { NamingCatalog } from './catalog.ts';
import { writeMetadataFile } from './metadata-files.ts';
import { openNamingCatalog, type NamedTable } from './open.ts';
import { ServerlessCatalog } from './serverless.ts';

const ATTEMPTS = 6;

/**
 * Moves a serverless table into a catalog, with its files where they are. The folder is sealed before the catalog hears
 * of the table, so there is never a time when both take commits. Every step may be done again after a crash.
 */
export class TableMove {
  readonly from: string;
  readonly to: string;
  readonly #folder: ServerlessCatalog;
  readonly #catalog: NamingCatalog;
  readonly #access: TableAccess;
  /** The value of `MOVED_TO`. */
  readonly #target: string;

  constructor(location: string, to: NamedTable, access: TableAccess) {
    const { runtime, s3 } = access;
    const { type, uri, warehouse, catalog_id } = to.catalog;
    const place = [type, uri && new URL(uri).origin, type === 'rest' ? warehouse : catalog_id].filter(Boolean);
    this.from = location;
    this.to = to.name;
    this.#target = `${to.name} (${place.join(' ')})`;
    this.#folder = new ServerlessCatalog(location, runtime, runtime.store(s3));
    this.#catalog = openNamingCatalog(to, runtime, s3);
    this.#access = access;
  }

  /** The folder's last version, sealed or not. */
  async head(): Promise<TableState | undefined> {
    const metadata = await this.#retry(() => this.#folder.loadEvenIfMoved());
    return metadata && new TableState(metadata);
  }

  /** Finds what it can of the reasons to fail while writers can still go on. */
  async prepare(head: TableState, retarget: boolean): Promise<void> {
    if (!retarget) this.#refuseOtherTarget(head.metadata);
    await this.#folder.checkWritable(head.metadata);
    if (!(await this.#isRegistered(head))) await this.#retry(() => this.#catalog.ensureNamespace());
  }

  /** Makes the folder's last version. A writer's commit either comes before it, and is in it, or fails. */
  async seal(retarget: boolean): Promise<TableState> {
    for (;;) {
      const { metadata: base } = (await this.head())!;
      if (base.properties[MOVED_TO] === this.#target) return new TableState(base);
      if (!retarget) this.#refuseOtherTarget(base);
      const next = {
        ...base,
        properties: { ...base.properties, [MOVED_TO]: this.#target },
        'last-updated-ms': Math.max(Math.floor(this.#access.runtime.now()), base['last-updated-ms'] + 1),
      };
      await this.#retry(() => this.#folder.commit({ base, next, updates: [] }));
    }
  }

  /** Gives the catalog a copy of the sealed version, less these properties. */
  async register(sealed: TableState, leftOut: readonly string[] = []): Promise<void> {
    if (await this.#isRegistered(sealed)) return;
    const { runtime, s3 } = this.#access;
    const kept = Object.entries(sealed.properties).filter(([key]) => key !== MOVED_TO && !leftOut.includes(key));
    // With an empty log, the catalog never deletes the folder's versions, so the seal stays the last of them.
    const metadata = { ...sealed.metadata, properties: Object.fromEntries(kept), 'metadata-log': [] };
    const file = await writeMetadataFile(runtime.store(s3), runtime, metadata);
    await this.#retry(() => this.#catalog.register(metadata, file));
    if (!(await this.#isRegistered(sealed))) {
      throw new VarveError('unavailable', `${this.to} was registered, but does not show yet`);
    }
  }

  async #isRegistered({ uuid }: TableState): Promise<boolean> {
    const found = await this.#retry(() => this.#catalog.load());
    if (!found || found['table-uuid'] === uuid) return found !== undefined;
    throw new VarveError('config', `the catalog already has another table named ${this.to}`, {
      fix: 'choose another name, or drop that table',
    });
  }

  #refuseOtherTarget({ properties }: TableMetadata): void {
    const target = properties[MOVED_TO] ?? this.#target;
    if (target === this.#target) return;
    throw new VarveError('config', `the table in ${this.from} has already moved to ${target}`, {
      fix: 'use it there; if that move failed, and that catalog does not have the table, add --retarget',
    });
  }

  #retry<T>(action: () => Promise<T>): Promise<T> {
    return retry(this.#access.runtime, { attempts: ATTEMPTS }, action);
  }
}
