import { kindOf, VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { baseName, canonicalLocation, joinLocation, resolveLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import type { TableMetadata } from '../metadata.ts';
import { namedAtMs, newStamp } from '../names.ts';
import { booleanProperty, DELETE_OLD_METADATA, MOVED_TO } from '../properties.ts';
import { TableState } from '../state.ts';
import type { Catalog, Proposal, TableDescription } from './catalog.ts';
import {
  encodeMetadata,
  firstMetadata,
  previousVersions,
  readMetadataFile,
  withPreviousLogged,
} from './metadata-files.ts';
import { probeConditionalCreate } from './probe.ts';

const VERSION_NAME = /^v(\d+)(\.gz)?\.metadata\.json(\.gz)?$/;
const HINT_NAME = 'version-hint.text';
/** Commits delete old versions this many at a time, in one request. */
const DELETE_BATCH = 10;

interface Version {
  number: number;
  location: string;
  /** Tells it from the same version of a table that was deleted and made again. */
  fingerprint?: string;
}

/**
 * A table with no server. Each commit makes `metadata/vN.metadata.json` by a conditional create, and the highest N is
 * the head. `version-hint.text` is kept for readers, and never trusted.
 */
export class ServerlessCatalog implements Catalog {
  readonly name: string;
  readonly guardsOnlyMain = false;
  readonly #location: string;
  readonly #folder: string;
  readonly #runtime: Runtime;
  readonly #store: ObjectStore;
  readonly #versions = new WeakMap<TableMetadata, Version>();
  #latest: TableMetadata | undefined;
  #probed = false;

  constructor(location: string, runtime: Runtime, store: ObjectStore, name = location) {
    this.name = name;
    this.#location = resolveLocation(location);
    this.#folder = `${joinLocation(this.#location, 'metadata')}/`;
    this.#runtime = runtime;
    this.#store = store;
  }

  async load(): Promise<TableMetadata | undefined> {
    const metadata = await this.loadEvenIfMoved();
    return metadata && this.#unlessMoved(metadata);
  }

  async loadEvenIfMoved(): Promise<TableMetadata | undefined> {
    const head = (await this.#listVersions()).at(-1);
    return head && this.#read(head);
  }

  async create(description: TableDescription): Promise<void> {
    for await (const { location } of this.#store.list(this.#folder)) {
      if (VERSION_NAME.test(baseName(location))) return;
      if (!location.endsWith('.metadata.json')) continue;
      throw new VarveError('config', `${this.name} holds a table that belongs to a catalog`, {
        fix: 'give that catalog and the name of the table, or choose another folder',
      });
    }
    const metadata = firstMetadata(description, this.#location, this.#runtime);
    await this.checkWritable(metadata);
    await this.#store.create(this.#version(1).location, encodeMetadata(metadata));
  }

  async commit({ base, next }: Proposal): Promise<TableMetadata | 'contested'> {
    const previous = this.#versions.get(base)!;
    const metadata = withPreviousLogged(next, base, previous.location);
    const version = this.#version(previous.number + 1);

    // The commit point. A crash before it leaves only files that no reader knows of.
    if ((await this.#store.create(version.location, encodeMetadata(metadata))) === 'exists') return 'contested';
    // While this writer stalled, others may have made this version and many more, and deleted it as old.
    const versions = await this.#listVersions();
    if (versions.at(-1)?.number !== version.number) return 'contested';

    this.#remember(metadata, versions.at(-1)!);
    try {
      await this.#advanceHint(version);
      const old = oldVersions(versions, metadata);
      if (old.length >= DELETE_BATCH) await this.#store.delete(old);
    } catch (error) {
      // The commit stands. The next one, or `tidy`, does the rest.
      if (kindOf(error) === 'internal') throw error;
    }
    return metadata;
  }

  async tidy({ dryRun = false } = {}): Promise<number> {
    const versions = await this.#listVersions();
    const head = versions.at(-1);
    if (!head) return 0;
    const metadata = this.#unlessMoved(await this.#read(head));
    const old = oldVersions(versions, metadata);
    if (dryRun) return old.length;
    await this.checkWritable(metadata);
    const hint = await this.#store.read(this.#folder + HINT_NAME);
    if (!hint || Buffer.from(hint).toString() !== String(head.number)) await this.#advanceHint(head);
    if (old.length > 0) await this.#store.delete(old);
    return old.length;
  }

  /** Racing writers can move the hint backwards, so whoever writes it looks again afterwards. */
  async #advanceHint(version: Version): Promise<void> {
    for (let head = version.number, written = 0; head > written;) {
      // Bare digits: a newline breaks DuckDB and PyIceberg.
      await this.#store.put(this.#folder + HINT_NAME, Buffer.from(String(head)));
      written = head;
      head = (await this.#listVersions()).at(-1)?.number ?? 0;
    }
  }

  async checkWritable(metadata: TableMetadata): Promise<void> {
    // A copy's metadata still names the original's files, which upkeep would then delete.
    if (canonicalLocation(resolveLocation(metadata.location)) !== canonicalLocation(this.#location)) {
      throw new VarveError(
        'config',
        `the table in ${this.name} was made at ${metadata.location}, and names files there`,
        {
          fix: `use it as ${metadata.location}; a table cannot be moved or copied by its files`,
        },
      );
    }
    if (this.#probed) return;
    const probe = `${this.#folder}_varve-probe-${newStamp(metadata['table-uuid'], this.#runtime)}`;
    await probeConditionalCreate(this.#store, probe, this.name).catch(async (error: unknown) => {
      const head = kindOf(error) === 'config' ? await this.loadEvenIfMoved() : undefined;
      if (!head || namedAtMs(probe)! >= new TableState(head).sweepCutoffMs) throw error;
      // This process stalled, and the store was right to let it create the file again.
      throw new VarveError('unavailable', `upkeep may have deleted ${probe} while it was being used to try the store`);
    });
    this.#probed = true;
  }

  async #read(version: Version): Promise<TableMetadata> {
    const known = this.#latest && this.#versions.get(this.#latest);
    if (known?.location === version.location && known.fingerprint === version.fingerprint) return this.#latest!;
    const metadata = await readMetadataFile(this.#store, version.location);
    this.#remember(metadata, version);
    return metadata;
  }

  /** Not even reading is safe: the folder's view is frozen, so upkeep would take newer files for garbage. */
  #unlessMoved(metadata: TableMetadata): TableMetadata {
    const target = metadata.properties[MOVED_TO];
    if (target === undefined) return metadata;
    throw new VarveError('config', `the table in ${this.name} has moved to ${target}`, {
      fix: 'name that catalog and table in the sink; if `varve register` did not finish, run it again',
    });
  }

  #remember(metadata: TableMetadata, version: Version): void {
    this.#versions.set(metadata, version);
    this.#latest = metadata;
  }

  /** Oldest first. */
  async #listVersions(): Promise<Version[]> {
    const versions: Version[] = [];
    for await (const { location, sizeBytes, modifiedMs } of this.#store.list(`${this.#folder}v`)) {
      const match = VERSION_NAME.exec(location.slice(this.#folder.length));
      if (match) versions.push({ number: Number(match[1]), location, fingerprint: `${sizeBytes} ${modifiedMs}` });
    }
    return versions.sort((a, b) => a.number - b.number);
  }

  #version(number: number): Version {
    return { number, location: `${this.#folder}v${number}.metadata.json` };
  }
}

function oldVersions(versions: readonly Version[], head: TableMetadata): string[] {
  if (!booleanProperty(head.properties, DELETE_OLD_METADATA)) return [];
  const oldestKept = versions.at(-1)!.number - previousVersions(head);
  return versions.filter(({ number }) => number < oldestKept).map(({ location }) => location);
}
