import { z } from 'zod';
import { kindOf } from '../../../core/errors.ts';
import { Table, type Draft, type Snapshot, type TableState } from '../../../core/table/table.ts';
import { addTag, dropTag, tagsOf, type Tag } from '../../../core/table/tags.ts';
import type { IcebergOptions } from '../options.ts';
import { referenceOf, type Address } from '../outputs.ts';
import { inlineValue, parseValue } from '../stored-value.ts';

// A clone lists its source's files and never deletes them. A tag on the source keeps them there, and it is the source's
// own upkeep that lets go of it, so a clone never writes to its source.

const TAG_PREFIX = 'varve-clone-';
const PROPERTY_PREFIX = 'varve.clone.';
/** On a clone, once it lists the files: the snapshot that they came from. */
export const CLONED_SNAPSHOT_KEY = 'varve.cloned-snapshot';

export interface CloneTag extends Tag {
  address: Address;
  tableUuid: string;
}

export function cloneTagsOf(state: TableState): CloneTag[] {
  return tagsOf(state).flatMap((tag) => {
    const tableUuid = tag.name.slice(TAG_PREFIX.length);
    const key = PROPERTY_PREFIX + tableUuid;
    if (!tag.name.startsWith(TAG_PREFIX) || state.properties[key] === undefined) return [];
    return { ...tag, tableUuid, ...parseValue(key, state.properties[key], z.object({ address: z.string() })) };
  });
}

export function addCloneTag(draft: Draft, address: Address, tableUuid: string, snapshot: Snapshot): void {
  addTag(draft, TAG_PREFIX + tableUuid, snapshot);
  draft.setProperties({ [PROPERTY_PREFIX + tableUuid]: inlineValue({ address }) });
}

export function dropCloneTag(draft: Draft, tableUuid: string): void {
  if (!cloneTagsOf(draft.state).some((tag) => tag.tableUuid === tableUuid)) return;
  dropTag(draft, TAG_PREFIX + tableUuid);
  draft.removeProperties([PROPERTY_PREFIX + tableUuid]);
}

/** Drops the tag of each clone that is seen to need it no more. One that cannot be found may only be out of reach. */
export async function releaseClones(source: Table, options: IcebergOptions): Promise<void> {
  for (const tag of cloneTagsOf(source.state)) {
    const isNeeded = await sharesFiles(source, tag, options).catch((error: unknown) => {
      if (kindOf(error) === 'internal') throw error;
      return true;
    });
    if (!isNeeded) await source.commit((draft) => dropCloneTag(draft, tag.tableUuid));
  }
}

async function sharesFiles(source: Table, tag: CloneTag, options: IcebergOptions): Promise<boolean> {
  const clone = await Table.find(referenceOf(tag.address, options), { runtime: source.runtime, s3: options.s3 });
  if (clone?.state.uuid !== tag.tableUuid || !(CLONED_SNAPSHOT_KEY in clone.properties)) return true;
  const shared = new Set(
    (await source.liveFiles(source.state.snapshot(tag.snapshotId))).map(({ file }) => file.location),
  );
  const seen = new Set<string>();
  for (const snapshot of clone.snapshots) {
    for (const manifest of (await clone.manifests.listOf(snapshot)).manifests) {
      if (seen.has(manifest.location)) continue;
      seen.add(manifest.location);
      const entries = await clone.manifests.readLive(clone.state, [manifest]);
      if (entries.some(({ file }) => shared.has(file.location))) return true;
    }
  }
  return false;
}
