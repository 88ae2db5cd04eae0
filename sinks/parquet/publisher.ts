import PQueue from 'p-queue';
import { z } from 'zod';
import { kindOf, messageOf } from '../../core/errors.ts';
import type { Context } from '../../core/pipeline/component.ts';
import { retry } from '../../core/retry.ts';
import { joinLocation } from '../../core/storage/locations.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { hiddenLocation, type FolderKeeper } from '../../core/table/folder/folder.ts';
import type { DataFile } from '../../core/table/layout.ts';
import type { Draft, Table, TableState } from '../../core/table/table.ts';
import { readValue, storeValue } from '../iceberg/stored-value.ts';
import { fixKeys, refuseWhatFoldersCannotFollow } from './changes.ts';

const OWED_KEY = 'varve.folder.pending';
const COPIES_AT_ONCE = 32;
const ATTEMPTS = 5;

/** What one commit changes in the folder, as paths inside it. */
const swapShape = z.object({ sequenceNumber: z.number(), show: z.array(z.string()), hide: z.array(z.string()) });
const owedShape = z.object({ swaps: z.array(swapShape) });
type Swap = z.output<typeof swapShape>;

/**
 * Each commit lists the swap that it owes the folder, behind those that may still be owed. Any replica makes them, in
 * that order. Every step may be repeated at any later time, so replicas need not agree on who does.
 */
export class Publisher implements FolderKeeper {
  /** Whether a commit of this process may not have reached the folder. */
  isBehind = false;
  readonly #context: Context;
  readonly #turns = new PQueue({ concurrency: 1 });
  /** The last commit that this process knows to have reached the folder. */
  #publishedThrough = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  async amend(draft: Draft, table: Table): Promise<void> {
    fixKeys(draft);
    refuseWhatFoldersCannotFollow(draft);
    const { added = [], removed = [] } = draft.snapshotChange ?? {};
    if (added.length + removed.length === 0) return;
    const folder = draft.layout().folder!.location;
    const pathsOf = (files: readonly DataFile[]): string[] =>
      files.map(({ location }) => location.slice(folder.length + 1));
    const swap = { sequenceNumber: draft.sequenceNumber, show: pathsOf(added), hide: pathsOf(removed) };
    const swaps = [...(await this.#unpublished(table, draft.base)), swap];
    draft.setProperties({ [OWED_KEY]: await storeValue(draft, table.store, 'folder', { swaps }) });
  }

  /** The commit stands whatever happens here, so an outage is left to the next try. */
  async follow(table: Table): Promise<void> {
    try {
      await table.readCurrent((state) => this.publish(table, state));
    } catch (error) {
      if (kindOf(error) !== 'unavailable') throw error;
      this.isBehind = true;
      this.#context.emit({ type: 'attemptFailed', action: 'show committed files', cause: messageOf(error) });
    }
  }

  /** Resolves once the folder has all that this version of the table holds. */
  publish(table: Table, state: TableState): Promise<void> {
    return this.#turns.add(async () => {
      const { runtime } = this.#context;
      for (const swap of await this.#unpublished(table, state)) {
        const folder = state.layout().folder!.location;
        await retry(runtime, { attempts: ATTEMPTS }, () => makeSwap(runtime.store(table.s3), folder, swap));
        this.#publishedThrough = swap.sequenceNumber;
      }
      if (state === table.state) this.isBehind = false;
    });
  }

  /** For upkeep: finishes what is owed and forgets it, since a file that a property names is kept for ever. */
  async tidy(table: Table): Promise<void> {
    const folder = table.layout().folder?.location;
    if (folder === undefined) return;
    const store = this.#context.runtime.store(table.s3);
    const listed = new Set(await Array.fromAsync(store.list(`${folder}/`), ({ location }) => location));
    await this.publish(table, await table.refresh());
    await table.commit(async (draft) => {
      const isAllDone = (await this.#unpublished(table, draft.base)).length === 0;
      if (isAllDone) draft.removeProperties([OWED_KEY]);
    });

    // A store may finish a copy long after it has read the source. A file that is both retired and visible, with its
    // swap made, can only have come back that way.
    const strays = [...listed].filter(
      (location) => location.endsWith('.parquet') && listed.has(hiddenLocation(folder, location, 'retired')),
    );
    if (strays.length > 0) await store.delete(strays);
  }

  async #unpublished(table: Table, { properties }: TableState): Promise<Swap[]> {
    if (!Object.hasOwn(properties, OWED_KEY)) return [];
    const { swaps } = await readValue(table.store, OWED_KEY, properties[OWED_KEY], owedShape);
    return swaps.filter(({ sequenceNumber }) => sequenceNumber > this.#publishedThrough);
  }
}

/**
 * A file's staged copy is gone before any later swap hides the file, so a replica that thaws late has nothing to bring
 * it back from. A source that is missing means that another replica has done that step.
 */
async function makeSwap(store: ObjectStore, folder: string, { show, hide }: Swap): Promise<void> {
  const visible = (path: string): string => joinLocation(folder, path);
  const staged = (path: string): string => hiddenLocation(folder, path, 'staged');
  const copyAll = (paths: readonly string[], from: typeof visible, to: typeof visible): Promise<unknown> =>
    new PQueue({ concurrency: COPIES_AT_ONCE }).addAll(paths.map((path) => () => store.copy(from(path), to(path))));

  // Scans, merges and older snapshots may still need the old files. Doing this first keeps the next two steps close.
  await copyAll(hide, visible, (path) => hiddenLocation(folder, path, 'retired'));
  await copyAll(show, staged, visible);
  if (hide.length > 0) await store.delete(hide.map(visible));
  if (show.length > 0) await store.delete(show.map(staged));
}
