import { VarveError } from '../../errors.ts';
import { baseName } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { LOG_FOLDER } from '../folder/folder.ts';
import { parseFolderName } from '../folder/hive.ts';

export interface FoundFile {
  location: string;
  sizeBytes: number;
  /** What the folders on the way to it say, outermost first. */
  folderValues: ReadonlyMap<string, string | null>;
}

export interface Found {
  files: FoundFile[];
  /** Visible objects that are not Parquet by their names. */
  ignored: string[];
}

/** Hive and Athena give their files no extension. */
const DATA_NAME = /^[^.]+$|\.(parquet|parq|pq)$/i;
/** Kafka Connect can put each file's keys and headers beside it. */
const SIDE_NAME = /\.(keys|headers)(\.\w+)?\.parquet$/;
/** Such a folder also holds files whose rows were replaced or deleted, or its files may be removed at any time. */
const MANAGED: readonly [RegExp, string][] = [
  [/(^|\/)metadata\/[^/]*\.metadata\.json$/, 'an Iceberg table'],
  [/(^|\/)_delta_log\//, 'a Delta Lake table'],
  [/(^|\/)\.hoodie\//, 'a Hudi table'],
  [new RegExp(`(^|/)${LOG_FOLDER}/`), 'the output of a parquet sink'],
];

/** The Parquet files that a Hive reader would see under a folder, at any depth, in the order of their names. */
export async function findFiles(store: ObjectStore, folder: string): Promise<Found> {
  const found: Found = { files: [], ignored: [] };
  for await (const { location, sizeBytes } of store.list(`${folder}/`)) {
    const path = location.slice(folder.length + 1);
    refuseManaged(path, location);
    const names = path.split('/');
    // Tools leave empty objects to stand for folders.
    const isMarker = sizeBytes === 0 && !path.includes('.');
    if (isMarker || path.endsWith('/') || names.some(isHidden)) continue;
    const name = baseName(location);
    const pairs = names.slice(0, -1).map(parseFolderName);
    const folderValues = new Map(pairs.filter((pair) => pair !== undefined));
    if (DATA_NAME.test(name) && !SIDE_NAME.test(name)) found.files.push({ location, sizeBytes, folderValues });
    else found.ignored.push(location);
  }
  if (found.files.length > 0)
    return { ...found, files: found.files.toSorted((a, b) => (a.location < b.location ? -1 : 1)) };
  const others = found.ignored.length > 0 ? `, only such files as ${found.ignored[0]}` : '';
  throw new VarveError('config', `there are no Parquet files under ${folder}${others}`, {
    fix: 'name the folder that holds the files or their partition folders',
  });
}

/** Unfinished work, markers and checksums. */
function isHidden(name: string): boolean {
  return name.startsWith('.') || (name.startsWith('_') && !name.includes('='));
}

function refuseManaged(path: string, location: string): void {
  const [, what] = MANAGED.find(([pattern]) => pattern.test(path)) ?? [];
  if (what === undefined) return;
  throw new VarveError('config', `${location} belongs to ${what}, whose files come and go`, {
    fix: 'import plain folders only. Export such a table to one first, or use it as it is',
  });
}
