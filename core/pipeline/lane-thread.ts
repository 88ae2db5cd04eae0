import { flushCompileCache } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';
import { nodeRuntime } from '../node-runtime.ts';
import { garbageLimiter } from './garbage.ts';
import { serveLane } from './lane.ts';
import type { LaneBudget } from './memory.ts';
import { fromPortable, type PortablePipeline } from './portable.ts';

export interface LaneThreadData {
  budget: LaneBudget;
  pipeline: PortablePipeline | undefined;
}

const { budget, pipeline } = workerData as LaneThreadData;
const limitGarbage = garbageLimiter(budget.threadBytes, budget.youngBytes);
const runtime = nodeRuntime();
const { breathe } = runtime;
runtime.breathe = () => {
  limitGarbage(budget.setAsideBytes);
  return breathe();
};
serveLane(parentPort!, runtime, budget, pipeline && (await fromPortable(pipeline, runtime)));
// The thread is terminated rather than left to exit, which is when Node would write the cache.
flushCompileCache();
