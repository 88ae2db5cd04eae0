// npm run services up | down: keeps Kafka, MinIO and a REST catalog running between test runs.
import { messageOf } from '../core/errors.ts';
import { installReaders } from './services/install.ts';
import { startServices, stopKeptServices } from './services/start.ts';

async function up(): Promise<void> {
  const { broker, s3Endpoint, bucket, restUri } = await startServices({ keep: true });
  console.log(`Kafka         ${broker}\nMinIO         ${s3Endpoint}, bucket ${bucket}\nREST catalog  ${restUri}`);
  await installReaders();
}

const command = new Map([
  ['up', up],
  ['down', stopKeptServices],
]).get(process.argv[2]);

if (command) {
  await command().catch((error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  });
} else {
  console.error('usage: npm run services up | down');
  process.exitCode = 2;
}
