import { VarveError } from '../errors.ts';

export type Properties = Readonly<Record<string, string>>;

/** Set on tables that varve created. */
export const CREATED_BY = 'varve.created-by';
/** Files named before this time may have been swept, so no commit may add them. */
export const SWEEP_CUTOFF = 'varve.sweep-cutoff-ms';
/** The ids of the latest commits that added no snapshot, by which their writers can know them. */
export const RECENT_COMMITS = 'varve.recent-commits';
/** Before a pipeline's name. The value is JSON with the `snapshotId` and `sequenceNumber` of the commit that set it. */
export const POSITION_PREFIX = 'varve.position.';
/** In the last version of a serverless table that now belongs to a catalog: its name there, and the catalog. */
export const MOVED_TO = 'varve.moved-to';
/** On the table of a plain folder: `PlainFolder.keys`, as JSON. */
export const FOLDER_KEYS = 'varve.folder.keys';
export const NAME_MAPPING = 'schema.name-mapping.default';
export const MAX_SNAPSHOTS = 'varve.history.max-snapshots';
export const MAX_SNAPSHOT_AGE = 'history.expire.max-snapshot-age-ms';
export const DELETE_OLD_METADATA = 'write.metadata.delete-after-commit.enabled';

export const NEW_TABLE_PROPERTIES: Properties = {
  [CREATED_BY]: 'varve',
  [DELETE_OLD_METADATA]: 'true',
  [MAX_SNAPSHOTS]: '2000',
};

export function numberProperty(properties: Properties, key: string): number | undefined {
  const text = properties[key]?.trim();
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw new VarveError('config', `the table property ${key} is "${text}"`, { fix: 'set it to a whole number' });
}

export function booleanProperty(properties: Properties, key: string): boolean | undefined {
  const text = properties[key]?.trim();
  return text === undefined ? undefined : text.toLowerCase() === 'true';
}
