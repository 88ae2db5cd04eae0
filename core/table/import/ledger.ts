import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { VarveError } from '../../errors.ts';
import { canonicalLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { MiB } from '../../units.ts';
import type { Draft } from '../commit/draft.ts';
import type { DataFile } from '../layout.ts';
import type { Properties } from '../properties.ts';
import { refuseLaterVersion, STATE_VERSION } from '../state-version.ts';
import type { Snapshot, Table } from '../table.ts';

/** A property, and a pair in each manifest list's header, that names the ledger's file. */
const IMPORTED = 'varve.imported';

/** Some millions of files. */
const LARGEST_BYTES = 500 * MiB;

/** What has been imported. Manifests cannot say: they forget a file once it is compacted. */
export interface Ledger {
  /** By canonical location. */
  files: ReadonlyMap<string, { sizeBytes: number; rowCount: number; sequenceNumber: number }>;
  /** After a take-over: by split id, the offset from which the pipeline reads the source itself. */
  takenOver: ReadonlyMap<string, number> | undefined;
}

const shape = z.object({
  version: z.number(),
  files: z.array(z.tuple([z.string(), z.number(), z.number(), z.number()])),
  takenOver: z.array(z.tuple([z.string(), z.number()])).optional(),
});

export async function readLedger(store: ObjectStore, properties: Properties): Promise<Ledger> {
  const location = properties[IMPORTED];
  if (location === undefined) return { files: new Map(), takenOver: undefined };
  const bytes = await store.read(location);
  try {
    const stored = JSON.parse(String(gunzipSync(bytes!, { maxOutputLength: LARGEST_BYTES })));
    refuseLaterVersion(location, stored.version);
    const { files, takenOver } = shape.parse(stored);
    return {
      files: new Map(
        files.map(([file, sizeBytes, rowCount, sequenceNumber]) => [file, { sizeBytes, rowCount, sequenceNumber }]),
      ),
      takenOver: takenOver && new Map(takenOver),
    };
  } catch (cause) {
    if (cause instanceof VarveError) throw cause;
    throw new VarveError('unreadable', `${location}, which lists the imported files, is missing or damaged`, {
      fix: 'restore it',
      cause,
    });
  }
}

/** Sets the property, and returns the same pair for the snapshot's header, which follows the rows through a rollback. */
export async function writeLedger(draft: Draft, store: ObjectStore, { files, takenOver }: Ledger): Promise<Properties> {
  const json = JSON.stringify({
    version: STATE_VERSION,
    files: Array.from(files, ([file, entry]) => [file, entry.sizeBytes, entry.rowCount, entry.sequenceNumber]),
    takenOver: takenOver && [...takenOver],
  } satisfies z.input<typeof shape>);
  const pair = { [IMPORTED]: `${draft.newSideFileLocation('imported')}.gz` };
  await store.create(pair[IMPORTED], gzipSync(json));
  draft.setProperties(pair);
  return pair;
}

/** Forgets the imports that a rollback undoes, so that they can be made again. Returns what `writeLedger` does. */
export async function rollBackLedger(
  draft: Draft,
  table: Table,
  target: Snapshot,
  kept: readonly DataFile[],
): Promise<Properties> {
  if (!(IMPORTED in draft.properties)) return {};
  return writeLedger(draft, table.store, await ledgerAt(table, draft.properties, target, kept));
}

/** Has a clone remember the imports whose rows it got, so that it cannot take them twice. Returns what `writeLedger` does. */
export async function copyLedger(clone: Draft, source: Table, snapshot: Snapshot): Promise<Properties> {
  if (!(IMPORTED in source.properties)) return {};
  const { files, takenOver } = await ledgerAt(source, source.properties, snapshot, []);
  const { sequenceNumber } = clone;
  const own = new Map(Array.from(files, ([file, entry]) => [file, { ...entry, sequenceNumber }]));
  return writeLedger(clone, source.store, { files: own, takenOver });
}

async function ledgerAt(
  table: Table,
  properties: Properties,
  target: Snapshot,
  kept: readonly DataFile[],
): Promise<Ledger> {
  const now = await readLedger(table.store, properties);
  const header = await table.headerOf(target);
  const then = await readLedger(table.store, header);
  const keptFiles = new Set(kept.map(({ location }) => canonicalLocation(location)));
  // Another engine's commit does not hand the header on.
  const lastKept = IMPORTED in header ? 0 : target.sequenceNumber;
  const staying = [...now.files].filter(([file, entry]) => keptFiles.has(file) || entry.sequenceNumber <= lastKept);
  return { ...now, files: new Map([...then.files, ...staying]) };
}
