import { isDeepStrictEqual } from 'node:util';
import type { Field } from '../../../core/columns/types.ts';
import { chooseFrom } from '../../../core/config/suggest.ts';
import { VarveError } from '../../../core/errors.ts';
import type { PartitionSpec, SortOrder, TableLayout } from '../../../core/table/layout.ts';
import { allFields } from '../../../core/table/schema.ts';
import { Table, type TableState } from '../../../core/table/table.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../../core/table/terms.ts';
import { newProperties, type Family } from '../family.ts';
import type { IcebergOptions, ViewOptions } from '../options.ts';
import { referenceOf, viewAddressOf, type Address } from '../outputs.ts';
import { addDebts, appliedThrough, EVERY_ROW, readDebts, writeDebts } from '../pending.ts';
import { MAIN_TABLE_KEY } from '../side-tables.ts';
import { fieldsOfView, keyIdsOf, layoutOfView, readViews, VIEW_OF_KEY, writeViews, type View } from './list.ts';

const NOW = /\b(now\s*\(|current_(timestamp|date)\b)/i;

/** Makes the views that the pipeline names and the main table lacks. Those that it leaves out stay. */
export async function declareViews(family: Family): Promise<void> {
  const { main, options, context } = family;
  for (const wanted of options.views) {
    const address = viewAddressOf(wanted.table, options, context.folder);
    const listed = (): View | undefined => readViews(main.state).find((view) => view.address === address);
    if (!listed()) await addView(family, address, wanted);
    checkSame(listed()!, await family.sides.openView(listed()!), wanted, main.state);
  }
}

/** Throws what `declareViews` would for these columns, and writes nothing. `family` is undefined before a first run. */
export async function tryViews(
  options: IcebergOptions,
  fields: readonly Field[],
  folder: string,
  family: Family | undefined,
): Promise<void> {
  for (const wanted of options.views) {
    const address = viewAddressOf(wanted.table, options, folder);
    const listed = family && readViews(family.main.state).find((view) => view.address === address);
    if (listed) checkSame(listed, await family.sides.openView(listed), wanted, family.main.state);
    else if (wanted.where !== undefined && fields.length > 0) await checkCondition(wanted.where, fields);
  }
}

/** Stops feeding a view, which stays as an ordinary table. */
export async function dropView({ main, sides }: Family, view: View): Promise<void> {
  const isOther = ({ tableUuid }: { tableUuid: string }): boolean => tableUuid !== view.tableUuid;
  await main.commit(async (draft) => {
    writeViews(draft, readViews(draft.base).filter(isOther));
    await writeDebts(draft, main, (await readDebts(main, draft.base)).filter(isOther));
  });
  const table = await sides.findAt(view.address, view.tableUuid);
  await table?.commit((draft) => draft.removeProperties([VIEW_OF_KEY, MAIN_TABLE_KEY]));
}

/** Has a view filled afresh, as is needed after another engine has changed the main table. */
export async function refillView({ main }: Family, { address, tableUuid }: View): Promise<void> {
  await main.commit((draft) => addDebts(draft, main, [{ address, tableUuid, files: [], rebuild: EVERY_ROW }]));
}

/** Throws `config` if the main table's columns do not allow the view. */
export function designView(
  wanted: ViewOptions,
  main: Pick<TableLayout, 'fields' | 'spec' | 'order'>,
  existing?: TableState,
): { fields: readonly Field[]; spec: PartitionSpec; order: SortOrder } {
  const names = main.fields.map(({ name }) => name);
  const unknown = wanted.columns?.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new VarveError('config', `the view ${wanted.table} names ${unknown}, which is not a top-level column`, {
      fix: chooseFrom(unknown, names),
    });
  const fields = fieldsOfView(wanted, main.fields);
  const paths = new Set(allFields(fields).map(({ path }) => path));
  const partitionBy = wanted.partition_by ?? termsOf(main).partitionBy.filter(({ column }) => paths.has(column));
  const { spec } = buildSpec(fields, partitionBy, existing);
  return { fields, spec, order: buildSortOrder(fields, wanted.sort_by, existing).order };
}

async function addView({ main, options, context }: Family, address: Address, wanted: ViewOptions): Promise<void> {
  const { columns, where } = wanted;
  designView(wanted, main.layout());
  if (where !== undefined) await checkCondition(where, main.layout().fields);
  const marks = { [VIEW_OF_KEY]: main.state.uuid, [MAIN_TABLE_KEY]: main.location };
  // With no columns at first, because a catalog would number them afresh.
  const table = await Table.openOrCreate(
    referenceOf(address, options),
    { runtime: context.runtime, s3: options.s3 },
    { fields: [], properties: { ...newProperties(options, context), ...marks } },
  );
  const isListed = (state: TableState): boolean => readViews(state).some((view) => view.address === address);
  if (isListed(await main.refresh())) return;
  if (table.properties[VIEW_OF_KEY] !== main.state.uuid || appliedThrough(table.properties, main.state.uuid) > 0) {
    throw new VarveError('config', `${table.name} exists already, and is not a view of ${main.name}`, {
      fix: 'give the view another table, or delete that one',
    });
  }
  const { schemaId } = main.layout();
  const { state } = await table.commit((draft) => {
    const { fields, spec, order } = designView(wanted, main.layout(), draft.base);
    draft.setSchema(fields);
    draft.setSpec(spec);
    draft.setSortOrder(order);
  });
  const view: View = { address, tableUuid: state.uuid, columns, where, keyIds: keyIdsOf(state.layout()) };
  await main.commit(async (draft) => {
    if (isListed(draft.base)) return;
    if (draft.layout().schemaId !== schemaId)
      throw new VarveError('unavailable', `the columns of ${main.name} changed while a view was being made`);
    writeViews(draft, [...readViews(draft.base), view]);
    const { currentSnapshot } = draft.base;
    if (currentSnapshot && currentSnapshot.summary['total-data-files'] !== '0')
      await addDebts(draft, main, [{ address, tableUuid: state.uuid, files: [], rebuild: EVERY_ROW }]);
  });
}

async function checkCondition(where: string, fields: readonly Field[]): Promise<void> {
  const { compileCondition } = await import('../../../core/expression/compile.ts');
  compileCondition(where, fields);
  if (!NOW.test(where.replaceAll(/'[^']*'|"[^"]*"/g, ''))) return;
  throw new VarveError('config', `a view cannot choose its rows by the present time, as "${where}" does`, {
    fix: 'use a fixed time, or `retain` to drop old rows',
  });
}

function checkSame(view: View, table: Table, wanted: ViewOptions, main: TableState): void {
  const { fields, spec, order } = layoutOfView(view, table, main);
  const has = termsOf({ fields, spec, order });
  const differences = Object.entries({
    columns: [view.columns, wanted.columns],
    where: [view.where, wanted.where],
    sort_by: [has.sortBy, wanted.sort_by],
    partition_by: [has.partitionBy, wanted.partition_by ?? has.partitionBy],
  }).flatMap(([option, [stored, given]]) => (isDeepStrictEqual(stored, given) ? [] : option));
  if (differences.length === 0) return;
  throw new VarveError('config', `the view ${table.name} has another ${differences.join(' and ')} than the pipeline`, {
    fix: 'make the pipeline match `varve views FILE`, or give the new view another table and drop this one',
  });
}
