import { VarveError } from '../../core/errors.ts';
import { refuseInFolder } from '../../core/table/folder/folder.ts';
import { namedAtMs } from '../../core/table/names.ts';
import { FOLDER_KEYS } from '../../core/table/properties.ts';
import type { Draft } from '../../core/table/table.ts';
import { termsOf } from '../../core/table/terms.ts';
import { chooseKeys, derivedKeys } from './keys.ts';

/** Chooses the folders' keys in the first commit that has columns. They then stay, whatever columns come. */
export function fixKeys(draft: Draft): void {
  const layout = draft.layout();
  if (layout.folder || layout.fields.length === 0) return;
  draft.setProperties({ [FOLDER_KEYS]: JSON.stringify(chooseKeys(layout.fields, termsOf(layout).partitionBy)) });
}

/** Commands refuse these by name before they start. This holds for any that do not. */
export function refuseWhatFoldersCannotFollow({ base, state, snapshotChange }: Draft): void {
  const layout = state.layout();
  const keys = new Set(derivedKeys(layout).map((key) => key.toLowerCase()));
  const clash = layout.fields.find(({ name }) => keys.has(name.toLowerCase()));
  if (clash) {
    throw new VarveError(
      'config',
      `the column ${clash.name} has a name that the folders use, so readers would not see it`,
      {
        fix: 'give it another name, as the rename processor does',
      },
    );
  }
  if (layout.spec.id !== base.layout().spec.id) refuseInFolder(base, 'a change of partitioning');
  if (snapshotChange?.parent) refuseInFolder(base, 'a rollback');
  if (snapshotChange?.added?.some(({ location }) => namedAtMs(location, base.uuid) === undefined))
    refuseInFolder(base, 'adding files from elsewhere');
}
