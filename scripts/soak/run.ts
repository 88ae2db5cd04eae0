import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { sumOf } from '../../core/sum.ts';
import { formatBytes, formatCount, KiB, MiB, MINUTE_MS, SECOND_MS } from '../../core/units.ts';
import { startPython, startVarve } from '../trial/program.ts';
import { groupReachesEnd } from '../trial/topic.ts';
import { note, type Site, type Verdict } from '../trial/trial.ts';
import { RECORDS } from './feed.ts';
import { judgeLevel, type Level } from './levels.ts';
import { COMMIT_EVERY_MS, type Flow, MEMORY_BYTES_A_THREAD, startStage } from './stage.ts';

const BACKLOG_RECORDS_A_THREAD = 6_000_000;
const MOST_LAG_MS = 2 * COMMIT_EVERY_MS;
const FEED_EVERY_MS = 50;
const SAMPLE_EVERY_MS = SECOND_MS;

export interface SoakOptions {
  minutes: number;
  threads: number;
  /** In records a second. Measured unless it is given. */
  fullSpeed?: number;
  speedOnly?: boolean;
}

export interface SoakReport extends Verdict {
  fullSpeed: number;
  steady?: { recordsPerSecond: number; rowCount: number; commitCount: number; mergeCount: number; levels: Level[] };
}

interface Samples {
  memoryMiB: number[];
  handles: number[];
  commitMs: number[];
  lagSeconds: number[];
}

export async function runSoak(site: Site, options: SoakOptions): Promise<SoakReport> {
  const { minutes, threads } = options;
  const openFlow = await startStage(site, threads);
  const fullSpeed = options.fullSpeed ?? (await measureFullSpeed(await openFlow('backlog'), threads));
  if (options.speedOnly) return { fullSpeed, problems: [] };

  const flow = await openFlow('steady');
  note(`feeding ${formatCount(Math.round(fullSpeed / 2), 'record')} a second`);
  const { samples, problems, ...counts } = await runSteadily(flow, fullSpeed / 2, minutes * MINUTE_MS);
  writeFileSync(join(site.folder, 'samples.json'), JSON.stringify(samples));
  const levels = [
    judgeLevel({ name: 'memory', unit: 'MiB', values: samples.memoryMiB, share: 0.05, slack: 0 }),
    judgeLevel({ name: 'handles', unit: 'descriptors', values: samples.handles, share: 0, slack: 2 }),
    judgeLevel({ name: 'commit time', unit: 'ms', values: samples.commitMs, share: 0.25, slack: 5 }),
    judgeLevel({ name: 'lag', unit: 's', values: samples.lagSeconds, share: 0, slack: COMMIT_EVERY_MS / SECOND_MS }),
  ];
  problems.push(...levels.filter((level) => !level.hasLevelledOff).map(({ name }) => `${name} did not level off`));
  // A lag that is level but long means that the rate was not carried.
  if (levels[3].medians[2] > MOST_LAG_MS / SECOND_MS) problems.push('the table did not keep up with the rate');
  const [peakBytes, budgetBytes] = [levels[0].peak * MiB, threads * MEMORY_BYTES_A_THREAD];
  if (peakBytes > budgetBytes) problems.push(`memory passed its budget of ${formatBytes(budgetBytes)}`);

  note('checking the table');
  problems.push(...(await checkTable(flow, site.folder)));
  return { fullSpeed, steady: { ...counts, rowCount: flow.feed.total, levels }, problems };
}

/** Records a second through a backlog, from the assignment to the last commit. */
async function measureFullSpeed({ feed, pipelineFile, logFile }: Flow, threads: number): Promise<number> {
  note('measuring full speed');
  await feed.sendUpTo(BACKLOG_RECORDS_A_THREAD * threads);
  const times: Record<string, number> = {};
  const varve = startVarve(pipelineFile, logFile, ({ type }) => (times[type] = performance.now()), ['--until-end']);
  if ((await varve.ended).code !== 0) throw new Error(`varve failed: see ${logFile}`);
  return Math.round((feed.total * SECOND_MS) / (times.epochsCommitted - times.splitsAssigned));
}

async function runSteadily(
  { topic, feed, pipelineFile, logFile }: Flow,
  rate: number,
  durationMs: number,
): Promise<Verdict & { samples: Samples; recordsPerSecond: number; commitCount: number; mergeCount: number }> {
  const samples: Samples = { memoryMiB: [], handles: [], commitMs: [], lagSeconds: [] };
  let [storedCount, mergeCount] = [0, 0];
  const { child, ended } = startVarve(pipelineFile, logFile, (event) => {
    if (event.type === 'filesCompacted') mergeCount++;
    if (event.type !== 'epochsCommitted') return;
    storedCount += event.rowCount;
    samples.commitMs.push(event.durationMs);
  });
  const startMs = Date.now();
  const dueCount = (): number => (Math.min(Date.now() - startMs, durationMs) * rate) / SECOND_MS;
  const sampling = setInterval(() => {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`varve ended: see ${logFile}`);
    samples.memoryMiB.push(residentBytes(child.pid!) / MiB);
    samples.handles.push(readdirSync(`/proc/${child.pid}/fd`).length);
    // Against what is due, so that a feed that cannot keep up shows too.
    samples.lagSeconds.push(Math.max(dueCount() - storedCount, 0) / rate);
  }, SAMPLE_EVERY_MS);
  for (; Date.now() < startMs + durationMs; await sleep(FEED_EVERY_MS)) await feed.sendUpTo(dueCount());
  clearInterval(sampling);
  const recordsPerSecond = Math.round((feed.total * SECOND_MS) / (Date.now() - startMs));

  const problems = (await groupReachesEnd(topic, topic.name)) ? [] : ['varve did not catch up'];
  child.kill('SIGTERM');
  if ((await ended).code !== 0) problems.push('varve did not stop cleanly');
  return { samples, problems, recordsPerSecond, commitCount: samples.commitMs.length, mergeCount };
}

function residentBytes(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) * KiB;
}

async function checkTable({ feed, table }: Flow, folder: string): Promise<string[]> {
  const usersOfOneRound = BigInt(sumOf(RECORDS, (record) => record.user_id as number));
  const expected = feed.counts.map((rows) => ({
    rows,
    offsets: String((BigInt(rows) * BigInt(rows - 1)) / 2n),
    users: String(BigInt(rows / RECORDS.length) * usersOfOneRound),
  }));
  const { partitions } = await startPython<{ partitions: unknown }>('soak/check.py', { table }, folder).finish();
  if (isDeepStrictEqual(partitions, expected)) return [];
  return [`the table is not exact: it sums up to ${JSON.stringify(partitions)}, not ${JSON.stringify(expected)}`];
}
