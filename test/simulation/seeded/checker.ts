import assert from 'node:assert/strict';
import type { TableMetadata } from '../../../core/table/metadata.ts';
import { appliedThrough, readDebts, type Debt } from '../../../sinks/iceberg/pending.ts';
import { readPosition } from '../../../sinks/iceberg/stored-position.ts';
import { readViews } from '../../../sinks/iceberg/views/list.ts';
import type { Counts } from './counts.ts';
import { FolderWatch } from './folder.ts';
import { byId, checkRows, Ledger, type Holdings, type Offsets, type Order } from './ledger.ts';
import { MAIN } from './plan.ts';
import { stemOf, type Row, type SeenTable, type Tables } from './tables.ts';

/** A process, as far as the checks go. */
export interface Author {
  name: string;
  order?: Order;
}

/** Holds every commit, copy and delete to the guarantees, as it happens. */
export class Checker {
  readonly ledger = new Ledger();
  readonly tables: Tables;
  readonly folder: FolderWatch;
  private readonly counts: Counts;
  private debts: Debt[] = [];
  /** By the main table's sequence number. */
  private readonly viewRows = new Map<number, Map<string, Row>>([[0, new Map()]]);
  private readonly isInView: (row: Row) => boolean;

  constructor(tables: Tables, counts: Counts, isInView: (row: Row) => boolean) {
    this.tables = tables;
    this.counts = counts;
    this.isInView = isInView;
    this.folder = new FolderWatch(tables);
  }

  async onCommit(metadata: TableMetadata, author: Author): Promise<void> {
    const { table, before } = await this.tables.advance(metadata);
    const { state, role } = table;
    const added = state.currentSnapshot?.id === before?.state.currentSnapshot?.id ? undefined : state.currentSnapshot;
    this.counts.addCommit(table, before, added);
    if (role === 'clone') return this.checkClone(table);
    if (role === 'view') return this.checkView(table);

    let { offsets } = this.ledger;
    if (role === 'main') {
      offsets = await this.offsetsIn(table);
      await this.adoptDebts(table, before);
      this.folder.onCommit(table);
    }
    // A route or the rejects table only follows a rollback, which was decided in the main table.
    const change = added?.summary['varve.change'];
    const isOrdered =
      change !== undefined && change === author.order?.kind && (role === 'main' || change !== 'rollback');
    this.ledger.check(table, await this.holdings(), offsets, isOrdered ? author.order : undefined);
    if (role !== 'main') return;
    const rows = (await this.tables.rowsIn(table.files)).filter(this.isInView);
    this.viewRows.set(state.metadata['last-sequence-number'], byId(rows, 'in the main table'));
    for (const view of this.tables.withRole('view')) await this.checkView(view);
  }

  async onDeleted(location: string): Promise<void> {
    await this.tables.checkNotNeeded(location);
    for (const { location: owed } of this.dueDebts().flatMap(({ files }) => files))
      if (stemOf(owed) === stemOf(location)) await this.tables.checkExists(owed, 'pending work');
    await this.folder.onDeleted(location);
  }

  /** What other tables are still owed. */
  dueDebts(table?: SeenTable): Debt[] {
    const isDue = ({ tableUuid, sequenceNumber }: Debt) =>
      sequenceNumber > appliedThrough(this.tables.seen.get(tableUuid)!.state.properties, this.tables.main!.state.uuid);
    return this.debts.filter((debt) => (!table || debt.tableUuid === table.state.uuid) && isDue(debt));
  }

  private async adoptDebts({ state }: SeenTable, before: SeenTable | undefined): Promise<void> {
    if (state.properties['varve.pending'] === before?.state.properties['varve.pending']) return;
    this.debts = await readDebts(this.tables, state);
    for (const { location } of this.dueDebts().flatMap(({ files }) => files))
      await this.tables.checkExists(location, 'pending work');
  }

  private async offsetsIn({ state }: SeenTable): Promise<Offsets> {
    const { position } = await readPosition(this.tables as any, state.properties, MAIN);
    return new Map(Array.from(position, ([partition, { next }]) => [partition, next]));
  }

  /** Each table counts as it will be once it has had what it is owed. */
  private async holdings(): Promise<Holdings> {
    const held = [];
    for (const table of this.tables.withRole('main', 'route', 'rejects')) {
      let { files } = table;
      for (const { files: owed, drops, reset } of this.dueDebts(table)) {
        const kept = reset ? [] : files.filter((file) => !drops?.includes(file));
        files = [...kept, ...owed.map(({ location }) => location)];
      }
      for (const { id, n, kind } of await this.tables.rowsIn(files))
        held.push({ id, n, kind, table: table.name, role: table.role });
    }
    return byId(held, 'among the tables');
  }

  /** A view holds the rows of one of the main table's commits: the latest, unless it is still owed something. */
  private async checkView(view: SeenTable): Promise<void> {
    const main = this.tables.main!.state;
    const isCurrent = readViews(main).length > 0 && this.dueDebts(view).length === 0;
    const shown = isCurrent ? main.metadata['last-sequence-number'] : appliedThrough(view.state.properties, main.uuid);
    checkRows(byId(await this.tables.rowsIn(view.files), 'in the view'), this.viewRows.get(shown)!, 'in the view');
  }

  private async checkClone(clone: SeenTable): Promise<void> {
    if (!clone.state.currentSnapshot) return;
    const source = this.ledger.history.get(BigInt(clone.state.properties['varve.cloned-snapshot']))!;
    const expected = new Map(source.holdings.entries().filter(([, { role }]) => role === 'main'));
    checkRows(byId(await this.tables.rowsIn(clone.files), `in ${clone.name}`), expected, `in ${clone.name}`);
    assert.deepEqual(await this.offsetsIn(clone), source.offsets, `${clone.name} has the wrong position`);
  }
}
