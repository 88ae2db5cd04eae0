import assert from 'node:assert/strict';
import type { Row, SeenTable } from './tables.ts';

/** By partition, the first offset that is not stored. */
export type Offsets = Map<string, number>;
/** By record id: the row, and the table that has it or is owed it. */
export type Holdings = Map<string, Row & { table: string; role: SeenTable['role'] }>;

export interface Edit {
  kind: 'delete' | 'update';
  matches(id: string): boolean;
}

export interface Rollback {
  kind: 'rollback';
  targetId: bigint;
  rewinds: boolean;
}

/** What an operator has asked for. No other process may remove or change a row. */
export type Order<Change = Edit | Rollback> = Change & { givenAt: number; appliedTo: Set<string> };

export const UPDATE_STEP = 1000;

/** Says what the main table, its routes and its rejects must hold together after each commit, given who made it. */
export class Ledger {
  holdings: Holdings = new Map();
  offsets: Offsets = new Map();
  /** By the main table's snapshot. */
  readonly history = new Map<bigint, { holdings: Holdings; offsets: Offsets; at: number }>();
  /** What was produced, by id. */
  readonly records = new Map<string, Row>();
  /** Counts commits. */
  private now = 0;
  private rolledBackAt = 0;
  private readonly arrivedAt = new Map<string, number>();
  private readonly orders: Order[] = [];
  private readonly routeEdits: { order: Order<Edit>; at: number }[] = [];

  order<Change extends Edit | Rollback>(change: Change): Order<Change> {
    const order = { ...change, givenAt: this.now, appliedTo: new Set<string>() };
    this.orders.push(order);
    return order;
  }

  /** `order` is given if the commit says that it carries one out. */
  check({ name, role, state }: SeenTable, found: Holdings, offsets: Offsets, order: Order | undefined): void {
    this.now++;
    assert.ok(!order?.appliedTo.has(name), `one ${order?.kind} was applied to ${name} twice`);
    if (order?.kind === 'rollback') {
      checkRows(found, this.afterRollback(order, found, offsets), 'after a rollback');
    } else if (order) {
      assert.deepEqual(offsets, this.offsets, `a ${order.kind} moved the position`);
      checkRows(found, this.afterEdit(order, name, found), `after a ${order.kind} in ${name}`);
      if (role === 'route') this.routeEdits.push({ order, at: this.now });
    } else {
      checkRows(found, this.afterIngest(offsets), `after a commit to ${name}`);
    }
    order?.appliedTo.add(name);
    [this.holdings, this.offsets] = [found, offsets];
    const id = role === 'main' ? state.currentSnapshot?.id : undefined;
    if (id !== undefined && !this.history.has(id)) this.history.set(id, { holdings: found, offsets, at: this.now });
  }

  /** For an order whose command has reported success. */
  checkDone(order: Order): void {
    if (order.kind === 'rollback') {
      const { at } = this.history.get(order.targetId)!;
      const wasCurrent = !this.history.values().some((later) => later.at > at && later.at <= order.givenAt);
      const wasOvertaken = this.rolledBackAt > order.givenAt;
      return assert.ok(wasCurrent || wasOvertaken, 'a rollback reported success, and was never made');
    }
    for (const { id, table, role } of this.holdings.values()) {
      const isMissed = role !== 'rejects' && this.mustReach(order, id) && !order.appliedTo.has(table);
      assert.ok(!isMissed, `a ${order.kind} reported success, and never reached ${id} in ${table}`);
    }
  }

  private afterIngest(offsets: Offsets): Map<string, Row> {
    const expected = new Map<string, Row>(this.holdings);
    for (const [partition, next] of this.offsets)
      assert.ok(offsets.get(partition)! >= next, `${partition} fell from ${next} to ${offsets.get(partition)}`);
    for (const [partition, next] of offsets) {
      for (let offset = this.offsets.get(partition) ?? 0; offset < next; offset++) {
        const record = this.records.get(`${partition}@${offset}`);
        if (!record) continue;
        expected.set(record.id, record);
        this.arrivedAt.set(record.id, this.now);
      }
    }
    return expected;
  }

  private afterEdit(order: Order<Edit>, table: string, found: Holdings): Map<string, Row> {
    const expected = new Map<string, Row>(this.holdings);
    for (const row of this.holdings.values()) {
      if (row.table !== table || !order.matches(row.id)) continue;
      if (!this.mustReach(order, row.id) && found.get(row.id)?.n === row.n) continue;
      if (order.kind === 'delete') expected.delete(row.id);
      else expected.set(row.id, { ...row, n: row.n! + UPDATE_STEP });
    }
    return expected;
  }

  /** Rows that arrive while an edit runs may be left as they are. */
  private mustReach(order: Order<Edit>, id: string): boolean {
    return order.matches(id) && Math.max(this.arrivedAt.get(id)!, this.rolledBackAt) <= order.givenAt;
  }

  private afterRollback({ targetId, rewinds }: Order<Rollback>, found: Holdings, offsets: Offsets): Map<string, Row> {
    const target = this.history.get(targetId)!;
    const rewound = new Map(this.offsets.keys().map((partition) => [partition, target.offsets.get(partition) ?? 0]));
    assert.deepEqual(offsets, rewinds ? rewound : this.offsets, 'a rollback left the wrong position');
    const isRead = (id: string) => Number(id.split('@')[1]) < offsets.get(id.split('@')[0])!;
    const expected = new Map<string, Row>([
      ...target.holdings.entries().filter(([, { role }]) => role !== 'rejects'),
      ...this.holdings.entries().filter(([id, { role }]) => role === 'rejects' && isRead(id)),
    ]);
    // Each route is edited in a commit of its own. If the edit was under way at the target, that may stay or go.
    const inDoubt = this.routeEdits.filter(({ order, at }) => order.givenAt < target.at && at > target.at);
    for (const { id, role } of target.holdings.values()) {
      const edits = inDoubt.filter(({ order }) => role === 'route' && order.matches(id));
      if (found.has(id) && edits.some(({ order }) => order.kind === 'update')) expected.set(id, found.get(id)!);
      if (!found.has(id) && edits.some(({ order }) => order.kind === 'delete')) expected.delete(id);
    }
    this.rolledBackAt = this.now;
    // What has been undone may be done again, by a command that never heard that it had landed.
    for (const order of this.orders) order.appliedTo.clear();
    return expected;
  }
}

export function byId<Found extends Row>(rows: readonly Found[], place: string): Map<string, Found> {
  const found = new Map<string, Found>();
  for (const row of rows) {
    if (found.has(row.id)) assert.fail(`${row.id} is doubled ${place}`);
    found.set(row.id, row);
  }
  return found;
}

export function checkRows(found: ReadonlyMap<string, Row>, expected: ReadonlyMap<string, Row>, place: string): void {
  for (const [id, { n }] of expected) {
    if (!found.has(id)) assert.fail(`${id} is lost ${place}`);
    if (found.get(id)!.n !== n) assert.fail(`${id} has n = ${found.get(id)!.n}, not ${n}, ${place}`);
  }
  for (const id of found.keys()) if (!expected.has(id)) assert.fail(`${id} should not be there ${place}`);
}
