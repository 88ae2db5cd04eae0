import PQueue from 'p-queue';
import { suggest } from '../../core/config/suggest.ts';
import { VarveError } from '../../core/errors.ts';
import type { Context } from '../../core/pipeline/component.ts';
import type { Enumerator, Member } from '../../core/pipeline/source.ts';
import { retry } from '../../core/retry.ts';
import { formatCount } from '../../core/units.ts';
import { perhapsCompacted } from './client/cleanup-policy.ts';
import { Cluster } from './client/cluster.ts';
import type { Dialer } from './client/link.ts';
import { EARLIEST, LATEST, listOffsets } from './client/offsets.ts';
import { describeTopics, type Topic } from './client/topics.ts';
import { within } from './deadline.ts';
import type { Subscription } from './group/assignment.ts';
import { commitGroupOffsets, countMembers, fetchGroupOffsets, OUTSIDER } from './group/coordinator.ts';
import { Membership } from './group/membership.ts';
import { type TopicOptions, wholeNamePattern } from './options.ts';
import { type KafkaSplit, labelOf, partitionOf, splitIdOf, type TopicPartition } from './partition.ts';

/** About two seconds: enough for a leader to move, and short enough for a command to fail promptly. */
const ATTEMPTS = 6;
/** A broker can be a moment behind the cluster, so one answer does not prove that a topic is missing. */
const LOOKS_FOR_A_TOPIC = 3;
const LOOK_AGAIN_MS = 200;
const LAST_COMMIT_MS = 2000;

export class KafkaEnumerator implements Enumerator<TopicPartition> {
  readonly replacedCause: string = 'the topic was deleted and created again, or this is another cluster';
  readonly #dialer: Dialer;
  readonly #options: TopicOptions;
  readonly #context: Context;
  readonly #cluster: Cluster;
  readonly #groupId: string;
  readonly #closing = new AbortController();
  /** In order, so that a retry never puts an older offset over a newer one. */
  readonly #commits = new PQueue({ concurrency: 1 });
  #subscription: Subscription | undefined;
  #membership: Membership | undefined;

  constructor(dialer: Dialer, options: TopicOptions, context: Context) {
    this.#dialer = dialer;
    this.#options = options;
    this.#context = context;
    this.#cluster = new Cluster(dialer);
    this.#groupId = options.group_id ?? context.pipelineName;
  }

