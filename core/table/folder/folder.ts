import { VarveError } from '../../errors.ts';
import { baseName, isInside, joinLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import type { Draft } from '../commit/draft.ts';
import type { PlainFolder } from '../layout.ts';
import { FOLDER_KEYS } from '../properties.ts';
import type { Operation, Table, TableState } from '../table.ts';

// A plain folder is a table whose readers list files. The table lists each file where they see it, but the bytes lie
// there only while the file is live: before that it is staged, and afterwards retired, for as long as history needs it.

/** Holds the table, inside the folder. Readers pass over names that start with an underscore. */
export const LOG_FOLDER = '_varve';

const EXTENSION = /\.parquet$/;

/** Carries each of a table's commits to its plain folder. Without one, such a table can only be read. */
export interface FolderKeeper {
  /** Notes in the commit itself what the folder is owed, or refuses a change that a folder cannot follow. */
  amend(draft: Draft, table: Table): Promise<void>;
  /** Called after each commit. */
  follow(table: Table): Promise<void>;
}

export function plainFolderOf(tableLocation: string, keysJson: string): PlainFolder {
  return { location: folderAround(tableLocation), keys: JSON.parse(keysJson) };
}

export function folderAround(tableLocation: string): string {
  return tableLocation.replace(/\/[^/]*$/, '');
}

/** The operation, followed by the keeper's part. */
export function keptBy<Result>(
  keeper: FolderKeeper | undefined,
  table: Table,
  operation: Operation<Result>,
): Operation<Result> {
  return async (draft) => {
    if (!keeper && FOLDER_KEYS in draft.properties)
      refuseInFolder(
        draft.base,
        `writing straight to ${LOG_FOLDER}`,
        'name the folder itself, or a pipeline with a parquet sink',
      );
    const result = await operation(draft);
    await keeper?.amend(draft, table);
    return result;
  };
}

/** It does not end in `.parquet`, because globs do not pass over hidden folders. */
export function hiddenLocation(folder: string, location: string, stage: 'staged' | 'retired'): string {
  return joinLocation(folder, LOG_FOLDER, 'data', baseName(location).replace(EXTENSION, `.${stage}`));
}

/** Finds a plain folder's files at any stage. Of a file that may be visible, it deletes only the staged copy. */
export function folderStore(store: ObjectStore, folderOf: () => PlainFolder | undefined): ObjectStore {
  const hidden = (location: string, stage: 'staged' | 'retired'): string | undefined => {
    const folder = EXTENSION.test(location) ? folderOf()?.location : undefined;
    return folder !== undefined && isInside(location, folder) ? hiddenLocation(folder, location, stage) : undefined;
  };
  const find = async <Found>(location: string, look: (at: string) => Promise<Found>): Promise<Found> => {
    const found = await look(location);
    const staged = found === undefined && hidden(location, 'staged');
    if (!staged) return found;
    // In the order of a file's life, so that one that moves on meanwhile is still met.
    return (await look(staged)) ?? (await look(location)) ?? look(hidden(location, 'retired')!);
  };
  return {
    ...store,
    read: (location, range) => find(location, (at) => store.read(at, range)),
    stat: (location) => find(location, (at) => store.stat(at)),
    delete: (locations) => store.delete(locations.map((location) => hidden(location, 'staged') ?? location)),
  };
}

/** For what a folder cannot follow. `what` names it as the user asked for it. */
export function refuseInFolder(state: TableState, what: string, fix = 'use an iceberg sink for that'): void {
  const { folder } = state.layout();
  if (folder) throw new VarveError('config', `${what} does not work on the plain folder ${folder.location}`, { fix });
}
