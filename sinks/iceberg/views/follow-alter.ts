import type { Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import { compileCondition } from '../../../core/expression/compile.ts';
import { allFields } from '../../../core/table/schema.ts';
import type { Draft, Table } from '../../../core/table/table.ts';
import { addDebts, EVERY_ROW, readDebts } from '../pending.ts';
import { readViews, writeViews, type View } from './list.ts';

/** The views under the draft's columns. Throws `config` if the change would break one. */
export function viewsAfterAlter(draft: Draft): View[] {
  const [before, after] = [draft.base.layout().fields, draft.layout().fields];
  const ids = new Set(allFields(after).map(({ field }) => field.id));
  return readViews(draft.base).map((view) => {
    const refuse = (use: string): VarveError =>
      new VarveError('config', `the view ${view.address} ${use}`, {
        fix: 'drop it first with `varve views TABLE drop VIEW`, and add another afterwards',
      });
    if (!view.keyIds.every((id) => ids.has(id))) throw refuse('is partitioned or sorted by a column that would go');
    if (view.where !== undefined && !meansTheSame(view.where, before, after))
      throw refuse(`chooses its rows by a column that would change: ${view.where}`);
    const columns = view.columns?.flatMap((name) => successorOf(name, before, after) ?? []);
    if (columns?.length === 0) throw refuse('would have no columns');
    return { ...view, columns };
  });
}

/** Has the views take on the draft's columns, and their values too where its snapshot has rewritten files. */
export async function alterViews(draft: Draft, main: Table): Promise<void> {
  const views = viewsAfterAlter(draft);
  if (views.length === 0 || draft.layout().schemaId === draft.base.layout().schemaId) return;
  writeViews(draft, views);
  // A region that is still pending may name a column that is gone.
  const hasRegions = (await readDebts(main, draft.base)).some(({ rebuild }) => rebuild !== undefined);
  const rebuild = draft.snapshotChange || hasRegions ? EVERY_ROW : undefined;
  await addDebts(
    draft,
    main,
    views.map(({ address, tableUuid }) => ({ address, tableUuid, files: [], rebuild })),
  );
}

/** A renamed column keeps its id, and a rebuilt one its name. */
function successorOf(name: string, before: readonly Field[], after: readonly Field[]): string | undefined {
  const id = before.find((field) => field.name === name)?.id;
  return (after.find((field) => field.id === id) ?? after.find((field) => field.name === name))?.name;
}

function meansTheSame(where: string, before: readonly Field[], after: readonly Field[]): boolean {
  const { columnNames } = compileCondition(where, before);
  const placesIn = (fields: readonly Field[]): string[] =>
    allFields(fields.filter(({ name }) => columnNames.has(name))).map(({ path, field }) => `${field.id} ${path}`);
  return new Set(placesIn(before)).isSubsetOf(new Set(placesIn(after)));
}
