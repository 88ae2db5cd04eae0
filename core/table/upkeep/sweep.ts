import { baseName, isInside, joinLocation } from '../../storage/locations.ts';
import type { ObjectInfo } from '../../storage/store.ts';
import { HOUR_MS } from '../../units.ts';
import { namedAtMs } from '../names.ts';
import { NAME_MAPPING } from '../properties.ts';
import type { TableState } from '../state.ts';
import type { Table } from '../table.ts';
import { EXPIRY_NOTE_KIND, type ExpiryNote } from './expiry.ts';
import { Reach } from './reach.ts';

/** For readers that planned a query just before its snapshot expired. */
const GRACE_AFTER_EXPIRY_MS = HOUR_MS;
const NOTE_PREFIX = `_varve-${EXPIRY_NOTE_KIND}-`;

export interface Garbage {
  /** Files that only expired snapshots listed. */
  expired: ObjectInfo[];
  /** Files that varve named for this table before the given time, and that nothing lists. */
  orphans: ObjectInfo[];
  /** The expiry notes that are done with once `expired` is deleted. */
  notes: string[];
}

/** Finds what is provably this table's, and dead. It may be asked again, and then reads only what is new. */
export class GarbageFinder {
  readonly #table: Table;
  readonly #live: Reach;
  readonly #alsoLive: () => Promise<Iterable<string>>;
  #files: ObjectInfo[] | undefined;
  #ripeNotes: string[] | undefined;

  constructor(table: Table, alsoLive: () => Promise<Iterable<string>>, signal: AbortSignal | undefined) {
    this.#table = table;
    this.#alsoLive = alsoLive;
    this.#live = new Reach(table, signal);
  }

  async find(orphansBeforeMs: number): Promise<Garbage> {
    const { store, runtime } = this.#table;
    const live = this.#live;
    // The order matters. A note that is written after the table is loaded may list files that the table got since, and
    // still needs. However old it is by the time that a stalled sweep sees it, it cannot condemn anything.
    const isRipe = (note: string): boolean => runtime.now() - namedAtMs(note)! >= GRACE_AFTER_EXPIRY_MS;
    const ripe = (this.#ripeNotes ??= (await this.#listNotes()).filter(isRipe));
    // A pending file is committed here before it stops being pending, and an expiry writes its note before it commits,
    // so a file that moves from one keeper to the next is always seen with one of them.
    for (const location of await this.#alsoLive()) live.add(location);
    const state = await this.#table.refresh();
    this.#files ??= await Array.fromAsync(store.list(`${state.location}/`));

    const isOld = (location: string): boolean => (namedAtMs(location, state.uuid) ?? Infinity) < orphansBeforeMs;
    const files = this.#files.filter(({ location }) => !baseName(location).startsWith(NOTE_PREFIX));
    if (ripe.length === 0 && !files.some(({ location }) => isOld(location)))
      return { expired: [], orphans: [], notes: [] };

    const young = new Set(await this.#listNotes()).difference(new Set(ripe));
    await live.addTable(state);
    for (const note of young) await live.addExpired(state, await this.#readNote(note));
    const expired = live.beyond();
    for (const note of ripe) await expired.addExpired(state, await this.#readNote(note));

    const dead = files.filter(({ location }) => !live.has(location));
    return {
      expired: dead.filter(({ location }) => expired.has(location) && isOwned(state, location)),
      orphans: dead.filter(({ location }) => !expired.has(location) && isOld(location)),
      notes: ripe,
    };
  }

  async #listNotes(): Promise<string[]> {
    const { store, state } = this.#table;
    const notes = await Array.fromAsync(store.list(joinLocation(state.metadataLocation, NOTE_PREFIX)));
    return notes.map(({ location }) => location).filter((location) => namedAtMs(location, state.uuid) !== undefined);
  }

  async #readNote(location: string): Promise<ExpiryNote> {
    const bytes = await this.#table.store.read(location);
    return bytes ? JSON.parse(new TextDecoder().decode(bytes)) : { manifestLists: [], statistics: [] };
  }
}

/** Whether the table's own writers made the file. One that was imported belongs to somebody else. */
function isOwned(state: TableState, location: string): boolean {
  if (namedAtMs(location) !== undefined) return namedAtMs(location, state.uuid) !== undefined;
  // Tools that import files leave a name mapping.
  const mayHaveImports = NAME_MAPPING in state.properties;
  return isInside(location, state.metadataLocation) || (isInside(location, state.dataLocation) && !mayHaveImports);
}
