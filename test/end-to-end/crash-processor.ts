import { BroadcastChannel, isMainThread } from 'node:worker_threads';
import { defineMap, z } from '../../index.ts';

const FATAL_ID = 10_000;
const otherThreads = new BroadcastChannel('crash').unref();
if (!isMainThread) otherThreads.onmessage = () => process.exit(7);

const CRASHES = {
  exit: () => process.exit(7),
  idle: () => otherThreads.postMessage('crash'),
  throw: () =>
    queueMicrotask(() => {
      throw new Error('out of the blue');
    }),
};

/** Ends a worker thread at one record, in the way that the variable CRASH names. */
export const crashProcessor = defineMap({
  type: 'crash',
  description: 'Crashes a worker thread.',
  options: z.strictObject({}),
  columns: {},
  map({ id }) {
    if (Number(id) === FATAL_ID) CRASHES[process.env.CRASH]?.();
    return {};
  },
});
