import { kindOf, messageOf } from '../../core/errors.ts';
import { installReaders } from '../../scripts/services/install.ts';
import { useAwsEnvironment } from '../../scripts/services/lake.ts';
import { startServices } from '../../scripts/services/start.ts';

/** Runs once for a test run. Test workers, and the processes that they start, inherit its environment. */
export default async function setup() {
  try {
    await installReaders();
    const { env, stop, ...addresses } = await startServices();
    useAwsEnvironment(env);
    process.env.TEST_SERVICES = JSON.stringify({ ...addresses, env });
    return stop;
  } catch (error) {
    if (kindOf(error) !== 'config') throw error;
    // A missing prerequisite needs one line, not a stack trace.
    console.error(messageOf(error));
    process.exit(1);
  }
}
