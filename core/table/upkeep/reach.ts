import { baseName, canonicalLocation } from '../../storage/locations.ts';
import { MissingFileError, readEach } from '../manifests/manifest-store.ts';
import { stampsIn } from '../names.ts';
import type { TableState } from '../state.ts';
import type { Table } from '../table.ts';
import type { ExpiryNote } from './expiry.ts';

/** The files that some snapshots need. It only grows. */
export class Reach {
  readonly #table: Table;
  readonly #signal: AbortSignal | undefined;
  /** A file that varve named is known by its stamp, so that no other spelling of its folder can hide it. */
  readonly #keys = new Set<string>();
  readonly #opened: Set<string>;

  constructor(table: Table, signal: AbortSignal | undefined, opened: Iterable<string> = []) {
    this.#table = table;
    this.#signal = signal;
    this.#opened = new Set(opened);
  }

  has(location: string): boolean {
    return this.#keys.has(keyOf(location));
  }

  add(location: string): void {
    this.#keys.add(keyOf(location));
  }

  /** An empty reach, which does not look into the manifests that this one has. */
  beyond(): Reach {
    return new Reach(this.#table, this.#signal, this.#opened);
  }

  /** Everything that the metadata leads to. A gap in that would make live files look dead, so it throws. */
  async addTable(state: TableState): Promise<void> {
    const { statistics = [], 'partition-statistics': partitionStatistics = [] } = state.metadata;
    for (const file of [...statistics, ...partitionStatistics]) this.add(file['statistics-path']);
    this.#addMentions(state.properties);
    const lists = state.snapshots.map(({ manifestList }) => manifestList);
    await this.#addLists(state, lists, (error) => {
      throw error;
    });
  }

  /** An earlier sweep may have deleted some of it. */
  async addExpired(state: TableState, { manifestLists, statistics }: ExpiryNote): Promise<void> {
    for (const location of statistics) this.add(location);
    await this.#addLists(state, manifestLists, (error) => {
      if (!(error instanceof MissingFileError)) throw error;
    });
  }

  async #addLists(state: TableState, lists: readonly string[], onError: (error: unknown) => undefined): Promise<void> {
    const { manifests } = this.#table;
    await readEach(lists, async (location) => {
      if (!this.#open(location)) return;
      const list = await manifests.readList(location).catch(onError);
      this.#addMentions(list?.header ?? {});
      for (const manifest of list?.manifests ?? []) {
        if (!this.#open(manifest.location)) continue;
        const entries = await manifests.readEntries(state, manifest, new Set()).catch(onError);
        for (const { status, file } of entries ?? []) if (status !== 'deleted') this.add(file.location);
      }
    });
  }

  /** Adds a manifest or a list, and says whether it is yet to be read. */
  #open(location: string): boolean {
    if (this.#opened.has(location)) return false;
    this.#signal?.throwIfAborted();
    this.#opened.add(location);
    this.add(location);
    return true;
  }

  #addMentions(pairs: Readonly<Record<string, string>>): void {
    for (const stamp of Object.values(pairs).flatMap(stampsIn)) this.#keys.add(stamp);
  }
}

function keyOf(location: string): string {
  return stampsIn(baseName(location))[0] ?? canonicalLocation(location);
}
