import { kindOf, messageOf, VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { Member } from '../../../core/pipeline/source.ts';
import { backoffMs } from '../../../core/retry.ts';
import type { Broker } from '../client/broker.ts';
import { Cluster } from '../client/cluster.ts';
import type { Dialer } from '../client/link.ts';
import { BrokerError, checkCode, errorId } from '../client/errors.ts';
import { within } from '../deadline.ts';
import {
  assignMembers,
  decodeSplitIds,
  encodeSubscription,
  PROTOCOL_NAME,
  PROTOCOL_TYPE,
  type Subscription,
} from './assignment.ts';
import { findCoordinator, OUTSIDER, type Standing } from './coordinator.ts';
import { instanceIdFor, removePredecessors } from './predecessors.ts';

export interface GroupSettings {
  groupId: string;
  /** A static member keeps its place when it stops, for a successor with the same id. */
  staticId?: string;
  sessionTimeoutMs: number;
  rebalanceTimeoutMs: number;
}

/** Members learn of a rebalance only from a heartbeat, so they are frequent. */
const HEARTBEAT_MS = 1000;
const HEARTBEATS_PER_SESSION = 4;
/** Of the rebalance timeout. The rest is left for hearing of the rebalance and for joining. */
const RELEASE_SHARE = 0.75;
const JOIN_MARGIN_MS = 10_000;
const LEAVE_DEADLINE_MS = 3000;
/** A new cluster takes a moment to set up its first coordinator, which is not worth a warning. */
const QUIET_FAILURES = 5;

const FORGOTTEN = new Set(['UNKNOWN_MEMBER_ID', 'FENCED_INSTANCE_ID']);
const MUST_JOIN = new Set([...FORGOTTEN, 'REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'MEMBER_ID_REQUIRED']);

/**
 * One member of a classic consumer group: join, hold the share until the group changes, release it, join again.
 * Heartbeats go on during a release, so a slow commit does not cost the member its place.
 */
export class Membership {
  standing: Standing;
  readonly #settings: GroupSettings;
  readonly #context: Context;
  readonly #member: Member;
  /** Connections of its own, because the coordinator answers nothing else on one while a join waits. */
  readonly #cluster: Cluster;
  readonly #leaving = new AbortController();
  readonly #running: Promise<void>;
  #coordinator: Broker | undefined;
  #subscription: Buffer;

  constructor(dialer: Dialer, settings: GroupSettings, subscription: Subscription, member: Member, context: Context) {
    this.#settings = settings;
    this.#context = context;
    this.#member = member;
    this.#cluster = new Cluster(
      dialer,
      Math.max(settings.rebalanceTimeoutMs, settings.sessionTimeoutMs) + JOIN_MARGIN_MS,
    );
    this.#subscription = encodeSubscription(subscription);
    this.standing = { ...OUTSIDER, instanceId: settings.staticId ?? instanceIdFor(context.runtime.uuid()) };
    this.#running = this.#run().catch((error: unknown) => {
      if (!this.#leaving.signal.aborted) member.fail(error);
    });
  }

  /** A change starts a rebalance. */
  subscribe(subscription: Subscription): void {
    this.#subscription = encodeSubscription(subscription);
  }

  async leave(): Promise<void> {
    if (this.#leaving.signal.aborted) return;
    this.#leaving.abort();
    if (this.#settings.staticId) return this.#cluster.close();
    this.#cluster.hangUp();
    // If the coordinator does not hear this, the session runs out instead.
    await within(
      this.#context.runtime,
      LEAVE_DEADLINE_MS,
      this.#sendLeave().catch(() => {}),
    );
    this.#cluster.close();
  }

  async #sendLeave(): Promise<void> {
    await this.#running;
    const { groupId } = this.#settings;
    const { memberId, instanceId } = this.standing;
    const coordinator = await findCoordinator(this.#cluster, groupId);
    await coordinator.ask('leaveGroup', groupId, [{ memberId, groupInstanceId: instanceId }]);
  }

  async #run(): Promise<void> {
    const self = { instanceId: this.standing.instanceId, subscription: this.#subscription };
    await this.#persist((coordinator) => removePredecessors(coordinator, this.#settings.groupId, self));
    for (;;) {
      const subscription = this.#subscription;
      const splitIds = await this.#persist((coordinator) => this.#join(coordinator, subscription));
      this.#member.assign(splitIds);
      do await this.#pause(this.#heartbeatMs());
      while (subscription.equals(this.#subscription) && (await this.#isCurrent()));
      await this.#release();
    }
  }

  async #join(coordinator: Broker, metadata: Buffer): Promise<string[]> {
    const { groupId, sessionTimeoutMs, rebalanceTimeoutMs } = this.#settings;
    const { instanceId } = this.standing;
    const protocols = [{ name: PROTOCOL_NAME, metadata }];
    const joined = await coordinator.ask(
      'joinGroup',
      groupId,
      sessionTimeoutMs,
      rebalanceTimeoutMs,
      this.standing.memberId,
      instanceId,
      PROTOCOL_TYPE,
      protocols,
    );
    const { memberId, generationId: generation, members } = joined;
    if (errorId(joined.errorCode) === 'MEMBER_ID_REQUIRED') this.standing = { ...this.standing, memberId };
    this.#check(joined.errorCode);
    this.standing = { generation, memberId, instanceId };

    // Only the leader is told of the members.
    const shares = assignMembers(members);
    const synced = await coordinator.ask(
      'syncGroup',
      groupId,
      generation,
      memberId,
      instanceId,
      PROTOCOL_TYPE,
      PROTOCOL_NAME,
      shares,
    );
    this.#check(synced.errorCode);
    this.#leaving.signal.throwIfAborted();
    return decodeSplitIds(synced.assignment);
  }

  /** Whether the share still stands. While the coordinator is out of reach, reading goes on: the table fences. */
  #isCurrent(): Promise<boolean> {
    return this.#persist(async (coordinator) => {
      const { generation, memberId, instanceId } = this.standing;
      const { errorCode } = await coordinator.ask(
        'heartbeat',
        this.#settings.groupId,
        generation,
        memberId,
        instanceId,
      );
      this.#refuseTwin(errorCode);
      if (MUST_JOIN.has(errorId(errorCode))) return false;
      this.#check(errorCode);
      return true;
    });
  }

  /** Past the deadline the member joins anyway, and what it commits late may be fenced. */
  async #release(): Promise<void> {
    const { runtime } = this.#context;
    const deadline = runtime.now() + this.#settings.rebalanceTimeoutMs * RELEASE_SHARE;
    const released = this.#member.release();
    while (runtime.now() < deadline) {
      if (await within(runtime, this.#heartbeatMs(), released, this.#leaving.signal)) return;
      await this.#isCurrent();
    }
  }

  /** Tries until the coordinator, wherever it has moved, gives a lasting answer. */
  async #persist<Result>(action: (coordinator: Broker) => Promise<Result>): Promise<Result> {
    const { groupId } = this.#settings;
    for (let failures = 1; ; failures++) {
      this.#leaving.signal.throwIfAborted();
      try {
        if (!this.#coordinator?.isOpen()) this.#coordinator = await findCoordinator(this.#cluster, groupId);
        return await action(this.#coordinator);
      } catch (error) {
        if (kindOf(error) !== 'unavailable' || this.#leaving.signal.aborted) throw error;
        this.#coordinator = undefined;
        const isRoutine = error instanceof BrokerError && (MUST_JOIN.has(error.id) || failures <= QUIET_FAILURES);
        if (!isRoutine)
          this.#context.emit({ type: 'attemptFailed', action: `reach group ${groupId}`, cause: messageOf(error) });
        await this.#pause(Math.min(backoffMs(this.#context.runtime, failures), this.#settings.sessionTimeoutMs / 2));
      }
    }
  }

  /** Two replicas with one static id would keep throwing each other out. */
  #refuseTwin(errorCode: number): void {
    const { groupId, staticId } = this.#settings;
    if (!staticId || errorId(errorCode) !== 'FENCED_INSTANCE_ID') return;
    throw new VarveError('config', `another replica has joined group ${groupId} as ${staticId}`, {
      fix: 'give each replica its own group_instance_id, such as ${HOSTNAME}',
    });
  }

  #check(errorCode: number): void {
    this.#refuseTwin(errorCode);
    if (FORGOTTEN.has(errorId(errorCode))) this.standing = { ...this.standing, memberId: '' };
    checkCode(errorCode, `group ${this.#settings.groupId}`);
  }

  #heartbeatMs(): number {
    return Math.min(HEARTBEAT_MS, this.#settings.sessionTimeoutMs / HEARTBEATS_PER_SESSION);
  }

  #pause(ms: number): Promise<void> {
    return this.#context.runtime.sleep(ms, this.#leaving.signal);
  }
}
