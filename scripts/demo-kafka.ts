// The demo on a real Kafka broker and real S3 storage, which it installs and starts on loopback ports.
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Admin, Producer } from '@platformatic/kafka';
import { Command } from 'commander';
import { DEFAULT_ROWS } from '../cli/demo.ts';
import { prepareDemoFolder } from '../cli/demo/folder.ts';
import { demoPipelineText } from '../cli/demo/pipelines.ts';
import { tour } from '../cli/demo/tour.ts';
import { action, type Session } from '../cli/session.ts';
import { startServices, type Services } from './services/start.ts';

const FOLDER = 'varve-demo';
const INTERRUPTED = 130;

await new Command().action(action(demoOnKafka, { logLevel: 'warn', logFormat: 'text' })).parseAsync();

async function demoOnKafka(session: Session): Promise<void> {
  // The servers end with this process only if it exits in the ordinary way.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(INTERRUPTED));
  await prepareDemoFolder(FOLDER, []);
  session.output.say(['Starting Kafka and MinIO. The first time, this also downloads them.', '']);
  const services = await startServices();
  try {
    Object.assign(process.env, services.env);
    await tourOn(session, services);
    session.output.say(['', 'To keep such servers running for your own pipelines: npm run services up']);
  } finally {
    await services.stop();
  }
}

async function tourOn(session: Session, { broker, bucket }: Services): Promise<void> {
  const topic = `metrics-${randomBytes(4).toString('hex')}`;
  const file = join(FOLDER, 'on-kafka.yaml');
  const source = `{ type: kafka, brokers: ["${broker}"], topics: [${topic}], group_id: ${topic} }`;
  await writeFile(file, demoPipelineText({ source, table: `s3://${bucket}/${topic}`, rows: DEFAULT_ROWS }));
  // A new topic takes a moment to get a leader.
  const client = { clientId: 'varve-demo', bootstrapBrokers: [broker], retries: 50, retryDelay: 200 };
  const [admin, producer] = [new Admin(client), new Producer(client)];
  try {
    await admin.createTopics({ topics: [topic], partitions: 1, replicas: 1 });
    await tour(session, {
      file,
      rows: DEFAULT_ROWS,
      async deliver(_name, chunks) {
        for (const records of chunks) {
          const messages = records.map((record) => ({ topic, value: Buffer.from(record) }));
          await producer.send({ messages, compression: 'zstd' });
        }
      },
    });
  } finally {
    await Promise.all([admin.close(), producer.close()]);
  }
}
