// Each fuzzer runs one case for each seed. `FUZZ_SEEDS=1-100000 npm run fuzz` runs more, and `FUZZ_SEEDS=7` replays one.
import { Worker } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { seededRandom } from '../support/random.ts';

export type Dice = ReturnType<typeof diceOf>;

const HANG_MS = 120_000;
const EDGE_BYTES = [0, 1, 2, 0x0f, 0x7f, 0x80, 0xfe, 0xff];
const HUGE_VARINT = [0xfe, 0xff, 0xff, 0xff, 0x07];

/** `run` notes how each input fared. All of `outcomes` must come about, or the fuzzer proves less than it seems to. */
export function fuzz(name: string, usualSeeds: number, outcomes: string[], run: (dice: Dice) => unknown) {
  test(name, { timeout: 0 }, async () => {
    const [first, last = first] = process.env.FUZZ_SEEDS?.split('-').map(Number) ?? [1, usualSeeds];
    const seen = new Set<string>();
    const watchdog = startWatchdog(name);
    try {
      for (let seed = first; seed <= last; seed++) {
        watchdog.note(seed);
        try {
          await run(diceOf(seed, seen, last));
        } catch (error: any) {
          error.message = `FUZZ_SEEDS=${seed}: ${error.message}`;
          throw error;
        }
      }
    } finally {
      await watchdog.stop();
    }
    if (last - first + 1 >= usualSeeds) expect([...seen]).toEqual(expect.arrayContaining(outcomes));
  });
}

function diceOf(seed: number, seen: Set<string>, lastSeed: number) {
  const { random, below, pick } = seededRandom(seed);
  const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
  return {
    seed,
    lastSeed,
    random,
    below,
    pick,
    times,
    oneIn: (count: number) => below(count) === 0,
    bytes: (length: number) => Buffer.from(times(length, () => below(256))),
    note: (outcome: string) => void seen.add(outcome),
  };
}

/** A loop that never ends also stops this thread's timers, so another thread must notice it. */
function startWatchdog(name: string) {
  const seed = new Int32Array(new SharedArrayBuffer(4));
  const code = `
    const { name, seed } = require('node:worker_threads').workerData;
    let before;
    setInterval(() => {
      if (before !== (before = Atomics.load(seed, 0))) return;
      require('node:fs').writeSync(2, 'FUZZ_SEEDS=' + before + ' hangs: ' + name + '\\n');
      process.kill(process.pid, 'SIGKILL');
    }, ${HANG_MS});`;
  const worker = new Worker(code, { eval: true, execArgv: [], workerData: { name, seed } });
  return { note: (value: number) => Atomics.store(seed, 0, value), stop: () => worker.terminate() };
}

/** A copy with one to three edits. `tokens` are what the format gives a meaning. */
export function damage(dice: Dice, bytes: Uint8Array, tokens: readonly string[] = []): Buffer {
  const { below, pick } = dice;
  let result = Buffer.from(bytes);
  for (let edits = pick([1, 1, 1, 2, 3]); edits > 0; edits--) {
    const at = below(result.length + 1);
    const token = () => (tokens.length > 0 ? Buffer.from(pick(tokens)) : [pick(EDGE_BYTES)]);
    const [removed, added] = pick<() => [number, ArrayLike<number>]>([
      () => [1, [result[at] ^ (1 << below(8))]],
      () => [1, [result[at] + pick([-2, -1, 1, 2])]],
      () => [1, [pick(EDGE_BYTES)]],
      () => [1, token()],
      () => [0, token()],
      () => [1 + below(3), []],
      () => [0, result.subarray(below(result.length)).subarray(0, below(20))],
      () => (dice.oneIn(2) ? [result.length, []] : [pick([1, HUGE_VARINT.length]), HUGE_VARINT]),
    ])();
    result = Buffer.concat([result.subarray(0, at), Uint8Array.from(added), result.subarray(at + removed)]);
  }
  return result;
}

/** Undefined where `read` throws. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
