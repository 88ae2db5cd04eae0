import { randomBytes } from 'node:crypto';
import type { Services } from '../../scripts/services/start.ts';

export { classPath } from '../../scripts/services/install.ts';

/** The run's Kafka, MinIO and REST catalog. `env` is already in `process.env`. */
export const services: Omit<Services, 'stop'> = JSON.parse(process.env.TEST_SERVICES!);

/** The services may outlive a run, so every topic, group, table and prefix needs a name of its own. */
export function uniqueName(prefix = 'test') {
  return `${prefix}_${randomBytes(6).toString('hex')}`;
}

/** An empty place in the bucket, such as s3://lake/test_0a1b2c3d4e5f. */
export function s3Location(prefix?: string) {
  return `s3://${services.bucket}/${uniqueName(prefix)}`;
}
