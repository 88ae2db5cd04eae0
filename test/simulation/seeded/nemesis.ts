import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../core/units.ts';
import type { RequestKind } from '../machine.ts';
import type { Crew, Process } from './crew.ts';
import type { WatchedLake } from './lake.ts';

/** Most requests are reads, and a fault there proves little. So each kind is as likely as the next, but for commits. */
const AIMS: (RequestKind | 'any')[] = ['any', 'any', 'list', 'write', 'commit', 'commit', 'commit', 'delete'];
const BLACKOUT_SECONDS = 45;
/** Longer than a lease. */
const REST_MS = 6 * MINUTE_MS;

/** Injects the plan's faults, until it is told to heal. */
export class Nemesis {
  private readonly lake: WatchedLake;
  private readonly crew: Crew;
  /** Those that have stopped for a long freeze, which `sleepLong` is yet to see through. */
  private readonly sleepers: Process[] = [];

  constructor(lake: WatchedLake, crew: Crew) {
    this.lake = lake;
    this.crew = crew;
    Object.assign(lake.faults, lake.plan.network, { lateMs: 8 * SECOND_MS });
    Object.assign(lake.broker.faults, lake.plan.broker);
  }

  /** `fresh` are the commands that have just started. They are soon over, so they would seldom be hit by chance. */
  strike(fresh: readonly Process[]): void {
    const { lake, crew } = this;
    const { dice, plan, broker, counts } = lake;
    const strikes = (fault: keyof typeof plan.strikes) => dice.random() < plan.strikes[fault];
    for (const victim of [dice.pick(crew.alive), ...fresh]) {
      if (strikes('crash')) this.trap(victim, () => this.crash(victim));
      else if (strikes('freeze')) this.trap(victim, () => this.freeze(victim));
      else if (strikes('blackout')) this.trap(victim, () => this.blackOut(victim), 'commit');
      else if (strikes('longFreeze')) this.trap(victim, () => (victim.machine.freeze(), this.sleepers.push(victim)));
    }
    const replica = dice.pick(crew.alive.filter(({ isReplica }) => isReplica));
    if (strikes('restart') && !replica.stopping.signal.aborted) {
      replica.stopping.abort();
      counts.add('restarts');
    }
    if (strikes('clockJump') && plan.mostSkewMs > 0) {
      replica.machine.skewMs = crew.drawSkewMs();
      lake.trace(replica.name, `its clock jumps to ${replica.machine.skewMs} ms ahead`);
      counts.add('clock jumps');
    }
    if (strikes('rebalance') && plan.hasGroup) broker.rebalance();
  }

  /**
   * While a process is frozen, days pass, and upkeep expires history and sweeps. Time leaps, and the running processes
   * only see their timers fall due, since idle hours would cost much and show nothing.
   */
  async sleepLong(): Promise<void> {
    const { lake, crew } = this;
    const { dice, clock } = lake;
    // Often, others first carry on for a few steps.
    if (this.sleepers.length === 0 || dice.random() < 0.4) return;
    const sleepers = this.sleepers.splice(0);
    lake.counts.add('freezes of hours or days', sleepers.length);
    await clock.pass(dice.below(10 * SECOND_MS));
    const command = dice.pick(['compact', 'upkeep'] as const);
    // The first round expires snapshots and deletes orphans. The second deletes what only those snapshots needed.
    for (const ms of [dice.pick([MINUTE_MS, 2 * HOUR_MS, 26 * HOUR_MS, 6 * DAY_MS]), 2 * HOUR_MS]) {
      this.leap(ms);
      const upkeep = await crew.run(command);
      for (let waits = 0; upkeep && !upkeep.hasEnded && waits < 20; waits++) await clock.pass(SECOND_MS / 2);
    }
    for (const sleeper of sleepers) this.thaw(sleeper);
  }

  heal(): void {
    const { lake, crew } = this;
    Object.assign(lake.faults, { failBefore: 0, loseReply: 0, landLate: 0, replyLate: 0 });
    Object.assign(lake.broker.faults, { unavailable: 0, falseOutOfRange: 0 });
    crew.mostSkewMs = 0;
    for (const { machine } of crew.alive) {
      Object.assign(machine, { onRequest: undefined, skewMs: 0 });
      machine.thaw();
    }
    // Until then, leases and the cutoffs of clocks that were ahead still hold.
    this.leap(REST_MS + lake.plan.mostSkewMs);
  }

  private leap(ms: number): void {
    this.lake.clock.nowMs += ms;
    this.lake.trace('time', `leaps ${ms / MINUTE_MS} minutes`);
  }

  /** Springs just before or just after one of the victim's next requests. */
  private trap({ name, machine, isReplica }: Process, spring: () => void, only?: RequestKind): void {
    const { dice, plan } = this.lake;
    const aim = only ?? (plan.sink === 'folder' && dice.random() < 0.4 ? 'copy' : dice.pick(AIMS));
    let left = only
      ? dice.pick([0, 0, 2])
      : dice.below(aim === 'any' ? (isReplica ? 30 : 60) : aim === 'write' || aim === 'list' ? 12 : 4);
    machine.onRequest = (kind) => {
      if ((aim !== 'any' && kind !== aim) || left-- > 0) return;
      machine.onRequest = undefined;
      spring();
      this.lake.trace(name, `is STRUCK at a ${kind}, and is ${machine.state}`);
    };
  }

  private crash(victim: Process): void {
    victim.machine.kill();
    victim.hasEnded = true;
    this.lake.counts.add('crashes');
  }

  private freeze(victim: Process): void {
    const { clock, dice, counts } = this.lake;
    victim.machine.freeze();
    clock.after(dice.below(20 * SECOND_MS), () => this.thaw(victim));
    counts.add('freezes of seconds');
  }

  private thaw({ name, machine }: Process): void {
    machine.thaw();
    this.lake.trace(name, 'THAWS');
  }

  /**
   * Cuts the victim off at a commit, for longer than it retries, so that the outcome stays unknown. A catalog server
   * takes that commit first, and the store beside it stays within reach.
   */
  private async blackOut(victim: Process): Promise<void> {
    const { lake } = this;
    const { machine } = victim;
    const { faults } = machine;
    const serveHttp = lake.catalogFor(victim);
    const fault = lake.dice.pick(['failBefore', 'loseReply', 'landLate'] as const);
    let hasTakenOne = false;
    if (lake.plan.sink !== 'rest') faults[fault] = 1;
    machine.serveHttp = (request) => {
      if (!hasTakenOne) serveHttp(request);
      hasTakenOne = true;
      throw lake.outage();
    };
    lake.counts.add('blackouts');
    // Second by second, so that no leap of time cuts it short.
    for (let second = 0; second < BLACKOUT_SECONDS; second++) await lake.clock.sleep(SECOND_MS);
    delete faults[fault];
    machine.serveHttp = serveHttp;
  }
}
