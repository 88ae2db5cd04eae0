import { VarveError } from '../../core/errors.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import type { Runtime } from '../../core/runtime.ts';
import { TableMove } from '../../core/table/catalogs/move.ts';
import type { NamedTable } from '../../core/table/catalogs/open.ts';
import { refuseInFolder } from '../../core/table/folder/folder.ts';
import { MOVED_TO } from '../../core/table/properties.ts';
import { Table, type TableAccess, type TableState } from '../../core/table/table.ts';
import type { IcebergOptions } from './options.ts';
import { addressOf, referenceOf, type Output } from './outputs.ts';
import { payDebts } from './payment.ts';
import { PENDING_KEY, readDebts } from './pending.ts';
import { MAIN_TABLE_KEY, readRoutes } from './side-tables.ts';
import { readViews } from './views/list.ts';

export interface RegisterOptions {
  runtime: Runtime;
  /** Takes a table that was sealed for another name or catalog. Safe only if that one never got it. */
  retarget?: boolean;
}

export interface Registered {
  from: string;
  to: string;
}

interface Side {
  move: TableMove;
  head: TableState;
}

/** Moves the serverless tables of one pipeline, with their position, to the names in another's catalog. */
export async function registerTables(
  from: Pipeline,
  to: Pipeline,
  { runtime, retarget = false }: RegisterOptions,
): Promise<Registered[]> {
  const tables = new MovingTables(from, to, runtime);
  const main = tables.moveOf({ role: 'main' });
  const head = await main.head();
  if (!head)
    throw refusal(`there is no table at ${main.from}`, 'name the old pipeline file, or the folder of its table');
  refuseInFolder(head, 'varve register');
  if (MAIN_TABLE_KEY in head.properties) {
    const fix = `register ${head.properties[MAIN_TABLE_KEY]}, which takes this table along`;
    throw refusal(`${main.from} holds another table's rejects or routed rows`, fix);
  }
  for (const each of [{ move: main, head }, ...(await tables.sidesOf(head))])
    await each.move.prepare(each.head, retarget);

  try {
    // From here on no writer can commit, and so none can come to owe the other tables more.
    const sealed = await main.seal(retarget);
    const sides = await tables.sidesOf(sealed);
    for (const side of sides) {
      await tables.pay(side, sealed);
      await side.move.register(await side.move.seal(retarget));
    }
    // Last, so that a pipeline that finds the main table in the catalog finds the others too.
    await main.register(sealed, [PENDING_KEY]);
    return [main, ...sides.map(({ move }) => move)].map((move) => ({ from: move.from, to: move.to }));
  } catch (error) {
    if (!(error instanceof VarveError)) throw error;
    const fix = `${error.fix ?? 'mend that'}; then run this command again, since the folder may take no more commits`;
    throw new VarveError(error.kind, error.message, { fix, cause: error });
  }
}

class MovingTables {
  readonly #old: IcebergOptions;
  readonly #new: IcebergOptions;
  readonly #oldFolder: string;
  readonly #access: TableAccess;

  constructor(from: Pipeline, to: Pipeline, runtime: Runtime) {
    [this.#old, this.#new] = [from, to].map(icebergOptionsOf);
    if (this.#old.catalog)
      throw refusal(`${this.#old.table} is in a catalog already`, 'name the serverless table first');
    if (!this.#new.catalog) throw refusal('the new pipeline file names no catalog', 'add sink.catalog to it');
    this.#oldFolder = from.folder;
    this.#access = { runtime, s3: this.#old.s3 ?? this.#new.s3 };
  }

  moveOf(output: Output): TableMove {
    const reference = referenceOf(addressOf(output, this.#new, ''), this.#new) as NamedTable;
    return new TableMove(addressOf(output, this.#old, this.#oldFolder), reference, this.#access);
  }

  async sidesOf(main: TableState): Promise<Side[]> {
    if (readViews(main).length > 0) {
      throw refusal(
        'the table has views, which do not move',
        'run `varve views TABLE drop NAME` for each, and declare them in the new file',
      );
    }
    const store = this.#access.runtime.store(this.#access.s3);
    const suffixes = await readRoutes(store, main);
    const useBothFiles = 'name the old pipeline file in place of the folder, and keep route in both files';
    if (suffixes.length > 0 && !(this.#old.route && this.#new.route))
      throw refusal('the table has routes', useBothFiles);
    const outputs: Output[] = [{ role: 'rejects' }, ...suffixes.map((suffix) => ({ role: 'route', suffix }) as const)];
    const sides: Side[] = [];
    for (const move of outputs.map((output) => this.moveOf(output))) {
      const head = await move.head();
      if (head) sides.push({ move, head });
    }
    const stray = (await readDebts({ store }, main)).find(
      (debt) => !sides.some(({ move }) => move.from === debt.address),
    );
    if (stray) throw refusal(`the table also sends rows to ${stray.address}`, useBothFiles);
    return sides;
  }

  /** A table that is sealed was paid first. */
  async pay({ move, head }: Side, main: TableState): Promise<void> {
    if (MOVED_TO in head.properties) return;
    const table = await Table.open({ location: move.from }, this.#access);
    const debts = (await readDebts(table, main)).filter(({ tableUuid }) => tableUuid === head.uuid);
    await payDebts(table, main.uuid, debts);
  }
}

function icebergOptionsOf({ sink }: Pipeline): IcebergOptions {
  if (sink.definition.type === 'iceberg') return sink.options as IcebergOptions;
  throw refusal(`a sink of type ${sink.definition.type} has no table to register`, 'use this with iceberg sinks');
}

function refusal(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
