import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, TestKafka } from '../support/kafka.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { pipelineFile, startVarve } from './process.ts';

const IDLE_MS = 6000;
/** A loop that spins takes several times this, however busy the machine is. */
const MOST_CPU_SHARE = 0.05;
const REPORT_CPU = encodeURIComponent(
  `process.on('SIGUSR2', () => console.error('cpu', process.cpuUsage().user + process.cpuUsage().system))`,
);

test('an idle service uses next to no CPU, and no timer warns', async () => {
  const kafka = new TestKafka();
  onTestFinished(() => kafka.close());
  const topic = await kafka.createTopic({ partitions: 4 });
  const file = pipelineFile({
    name: uniqueName('pipeline'),
    source: { type: 'kafka', brokers: [services.broker], topics: [topic] },
    schema: { id: 'long' },
    sink: { table: s3Location(), commit_every: '1s' },
  });
  const { child, ended } = startVarve(['run', file], { NODE_OPTIONS: `--import=data:text/javascript,${REPORT_CPU}` });
  async function cpuMs() {
    child.kill('SIGUSR2');
    for (;;) {
      const found = /cpu (\d+)/.exec(String(await once(child.stderr, 'data')));
      if (found) return Number(found[1]) / 1000;
    }
  }
  await eventually(async () => expect(String(await once(child.stderr, 'data'))).toContain('splitsAssigned'));
  // Its threads may still be loading their code at first.
  await eventually(async () => {
    const before = await cpuMs();
    await setTimeout(IDLE_MS);
    expect((await cpuMs()) - before).toBeLessThan(IDLE_MS * MOST_CPU_SHARE);
  });
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0, log: expect.not.stringMatching(/warn/i) });
});
