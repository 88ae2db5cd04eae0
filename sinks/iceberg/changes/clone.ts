import { VarveError } from '../../../core/errors.ts';
import { canonicalLocation, isInside } from '../../../core/storage/locations.ts';
import { sumOf } from '../../../core/sum.ts';
import { refuseInFolder } from '../../../core/table/folder/folder.ts';
import { copyLedger } from '../../../core/table/import/ledger.ts';
import { fieldsFromJson } from '../../../core/table/layout-json.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import { NEW_TABLE_PROPERTIES, type Properties } from '../../../core/table/properties.ts';
import { allFields } from '../../../core/table/schema.ts';
import { Table, type Draft, type Snapshot, type TableState } from '../../../core/table/table.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../../core/table/terms.ts';
import { fieldsAt, snapshotAt } from '../../../core/table/time-travel.ts';
import { learnersOf, readLearned, writeLearned } from '../columns.ts';
import type { Family } from '../family.ts';
import type { Address } from '../outputs.ts';
import { REJECTS_SPLIT_ID, writePosition } from '../stored-position.ts';
import { addCloneTag, CLONED_SNAPSHOT_KEY } from './clone-tags.ts';
import { CHANGE_KEY } from './marks.ts';
import { positionsAt } from './positions.ts';

const CLONE_OF_KEY = 'varve.clone-of';
/** Of varve's own properties, only settings carry over. Paths would have the clone write into its source. */
const NOT_COPIED = /^(varve\.(?!parquet\.|history\.)|write\.(data|metadata|folder-storage|object-storage)\.path$)/;

export interface CloneRequest {
  address: Address;
  /** Where a catalog should create it. */
  location?: string;
  at?: string;
}

export interface CloneReport {
  table: string;
  sourceSnapshotId: bigint;
  fileCount: number;
  rowCount: number;
  sharedBytes: number;
}

/** Makes a table that lists the files of one of the main table's snapshots. After a crash, the same call finishes it. */
export async function cloneTable({ main: source, options }: Family, request: CloneRequest): Promise<CloneReport> {
  const { address, location, at } = request;
  const { state, runtime } = source;
  refuseInFolder(state, 'varve clone');
  const snapshot = at === undefined ? state.currentSnapshot : snapshotAt(state, at);
  if (!snapshot) throw refusal(`${source.name} has no snapshot to clone`, 'run its pipeline first');
  const live = await source.liveFiles(snapshot);
  if (live.some(({ deletes }) => deletes.length > 0))
    throw refusal(`${source.name} has another engine's delete files`, 'run `varve compact --full` on it first');
  const { catalog, s3 } = options;
  if (catalog?.vended_credentials)
    throw refusal("with vended credentials, a clone's keys would not open its source's files", 'use keys of your own');
  if (!catalog || location) refuseNesting(state, location ?? address);
  const clone = await Table.openOrCreate(
    catalog ? { catalog, name: address, location } : { location: address },
    { runtime, s3 },
    { fields: [], properties: { [CLONE_OF_KEY]: state.uuid } },
  );
  const refuseTaken = ({ properties, currentSnapshot }: TableState): void => {
    if (properties[CLONE_OF_KEY] !== state.uuid || currentSnapshot)
      throw refusal(`${clone.name} exists already`, 'give the clone another name');
  };
  refuseTaken(clone.state);

  // The tag comes first, so the source keeps the files from before the clone lists them.
  await source.commit((draft) =>
    addCloneTag(draft, address, clone.state.uuid, snapshotAt(draft.base, String(snapshot.id))),
  );
  const files = live.map(({ file }) => file);
  await clone.commit(async (draft) => {
    refuseTaken(draft.base);
    const added = copyLayout(draft, state, at === undefined ? undefined : snapshot, files);
    const settings = Object.entries(state.properties).filter(([key]) => !NOT_COPIED.test(key));
    draft.setProperties({ ...NEW_TABLE_PROPERTIES, ...Object.fromEntries(settings) });
    draft.setProperties({ [CLONED_SNAPSHOT_KEY]: String(snapshot.id) });
    const header = {
      ...(await copyPipelines(draft, clone, source, snapshot)),
      ...(await copyLedger(draft, source, snapshot)),
    };
    draft.addSnapshot({
      operation: 'append',
      added,
      header,
      alreadyAccepted: true,
      summary: { [CHANGE_KEY]: 'clone' },
    });
  });
  return {
    table: clone.name,
    sourceSnapshotId: snapshot.id,
    fileCount: files.length,
    rowCount: sumOf(files, (file) => file.rowCount),
    sharedBytes: sumOf(files, (file) => file.sizeBytes),
  };
}

/** Field ids stay, since the files hold them. Returns the files under the clone's ids for specs and orders. */
function copyLayout(draft: Draft, source: TableState, past: Snapshot | undefined, files: DataFile[]): DataFile[] {
  const layout = source.layout();
  const fields = past ? fieldsAt(source, past) : layout.fields;
  // Earlier schemas keep a dropped column's id from being given to a new one, which would bring back its values.
  for (const schema of source.metadata.schemas) draft.setSchema(fieldsFromJson(schema));
  draft.setSchema(fields);
  const ids = new Set(allFields(fields).map(({ field }) => field.id));
  const isThere = ({ sourceId }: { sourceId: number }): boolean => ids.has(sourceId);
  const specIds = new Map<number, number>();
  const current = layout.spec.fields.every(isThere) ? [layout.spec.id] : [];
  for (const id of [...new Set(files.map(({ specId }) => specId)), ...current]) {
    const { partitionBy } = termsOf({ ...layout, fields, spec: source.spec(id) });
    const { spec } = buildSpec(fields, partitionBy, draft.state);
    if (spec.fields.length !== partitionBy.length)
      throw refusal(
        'the table has files under a partition spec of version 1',
        'run `varve compact --full` on it first',
      );
    draft.setSpec(spec);
    specIds.set(id, spec.id);
  }
  const keepsOrder = layout.order.keys.every(isThere);
  const { order } = buildSortOrder(fields, keepsOrder ? termsOf({ ...layout, fields }).sortBy : [], draft.state);
  draft.setSortOrder(order);
  return files.map((file) => ({
    ...file,
    specId: specIds.get(file.specId)!,
    sortOrderId: keepsOrder && file.sortOrderId === layout.order.id ? order.id : undefined,
  }));
}

/** With its positions, a pipeline that is pointed at the clone goes on where these rows end, and doubles none. */
async function copyPipelines(draft: Draft, clone: Table, source: Table, snapshot: Snapshot): Promise<Properties> {
  const { state } = source;
  for (const name of learnersOf(state)) await writeLearned(draft, clone, name, await readLearned(source, state, name));
  const header = {};
  for (const [name, stored] of (await positionsAt(source, state, snapshot)) ?? []) {
    const position = new Map([...stored.position].filter(([id]) => id !== REJECTS_SPLIT_ID));
    Object.assign(header, await writePosition(draft, clone, name, { ...stored, position }));
  }
  return header;
}

function refuseNesting({ location: own }: TableState, location: string): void {
  if (canonicalLocation(location) === canonicalLocation(own) || isInside(location, own) || isInside(own, location))
    throw refusal(`a clone at ${location} would share a folder with ${own}`, 'put it beside that table');
}

function refusal(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
