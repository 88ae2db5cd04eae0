import { isPrimitive, type Field } from '../../columns/types.ts';
import type { PartitionTerm, SortTerm } from '../../config/table-terms.ts';
import { VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { canonicalLocation, isInside } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { firstMetadata } from '../catalogs/metadata-files.ts';
import { Draft } from '../commit/draft.ts';
import { refuseInFolder } from '../folder/folder.ts';
import { orderToJson, schemaToJson, specToJson } from '../layout-json.ts';
import type { DataFile, TableLayout } from '../layout.ts';
import { extendNameMapping } from '../name-mapping.ts';
import { NAME_MAPPING, type Properties } from '../properties.ts';
import { TableState } from '../state.ts';
import type { Table } from '../table.ts';
import { buildSortOrder, buildSpec } from '../terms.ts';
import { mergeColumns, refuseUnusual } from './columns.ts';
import { isPastTakeOver } from './connector-files.ts';
import { findFiles, type FoundFile } from './find.ts';
import { readLedger, writeLedger, type Ledger } from './ledger.ts';
import { identityOf, Placement } from './placement.ts';
import { surveyFiles, type SurveyedFile } from './survey.ts';

export interface ImportRequest {
  runtime: Runtime;
  /** What reads the folder. */
  store: ObjectStore;
  folder: string;
  /** Undefined if there is none yet. */
  table: Table | undefined;
  /** Makes a table with no columns. Called only once all is known to fit. */
  createTable(): Promise<Table>;
  /** For a new table. By default it is partitioned as the folders are. */
  partitionBy?: readonly PartitionTerm[];
  sortBy?: readonly SortTerm[];
  /** Makes no columns of the values that only folder names hold. */
  ignoreFolders?: boolean;
  /** Takes columns in forms that Iceberg does not have. */
  allowUnusualTypes?: boolean;
  takeOver?: TakeOver;
  /** Adds to the commit what other tables are owed for these files. */
  onAdded?(draft: Draft, table: Table, files: readonly DataFile[]): Promise<void>;
  dryRun?: boolean;
  onProgress?(filesRead: number, fileCount: number): void;
}

/** Another writer's place in a source, which passes to a pipeline in the same commit as the files. */
export interface TakeOver {
  /** By split id, the first offset that the pipeline is to read. */
  offsets: ReadonlyMap<string, number>;
  /** Throws unless these files hold just the records below the offsets. */
  check(files: readonly { location: string; rowCount: number }[], leftOut: readonly string[]): Promise<void>;
  /** Stores the position. */
  apply(draft: Draft, table: Table): Promise<{ header: Properties; summary: Properties }>;
}

export interface ImportReport {
  layout: TableLayout;
  added: readonly DataFile[];
  importedBefore: number;
  /** Files with records that the pipeline reads from the source. */
  leftOut: readonly string[];
  ignored: readonly string[];
}

/** Lists a folder's Parquet files in a table, where they lie. It is one commit, and adds no file that an earlier one has. */
export async function importFolder(request: ImportRequest): Promise<ImportReport> {
  const { runtime, store, folder, takeOver } = request;
  const state = request.table?.state ?? emptyState(runtime);
  refuseInFolder(state, 'varve import');
  if (request.table) refuseOverlap(folder, state.location);
  const ledger = await withLiveFiles(await readLedger(store, state.properties), request.table);
  const takenOver = ledger.takenOver ?? takeOver?.offsets;
  const { files, ignored } = await findFiles(store, folder);
  const {
    known = [],
    late = [],
    fresh = [],
  } = Object.groupBy(files, (file) => {
    if (isKnown(file, ledger)) return 'known';
    return takenOver && isPastTakeOver(file.location, takenOver) ? 'late' : 'fresh';
  });
  const leftOut = late.map(({ location }) => location);
  const wanted = request.ignoreFolders ? fresh.map((file) => ({ ...file, folderValues: new Map() })) : fresh;
  const surveyed = await surveyFiles(store, wanted, request.onProgress);
  if (!request.allowUnusualTypes) surveyed.forEach(refuseUnusual);
  const earlier = known.map(({ location }) => ({ location, ...ledger.files.get(canonicalLocation(location))! }));
  await takeOver?.check([...earlier, ...surveyed], leftOut);

  const trial = new Draft(state, 0n, runtime);
  const added = fitFiles(trial, surveyed, request);
  const report = { layout: trial.layout(), added, importedBefore: known.length, leftOut, ignored };
  if (request.dryRun || (added.length === 0 && !takeOver)) return report;
  const table = request.table ?? (await request.createTable());
  refuseOverlap(folder, table.location);
  const { result } = await table.commit((draft) => addFiles(draft, table, surveyed, request));
  return { ...report, added: result, importedBefore: known.length + added.length - result.length };
}

/** Readers of the folder would meet the table's new files, and the table would count the folder's as its own. */
export function refuseOverlap(folder: string, tableLocation: string): void {
  if (!isInside(`${folder}/x`, tableLocation) && !isInside(`${tableLocation}/x`, folder)) return;
  throw new VarveError('config', `the table ${tableLocation} and the folder ${folder} overlap`, {
    fix: 'put the table in a folder of its own, beside the one to import',
  });
}

async function addFiles(
  draft: Draft,
  table: Table,
  surveyed: readonly SurveyedFile[],
  request: ImportRequest,
): Promise<DataFile[]> {
  // Another import may have landed since this one looked.
  const ledger = await readLedger(table.store, draft.properties);
  const takenOver = ledger.takenOver ?? request.takeOver?.offsets;
  const fresh = surveyed.filter(
    (file) => !isKnown(file, ledger) && !(takenOver && isPastTakeOver(file.location, takenOver)),
  );
  const added = fitFiles(draft, fresh, request);
  if (added.length === 0 && !request.takeOver) return [];
  const position = await request.takeOver?.apply(draft, table);
  const entries = fresh.map(
    ({ location, sizeBytes, rowCount }) =>
      [canonicalLocation(location), { sizeBytes, rowCount, sequenceNumber: draft.sequenceNumber }] as const,
  );
  const header = await writeLedger(draft, table.store, { files: new Map([...ledger.files, ...entries]), takenOver });
  draft.addSnapshot({
    operation: 'append',
    added,
    header: { ...header, ...position?.header },
    summary: { 'varve.imported-from': request.folder, ...position?.summary },
    // No sweep of this table has touched them, whatever time their names seem to hold.
    alreadyAccepted: true,
  });
  await request.onAdded?.(draft, table, added);
  return added;
}

/** Makes the table take the files, and describes those that have rows. */
function fitFiles(
  draft: Draft,
  surveyed: readonly SurveyedFile[],
  { partitionBy, sortBy = [] }: ImportRequest,
): DataFile[] {
  const files = surveyed.filter(({ rowCount }) => rowCount > 0);
  if (files.length === 0) return [];
  const isNew = draft.state.lastColumnId === 0;
  const fields = mergeColumns(draft.state, files);
  draft.setSchema(fields);
  // The mapping also tells upkeep that files which varve did not name are not the table's to delete.
  draft.setProperties({ [NAME_MAPPING]: extendNameMapping(draft.properties[NAME_MAPPING] ?? '[]', fields) });
  if (isNew) {
    draft.setSpec(buildSpec(fields, partitionBy ?? termsOfFolders(files, fields), draft.state).spec);
    draft.setSortOrder(buildSortOrder(fields, sortBy, draft.state).order);
  }
  const placement = new Placement(draft);
  return files.map((file) => placement.place(file));
}

function termsOfFolders(files: readonly SurveyedFile[], fields: readonly Field[]): PartitionTerm[] {
  const keys = new Set(files.flatMap(({ folderValues }) => [...folderValues.keys()]));
  return [...keys].filter((key) => fields.some(({ name, type }) => name === key && isPrimitive(type))).map(identityOf);
}

/** Another tool's import lists files that the ledger does not. */
async function withLiveFiles(ledger: Ledger, table: Table | undefined): Promise<Ledger> {
  const live = ((await table?.liveFiles()) ?? []).map(({ file: { location, sizeBytes, rowCount }, sequenceNumber }) => {
    return [canonicalLocation(location), { sizeBytes, rowCount, sequenceNumber }] as const;
  });
  return { ...ledger, files: new Map([...live, ...ledger.files]) };
}

function isKnown({ location, sizeBytes }: FoundFile, ledger: Ledger): boolean {
  const entry = ledger.files.get(canonicalLocation(location));
  if (entry === undefined || entry.sizeBytes === sizeBytes) return entry !== undefined;
  throw new VarveError('unreadable', `${location} has changed since it was imported`, {
    fix: 'stop whatever overwrites these files, and restore this one or import into a new table',
  });
}

function emptyState(runtime: Runtime): TableState {
  const [spec, order] = [specToJson({ id: 0, fields: [] }), orderToJson({ id: 0, keys: [] })];
  return new TableState(firstMetadata({ schema: schemaToJson(0, []), spec, order, properties: {} }, '', runtime));
}