  discover({ allowUnreachable = false } = {}): Promise<KafkaSplit[]> {
    return this.#retry(async () => {
      const { topics: names, topic_pattern: pattern } = this.#options;
      const topics = names ? await this.#namedTopics(names) : await this.#matchingTopics(pattern!);
      const outages = allowUnreachable ? new Map<string, string>() : undefined;
      // In this order, a start that moves meanwhile cannot pass the end.
      const starts = await listOffsets(this.#cluster, topics, EARLIEST, { outages });
      const ends = await listOffsets(this.#cluster, topics, LATEST, { outages });
      const written = await listOffsets(this.#cluster, topics, LATEST, { outages, uncommitted: true });
      const splits = topics.flatMap((topic) => splitsOf(topic, { starts, ends, written, outages }));
      this.#subscription = new Map(topics.map(({ name, leaders }) => [name, leaders.length]));
      this.#membership?.subscribe(this.#subscription);
      return splits;
    });
  }

  async firstOffsets(splits: readonly KafkaSplit[]): Promise<number[]> {
    const start = this.#options.start_from;
    if (start === 'earliest' || splits.length === 0) return splits.map(({ earliest }) => earliest);
    if (start === 'latest') return splits.map(({ end }) => end);
    if ('group' in start) return this.#offsetsOfGroup(start.group, splits);
    const names = new Set(splits.map(({ details }) => details.topic));
    const offsets = await this.#retry(async () =>
      listOffsets(this.#cluster, await this.#namedTopics([...names]), start.timeMs),
    );
    return splits.map(({ id, end }) => offsets.get(id) ?? end);
  }

  async thinned(splits: readonly KafkaSplit[]): Promise<boolean[]> {
    const topics = new Set(splits.map(({ details }) => details.topic));
    const compacted = await this.#retry(() => perhapsCompacted(this.#cluster, [...topics]));
    return splits.map(({ details }) => compacted.has(details.topic));
  }

  async offsetsOfStoppedGroup(groupId: string, splits: readonly KafkaSplit[]): Promise<Map<string, number>> {
    const members = await this.#retry(() => countMembers(this.#cluster, groupId));
    if (members > 0) {
      throw new VarveError('position', `group ${groupId} is still active, with ${formatCount(members, 'member')}`, {
        fix: 'stop or delete the connector, and wait until its tasks have left the group. Pausing it is not enough',
      });
    }
    const partitions = splits.map(({ details }) => details);
    return this.#retry(() => fetchGroupOffsets(this.#cluster, groupId, partitions));
  }

  async join(member: Member): Promise<void> {
    if (!this.#subscription) await this.discover({ allowUnreachable: true });
    if (this.#closing.signal.aborted) return;
    const settings = {
      groupId: this.#groupId,
      staticId: this.#options.group_instance_id,
      sessionTimeoutMs: this.#options.session_timeout,
      rebalanceTimeoutMs: this.#options.rebalance_timeout,
    };
    this.#membership = new Membership(this.#dialer, settings, this.#subscription!, member, this.#context);
  }

  async committed(offsets: ReadonlyMap<string, number>): Promise<void> {
    // The table may also hold positions in topics that the pipeline no longer reads.
    const current = new Map([...offsets].filter(([id]) => this.#subscription?.has(partitionOf(id).topic) ?? true));
    if (current.size === 0) return;
    const commit = (): Promise<void> =>
      commitGroupOffsets(this.#cluster, this.#groupId, this.#membership?.standing ?? OUTSIDER, current);
    await this.#commits.add(() => this.#retry(commit));
  }

  async close(): Promise<void> {
    await within(this.#context.runtime, LAST_COMMIT_MS, this.#commits.onIdle());
    this.#closing.abort(new VarveError('unavailable', 'the Kafka source is closed'));
    this.#cluster.close();
    await this.#membership?.leave();
  }

  async #namedTopics(names: readonly string[]): Promise<Topic[]> {
    for (let look = 1; ; look++) {
      const found = await describeTopics(this.#cluster, [...new Set(names)]);
      const missing = names.find((name) => !found.has(name));
      if (missing === undefined) return inNameOrder(found.values());
      if (look === LOOKS_FOR_A_TOPIC) throw await this.#missingTopic(missing);
      await this.#context.runtime.sleep(LOOK_AGAIN_MS, this.#closing.signal);
    }
  }

  async #missingTopic(name: string): Promise<VarveError> {
    if (this.#subscription?.has(name)) {
      return new VarveError('position', `topic ${name} was deleted`, { fix: "remove it from the source's topics" });
    }
    const near = suggest(name, (await describeTopics(this.#cluster)).keys());
    return new VarveError('config', `topic ${name} does not exist`, {
      fix: near ? `did you mean ${near}? If not, create the topic` : 'create it, or correct its name in topics',
    });
  }

  async #matchingTopics(pattern: string): Promise<Topic[]> {
    const all = await describeTopics(this.#cluster);
    const wanted = wholeNamePattern(pattern);
    const matching = inNameOrder(all.values().filter(({ name, isInternal }) => !isInternal && wanted.test(name)));
    if (matching.length === 0 && this.#subscription?.size !== 0) {
      const message = `topic_pattern matches the whole name of none of ${formatCount(all.size, 'topic')} so far`;
      this.#context.emit({ type: 'noted', level: 'warn', message });
    }
    return matching;
  }

  async #offsetsOfGroup(groupId: string, splits: readonly KafkaSplit[]): Promise<number[]> {
    const partitions = splits.map(({ details }) => details);
    const offsets = await this.#retry(() => fetchGroupOffsets(this.#cluster, groupId, partitions));
    if (offsets.size === 0) {
      throw new VarveError('config', `group ${groupId} has no offsets in these topics`, {
        fix: "correct the group's name in start_from, or start from earliest, latest or a time",
      });
    }
    return splits.map(({ id, earliest }) => offsets.get(id) ?? earliest);
  }

  #retry<Result>(action: () => Promise<Result>): Promise<Result> {
    return retry(this.#context.runtime, { attempts: ATTEMPTS, signal: this.#closing.signal }, action);
  }
}

/** By split id. */
interface Bounds {
  starts: ReadonlyMap<string, number>;
  ends: ReadonlyMap<string, number>;
  written: ReadonlyMap<string, number>;
  outages: ReadonlyMap<string, string> | undefined;
}

function splitsOf(topic: Topic, bounds: Bounds): KafkaSplit[] {
  return topic.leaders.map((_, partition) => {
    const details = { topic: topic.name, partition };
    const id = splitIdOf(details);
    const label = labelOf(details);
    const split = { id, label, identity: topic.id, details };
    const unreachable = bounds.outages?.get(id);
    if (unreachable) return { ...split, earliest: 0, end: Infinity, unreachable };
    const [earliest, end, written] = [bounds.starts.get(id), bounds.ends.get(id), bounds.written.get(id)];
    if (earliest === undefined || end === undefined || written === undefined)
      throw new VarveError('unavailable', `${label} gave no offsets`);
    return { ...split, earliest, end, ...(written > end && { written }) };
  });
}

function inNameOrder(topics: Iterable<Topic>): Topic[] {
  return [...topics].sort((a, b) => (a.name < b.name ? -1 : 1));
}
