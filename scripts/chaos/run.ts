import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/units.ts';
import { startPython } from '../trial/program.ts';
import { groupReachesEnd } from '../trial/topic.ts';
import { note, type Site, type Verdict } from '../trial/trial.ts';
import { type FaultPlan, injectFaults } from './faults.ts';
import { Replica } from './replica.ts';
import { pipelineFor, type Stage, startStage, TABLES } from './stage.ts';

/** Records keep coming for a moment after the last fault, so that every partition gets a commit in calm. */
const CALM_MS = 2 * SECOND_MS;
const LEAST_COMMITS_A_MINUTE = 3;
const SPARK_PAUSE_SECONDS = 15;

export interface Checked extends Verdict {
  rowCount: number;
  rejectCount: number;
  sparkRowCount: number;
}

export interface Work {
  commits: number;
  merges: number;
}

export interface ChaosReport extends Checked {
  seed: number;
  faults: Record<string, number>;
  exits: Record<string, number>;
  /** What each pipeline got done from the first fault to the last. */
  work: Record<string, Work>;
  transactions: { committed: number; aborted: number };
  spark: { inserts: number; deletes: number; failures: number };
}

export async function runChaos(site: Site, plan: FaultPlan): Promise<ChaosReport> {
  const { folder } = site;
  const { seed } = plan;
  note('starting three brokers, MinIO and a catalog');
  const stage = await startStage(site);
  const { name: topic, partitions } = stage.topic;
  const work = Object.fromEntries(TABLES.map(({ name }) => [name, { commits: 0, merges: 0 }]));
  let isUnderFaults = false;
  startReplicas(stage, folder, (name, { type }) => {
    if (isUnderFaults && type === 'epochsCommitted') work[name].commits++;
    if (isUnderFaults && type === 'filesCompacted') work[name].merges++;
  });
  const replicas = [...stage.replicas.values()];

  note('starting the replicas and Spark');
  const [shared, unshared] = TABLES.map(({ table }) => table);
  const ledgerFile = join(folder, 'spark-ledger.json');
  const sparkInput = { table: shared, seed, ledgerFile, pauseSeconds: SPARK_PAUSE_SECONDS };
  const spark = startPython<ChaosReport['spark']>('chaos/spark.py', sparkInput, folder);
  await Promise.all([spark.ready, ...replicas.map((replica) => replica.joined())]);
  const producers = startPython<ChaosReport['transactions']>('chaos/produce.py', { topic, partitions, seed }, folder);
  await producers.ready;

  isUnderFaults = true;
  const faults = await injectFaults(stage, plan);
  isUnderFaults = false;
  note('all faults have healed; waiting for the replicas to catch up');
  await sleep(CALM_MS);
  const [transactions, statements] = await Promise.all([producers.finish(), spark.finish()]);
  const problems = await drain(stage);

  note('checking the tables');
  const tables = { [shared]: ledgerFile, [unshared]: null };
  const checked = await startPython<Checked>('chaos/check.py', { topic, tables }, folder).finish();
  const exits: ChaosReport['exits'] = {};
  for (const [name, replica] of stage.replicas) {
    for (const { allowedAs, description } of replica.exits) {
      if (allowedAs) exits[allowedAs] = (exits[allowedAs] ?? 0) + 1;
      else problems.push(`${name} should not have ended: ${description}`);
    }
  }
  const leastCommits = Math.floor((LEAST_COMMITS_A_MINUTE * plan.durationMs) / MINUTE_MS);
  const idle = Object.keys(work).filter((name) => work[name].commits < leastCommits);
  problems.push(...idle.map((name) => `${name} committed too seldom to prove anything`), ...checked.problems);
  return { ...checked, seed, faults, exits, work, transactions, spark: statements, problems };
}

function startReplicas(stage: Stage, folder: string, onEvent: (pipeline: string, event: PipelineEvent) => void): void {
  for (const spec of TABLES) {
    const file = join(folder, `${spec.name}.yaml`);
    writeFileSync(file, stringify(pipelineFor(stage, spec)));
    for (let number = 1; number <= spec.replicaCount; number++) {
      const name = `${spec.name}-${number}`;
      stage.replicas.set(name, new Replica(file, join(folder, `${name}.log`), (event) => onEvent(spec.name, event)));
    }
  }
}

/** The replicas that lived through the faults must catch up by themselves, and then stop cleanly. */
async function drain({ topic, replicas }: Stage): Promise<string[]> {
  const stuck = await Promise.all(
    TABLES.map(async ({ name }) => ((await groupReachesEnd(topic, name)) ? [] : [`${name} did not catch up`])),
  );
  const unclean = await Promise.all(
    [...replicas].map(async ([name, replica]) =>
      (await replica.retire()) === 0 ? [] : [`${name} did not stop cleanly`],
    ),
  );
  return [...stuck, ...unclean].flat();
}
