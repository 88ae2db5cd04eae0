import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { KiB, MINUTE_MS, SECOND_MS } from '../../../core/units.ts';
// Loaded now, and not by the first seed that names it, so that a bug can be planted in it.
import '../../../sinks/parquet/sink.ts';
import type { Counted } from './counts.ts';
import { Crew, type Command } from './crew.ts';
import { WatchedLake } from './lake.ts';
import { Nemesis } from './nemesis.ts';

export interface Outcome {
  /** What went wrong, if anything did. */
  violation: Error | undefined;
  counts: Record<Counted, number>;
  traceHash: string;
}

const LONGEST_STEP_MS = 4 * SECOND_MS;
const DRAIN_MS = 3 * MINUTE_MS;
const SINKS = { serverless: 'the serverless catalog', rest: 'a REST catalog', folder: 'a plain folder' } as const;

/** Runs replicas and commands through a seed's faults, checking every change as it lands, and then lets them drain. */
export async function simulate(seed: number, onTrace?: (line: string) => void): Promise<Outcome> {
  const lake = new WatchedLake(seed, onTrace);
  let violation: Error | undefined;
  // Nobody awaits some of the engine's work, and in production a failure there would end the process.
  const onStray = (error: Error) => (violation ??= error);
  process.on('unhandledRejection', onStray);
  await new Simulation(lake).run().catch(onStray);
  await setImmediate();
  process.off('unhandledRejection', onStray);
  countInjected(lake);
  return { violation, counts: lake.counts.totals, traceHash: lake.traceHash };
}

class Simulation {
  private readonly lake: WatchedLake;
  private readonly crew: Crew;
  private readonly nemesis: Nemesis;

  constructor(lake: WatchedLake) {
    this.lake = lake;
    this.crew = new Crew(lake);
    this.nemesis = new Nemesis(lake, this.crew);
  }

  async run(): Promise<void> {
    const { lake, crew, nemesis } = this;
    const { plan, dice, clock } = lake;
    lake.trace('plan', JSON.stringify(plan));
    lake.counts.add(`seeds on ${SINKS[plan.sink]}`);
    while (lake.broker.partitions.size < plan.partitions) this.addPartition();
    for (let step = 0; step < plan.steps; step++) {
      if (step === plan.view?.fromStep) this.deployView();
      await crew.fillReplicas();
      if (dice.random() < plan.strikes.newPartition) this.addPartition();
      if (dice.random() < 0.8) this.produce(dice.pick([...lake.broker.partitions.keys()]), 1 + dice.below(6));
      const fresh = [];
      for (const [command, chance] of Object.entries(plan.commands))
        if (dice.random() < chance) fresh.push(await crew.run(command as Command));
      nemesis.strike(fresh.filter((process) => process !== undefined));
      await clock.pass(dice.below(LONGEST_STEP_MS));
      await nemesis.sleepLong();
    }
    nemesis.heal();
    await this.drain();
  }

  /** One replica is restarted with the view. The others have never heard of it, and must feed it all the same. */
  private deployView(): void {
    this.crew.hasView = true;
    this.crew.alive.find(({ isReplica }) => isReplica)?.stopping.abort();
  }

  private addPartition(): void {
    const { broker, plan } = this.lake;
    const id = `events/${broker.partitions.size}`;
    broker.addPartition(id, plan.hasLongPosition ? 'long'.repeat(4 * KiB) : 'first');
    // A pipeline that has stored nothing stops at bad records, so it gets a good one first.
    this.produce(id, 1, { isClean: true });
  }

  private produce(partition: string, count: number, { isClean = false } = {}): void {
    const { broker, plan, dice, clock, checker, counts } = this.lake;
    const { slots } = broker.partitions.get(partition)!;
    for (let made = 0; made < count; made++) {
      const id = `${partition}@${slots.length}`;
      const isBad = !isClean && plan.hasRejects && dice.random() < 0.2;
      const row = { id, n: isBad ? undefined : dice.below(100), kind: dice.pick(['a', 'b', 'c', null, null]) };
      const field =
        plan.hasNewFields && dice.random() < 0.1 ? { [`new_${dice.below(3)}`]: dice.pick([1, 'text']) } : {};
      broker.append(partition, isBad ? '{"cut off' : JSON.stringify({ ...row, ts: clock.nowMs, ...field }));
      checker.ledger.records.set(id, row);
    }
    counts.add('records produced', count);
    // A tombstone, or a transaction's marker.
    if (dice.random() < 0.2) broker.append(partition, dice.pick([null, undefined]));
  }

  /** With no more faults, and no help from an operator, the replicas must store everything and finish what is owed. */
  private async drain(): Promise<void> {
    const { lake, crew } = this;
    const { checker, clock } = lake;
    await this.waitFor(async () => (await crew.fillReplicas(), this.whatIsLeft()));
    for (const { stopping } of crew.alive) stopping.abort();
    await this.waitFor(async () => crew.alive[0] && `${crew.alive[0].name} does not stop`);
    // Writes that were given up on may still land.
    await clock.pass(lake.faults.lateMs!);
    if (checker.tables.folder) await checker.folder.checkExact();
  }

  private whatIsLeft(): string | undefined {
    const { checker, broker } = this.lake;
    const command = this.crew.alive.find(({ isReplica }) => !isReplica);
    if (command) return `${command.name} does not end`;
    for (const [id, { slots }] of broker.partitions)
      if (checker.ledger.offsets.get(id) !== slots.length) return `${id} is not stored to its end`;
    const [debt] = checker.dueDebts();
    if (debt) return `${debt.address} is still owed work`;
    return checker.tables.folder && !checker.folder.isSettled ? 'the folder differs from its table' : undefined;
  }

  private async waitFor(whatIsLeft: () => Promise<string | undefined>): Promise<void> {
    const { clock } = this.lake;
    const deadlineMs = clock.nowMs + DRAIN_MS;
    for (let left = await whatIsLeft(); left; left = await whatIsLeft()) {
      assert.ok(clock.nowMs < deadlineMs, `it does not drain: ${left}`);
      await clock.pass(SECOND_MS / 2);
    }
  }
}

function countInjected({ counts, machines, broker }: WatchedLake): void {
  for (const { store, catalogLink } of machines) {
    for (const [service, { injected }] of [
      ['store', store],
      ['catalog', catalogLink],
    ] as const) {
      counts.add(`${service}: requests failed`, injected.failBefore);
      counts.add(`${service}: replies lost after a write`, injected.loseReply);
      counts.add(`${service}: writes landing late`, injected.landLate);
      counts.add(`${service}: replies late`, injected.replyLate);
    }
  }
  counts.add('rebalances', broker.injected.rebalances);
  counts.add('members evicted', broker.injected.evictions);
  counts.add('broker errors', broker.injected.unavailable);
  counts.add('false "out of range" replies', broker.injected.falseOutOfRange);
}
