import { z } from 'zod';
import type { Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import type { TableLayout } from '../../../core/table/layout.ts';
import type { Draft, Table, TableState } from '../../../core/table/table.ts';
import { raiseGeneration } from '../generation.ts';
import { inlineValue, parseValue } from '../stored-value.ts';

const VIEWS_KEY = 'varve.views';
/** On a view: the id of its main table. */
export const VIEW_OF_KEY = 'varve.view-of';

const viewShape = z.object({
  address: z.string(),
  tableUuid: z.string(),
  /** All of them by default, later ones included. */
  columns: z.array(z.string()).optional(),
  where: z.string().optional(),
  /** The columns that it is partitioned or sorted by. */
  keyIds: z.array(z.number()),
});

/** A view, as its main table lists it. Its columns have the main table's field ids. */
export type View = z.output<typeof viewShape>;

export function readViews({ properties }: TableState): View[] {
  const text = properties[VIEWS_KEY];
  return text === undefined ? [] : parseValue(VIEWS_KEY, text, z.object({ views: z.array(viewShape) })).views;
}

/** Writers that do not know of the change are refused from then on, so no commit can leave out a view. */
export function writeViews(draft: Draft, views: readonly View[]): void {
  if (views.length === 0) draft.removeProperties([VIEWS_KEY]);
  else draft.setProperties({ [VIEWS_KEY]: inlineValue({ views }) });
  raiseGeneration(draft);
}

export function fieldsOfView({ columns }: Pick<View, 'columns'>, fields: readonly Field[]): readonly Field[] {
  return columns ? columns.flatMap((name) => fields.find((field) => field.name === name) ?? []) : fields;
}

/** For files that the view is to get from this version of the main table. Its own schema follows when they arrive. */
export function layoutOfView(view: View, table: Table, main: TableState): TableLayout {
  const { fields, schemaId } = main.layout();
  return { ...table.layout(), schemaId, fields: fieldsOfView(view, fields) };
}

export function keyIdsOf({ spec, order }: Pick<TableLayout, 'spec' | 'order'>): number[] {
  return [...new Set([...spec.fields, ...order.keys].map(({ sourceId }) => sourceId))];
}

export function refuseIfView({ name, properties }: Table): void {
  if (!(VIEW_OF_KEY in properties)) return;
  throw new VarveError('config', `${name} is a view, which changes only with its main table`, {
    fix: 'name the main table, or make this an ordinary one with `varve views MAIN_TABLE drop VIEW`',
  });
}
