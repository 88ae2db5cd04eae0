import { z } from 'zod';
import type { Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import type { Context } from '../../core/pipeline/component.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { checkSweepCutoff, Table, type Draft, type TableState } from '../../core/table/table.ts';
import { fitTable, type Terms } from './columns.ts';
import type { IcebergOptions } from './options.ts';
import { addressOf, referenceOf, type Address, type Output, type StagedFiles } from './outputs.ts';
import { payDebts, payView } from './payment.ts';
import { appliedThrough, readDebts, writeDebts } from './pending.ts';
import { readValue, storeValue } from './stored-value.ts';
import { readViews, refuseIfView, type View } from './views/list.ts';

export const ROUTES_KEY = 'varve.routes';
/** On a side table: the location of the main table, which alone knows which of its unlisted files are still owed. */
export const MAIN_TABLE_KEY = 'varve.main-table';
const routesShape = z.object({ suffixes: z.array(z.string()) });

export async function readRoutes(store: ObjectStore, main: TableState): Promise<string[]> {
  const text = main.properties[ROUTES_KEY];
  return text === undefined ? [] : (await readValue(store, ROUTES_KEY, text, routesShape)).suffixes;
}

/** The rejects table, the routes' tables and the views, which get their files through the main table's commits. */
export class SideTables {
  /** The ids of the views that `settle` last found waiting for a rebuild. */
  awaitingRebuild: readonly string[] = [];
  private readonly main: Table;
  private readonly options: IcebergOptions;
  private readonly context: Context;
  private readonly opened = new Map<Address, Table>();
  /** By table id, the last of the main table's commits that is known to have reached it. */
  private readonly paidThrough = new Map<string, number>();

  constructor(main: Table, options: IcebergOptions, context: Context) {
    this.main = main;
    this.options = options;
    this.context = context;
  }

  async find(output: Output): Promise<Table | undefined> {
    return this.findAt(addressOf(output, this.options, this.context.folder));
  }

  /** Undefined unless this process has opened the output's table. */
  openedUuid(output: Output): string | undefined {
    return this.opened.get(addressOf(output, this.options, this.context.folder))?.state.uuid;
  }

  routes(state: TableState): Promise<string[]> {
    return readRoutes(this.main.store, state);
  }

  /** Lists a route in the main table, so that the cap holds across replicas. False if there is no room. */
  async admit(suffix: string): Promise<boolean> {
    if ((await this.routes(this.main.state)).includes(suffix)) return true;
    const { result } = await this.main.commit(async (draft) => {
      const suffixes = await this.routes(draft.base);
      if (suffixes.includes(suffix)) return true;
      if (suffixes.length >= this.options.route!.max_tables) return false;
      const text = await storeValue(draft, this.main.store, 'routes', { suffixes: [...suffixes, suffix] });
      draft.setProperties({ [ROUTES_KEY]: text });
      return true;
    });
    return result;
  }

  /** Creates the output's table if need be, and makes it take these columns. */
  async fit(
    output: Output,
    fields: readonly Field[],
    terms: Terms,
    properties: Record<string, string>,
  ): Promise<Table> {
    const { runtime, folder, emit } = this.context;
    const address = addressOf(output, this.options, folder);
    const access = { runtime, s3: this.options.s3 };
    const table =
      this.opened.get(address) ??
      (await Table.openOrCreate(referenceOf(address, this.options), access, {
        fields,
        ...terms,
        properties: { ...properties, [MAIN_TABLE_KEY]: this.main.location },
      }));
    refuseIfView(table);
    this.opened.set(address, table);
    const { result: changes } = await table.commit((draft) => {
      this.claim(draft, table.name);
      return fitTable(draft, table.name, fields, terms);
    });
    if (changes.length > 0) emit({ type: 'schemaChanged', table: table.name, changes });
    return table;
  }

  /** Has the main table's commit accept files for other tables, and forget those that have reached theirs. */
  async owe(draft: Draft, staged: StagedFiles): Promise<void> {
    const before = await readDebts(this.main, draft.base);
    const debts = before.filter((debt) => debt.sequenceNumber > (this.paidThrough.get(debt.tableUuid) ?? 0));
    if (debts.length === before.length && staged.length === 0) return;
    for (const [tableUuid, parts] of Map.groupBy(staged, (part) => part.tableUuid)) {
      const files = parts.flatMap((part) => part.files);
      // A side table's sweep commits its cutoff here first, so this is the check that makes a frozen writer harmless.
      checkSweepCutoff(draft.base, files);
      const address = this.opened.keys().find((known) => this.opened.get(known)!.state.uuid === tableUuid);
      if (address === undefined)
        throw new VarveError('internal', `files were written for an unknown table ${tableUuid}`);
      debts.push({
        sequenceNumber: draft.sequenceNumber,
        address,
        tableUuid,
        files,
        pipeline: this.context.pipelineName,
      });
    }
    await writeDebts(draft, this.main, debts);
  }

  /** Pays what this version of the main table lists, except to views that wait for a rebuild. */
  async settle(state = this.main.state): Promise<void> {
    const awaiting: string[] = [];
    for (const [tableUuid, debts] of Map.groupBy(await readDebts(this.main, state), (debt) => debt.tableUuid)) {
      const { address, sequenceNumber } = debts.at(-1)!;
      if (sequenceNumber <= (this.paidThrough.get(tableUuid) ?? 0)) continue;
      const table = await this.findAt(address, tableUuid);
      const view = readViews(state).find((listed) => listed.tableUuid === tableUuid);
      if (!table) {
        const message = `${address} was deleted, and with it the rows that it was last sent`;
        this.context.emit({ type: 'noted', level: 'warn', message });
      } else if (!view) {
        await payDebts(table, state.uuid, debts);
      } else if (!(await payView(table, view, state, debts))) {
        awaiting.push(tableUuid);
        continue;
      }
      this.paidThrough.set(tableUuid, sequenceNumber);
    }
    this.awaitingRebuild = awaiting;
  }

  /** Files that no snapshot of the table lists yet, but that upkeep must keep. */
  async pendingLocations(table: Table): Promise<string[]> {
    const state = await this.main.refresh();
    const applied = appliedThrough(table.properties, state.uuid);
    const due = (await readDebts(this.main, state)).filter((debt) => debt.sequenceNumber > applied);
    return due.flatMap((debt) => debt.files.map((file) => file.location));
  }

  /** Freshly loaded. */
  async openView({ address, tableUuid }: View): Promise<Table> {
    const table = await this.findAt(address, tableUuid);
    await table?.refresh();
    if (table) return table;
    throw new VarveError('config', `the view ${address} is gone`, {
      fix: `restore it, or run \`varve views TABLE drop ${address}\``,
    });
  }

  /** For a change that must reach every route. Only a pipeline file says where they are. */
  async refuseUnknownRoutes(): Promise<void> {
    if (this.options.route || (await this.routes(this.main.state)).length === 0) return;
    throw new VarveError('config', `${this.main.name} has routes, which this change must reach too`, {
      fix: 'give the pipeline file that has the `route` block',
    });
  }

  /** Given an id, it finds only that table, and not one that has taken its place. */
  async findAt(address: Address, tableUuid?: string): Promise<Table | undefined> {
    const isWanted = (table: Table | undefined): table is Table =>
      table !== undefined && (tableUuid === undefined || table.state.uuid === tableUuid);
    const known = this.opened.get(address);
    if (isWanted(known)) return known;
    const access = { runtime: this.context.runtime, s3: this.options.s3 };
    const table = await Table.find(referenceOf(address, this.options), access);
    if (!isWanted(table)) return undefined;
    this.opened.set(address, table);
    return table;
  }

  private claim(draft: Draft, name: string): void {
    const owner = draft.properties[MAIN_TABLE_KEY] ?? this.main.location;
    if (owner !== this.main.location) {
      throw new VarveError('config', `${name} already takes rejects or routed rows from ${owner}`, {
        fix: 'choose another rejects_table or route prefix',
      });
    }
    draft.setProperties({ [MAIN_TABLE_KEY]: owner });
  }
}
