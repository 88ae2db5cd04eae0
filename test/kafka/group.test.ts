import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Consumer } from '@platformatic/kafka';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { sharePartitions } from '../../connectors/kafka/group/assignment.ts';
import { RecordingMember } from '../../testing/source-probe.ts';
import { eventually } from '../support/kafka.ts';
import { kafka, probeOf } from './harness.ts';
import { API, startProxy } from './proxy.ts';

/** The group is named after the topic. */
async function replica(topic: string, options: object = {}, member = new RecordingMember()) {
  const probe = probeOf({ topics: topic, group_id: topic, session_timeout: '2s', ...options });
  const enumerator = await probe.openEnumerator();
  await enumerator.join!(member);
  return { probe, enumerator, member };
}

function owning(count: number, ...replicas: { member: RecordingMember }[]) {
  return eventually(() => expect(replicas.map(({ member }) => member.owned.length)).toEqual(replicas.map(() => count)));
}

/** Its releases last until `finish` is called. */
class SlowMember extends RecordingMember {
  readonly #releasing = Promise.withResolvers<void>();
  readonly #finished = Promise.withResolvers<void>();
  readonly isReleasing = this.#releasing.promise;
  readonly finish = this.#finished.resolve;

  override async release() {
    await super.release();
    this.#releasing.resolve();
    await this.#finished.promise;
  }
}

test('a replica keeps its place while it commits for longer than a session, and the group settles once', async () => {
  const topic = await kafka.createTopic({ partitions: 4 });
  const slow = new SlowMember();
  const first = await replica(topic, {}, slow);
  await owning(4, first);
  const second = await replica(topic);
  await slow.isReleasing;
  await first.probe.context.runtime.sleep(4000);
  expect(second.member.shares).toEqual([]);
  await first.enumerator.committed!(new Map([[`${topic}/3`, 9]]));
  slow.finish();

  await owning(2, first, second);
  await first.probe.context.runtime.sleep(1000);
  expect([first.member.shares.length, second.member.shares.length]).toEqual([2, 1]);
  expect(await kafka.groupOffsets(topic)).toEqual({ [`${topic}/3`]: 9 });
});

test('a commit that never ends does not hold up the group', async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const first = await replica(topic, { rebalance_timeout: '2s' }, new SlowMember());
  await owning(2, first);
  await owning(1, first, await replica(topic, { rebalance_timeout: '2s' }));
});

test('added partitions are shared out once they are discovered', async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const replicas = [await replica(topic), await replica(topic)];
  await owning(1, ...replicas);
  await kafka.addPartitions(topic, 4);
  for (const { enumerator } of replicas) expect(await enumerator.discover()).toHaveLength(4);
  await owning(2, ...replicas);
});

test('the others take over from a replica that goes silent', async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const proxy = await startProxy(kafka.brokers[0]);
  const [silent, survivor] = [await replica(topic, { brokers: proxy.address }), await replica(topic)];
  await owning(1, silent, survivor);
  proxy.stop();
  await owning(2, survivor);
  expect(silent.member.failure).toBeUndefined();
});

test('a replica that the group gave up on joins again', async () => {
  const topic = await kafka.createTopic();
  const only = await replica(topic);
  await owning(1, only);
  await kafka.admin.removeMembersFromConsumerGroup({ groupId: topic });
  await eventually(() => expect(only.member.shares).toHaveLength(2));
  await owning(1, only);
});

test('a broken connection to the coordinator causes no rebalance', async () => {
  const topic = await kafka.createTopic();
  let heartbeats = 0;
  const proxy = await startProxy(kafka.brokers[0], (apiKey) =>
    apiKey === API.heartbeat && ++heartbeats === 1 ? 'cut' : undefined,
  );
  const { member } = await replica(topic, { brokers: proxy.address, session_timeout: '4s' });
  await eventually(() => expect(heartbeats).toBe(3));
  expect(member.shares).toEqual([[`${topic}/0`]]);
});

test('the successor of a killed process does not wait for its session', async () => {
  const topic = await kafka.createTopic({ partitions: 2 });
  const patient = { session_timeout: '20m', rebalance_timeout: '20m' };
  const options = { brokers: kafka.brokers, topics: topic, group_id: topic, ...patient };
  const child = spawn(process.execPath, [join(import.meta.dirname, 'replica.ts'), JSON.stringify({ options })]);
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');

  // While the process lives, it keeps its share.
  const peer = await replica(topic, patient);
  await owning(1, peer);
  await peer.enumerator.close();
  child.kill('SIGKILL');
  await once(child, 'exit');
  await owning(2, await replica(topic, patient));
});

test("closing copies the last offsets to the group and leaves it, as Kafka's tools show", async () => {
  const topic = await kafka.createTopic();
  const only = await replica(topic, { client_id: 'lake-writer', session_timeout: '20m' });
  await owning(1, only);
  const members = async () => [...(await kafka.admin.describeGroups({ groups: [topic] })).get(topic)!.members.values()];
  expect(await members()).toMatchObject([
    { clientId: 'lake-writer', assignments: new Map([[topic, { topic, partitions: [0] }]]) },
  ]);

  for (const offset of [3, 5]) void only.enumerator.committed!(new Map([[`${topic}/0`, offset]]));
  await only.enumerator.close();
  expect(await kafka.groupOffsets(topic)).toEqual({ [`${topic}/0`]: 5 });
  expect(await members()).toEqual([]);
});

test('refuses to share a group with other consumers', async () => {
  const topic = await kafka.createTopic();
  const other = new Consumer({ clientId: 'other', groupId: topic, bootstrapBrokers: kafka.brokers });
  onTestFinished(() => other.close());
  other.topics.trackAll(topic);
  await other.joinGroup({});
  const { member } = await replica(topic);
  await eventually(() =>
    expect(member.failure).toMatchObject({ kind: 'config', fix: expect.stringContaining('group_id') }),
  );
});

test('a session timeout that the brokers do not allow fails with the fix', async () => {
  const { member } = await replica(await kafka.createTopic(), { session_timeout: '1h' });
  await eventually(() =>
    expect(member.failure).toMatchObject({ kind: 'config', fix: expect.stringContaining('session_timeout') }),
  );
});

test('each known partition goes to one member that knows it, evenly when members agree', async () => {
  const subscription = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.integer({ min: 1, max: 9 }));
  await fc.assert(
    fc.property(fc.array(subscription, { minLength: 1, maxLength: 5 }), (views) => {
      const share = (all: typeof views) => [
        ...sharePartitions(new Map(all.map((view, id) => [String(id), new Map(Object.entries(view))]))).values(),
      ];
      const shares = share(views);
      shares.forEach((own, id) =>
        own.forEach(({ topic, partition }) => expect(partition).toBeLessThan(views[id][topic])),
      );
      const known = ['a', 'b', 'c'].reduce((sum, topic) => sum + Math.max(...views.map((view) => view[topic] ?? 0)), 0);
      expect(shares.flat()).toHaveLength(known);
      expect(new Set(shares.flat().map(({ topic, partition }) => topic + partition)).size).toBe(known);

      const sizes = share(views.map(() => views[0])).map((own) => own.length);
      expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    }),
    { seed: 1 },
  );
});
