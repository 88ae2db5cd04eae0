import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { builtInComponents } from '../../components.ts';
import { Caps } from '../../connectors/compaction/caps.ts';
import { readRowGroups } from '../../connectors/compaction/footers.ts';
import { typedKeysOf } from '../../connectors/compaction/plan/key-spans.ts';
import { bytesOf } from '../../connectors/compaction/plan/measures.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { compactTable } from '../../connectors/compaction/round.ts';
import { surveyTable } from '../../connectors/compaction/survey.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { contextOf } from '../../core/pipeline/ends.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import { seededRandom } from '../support/random.ts';

const START_MS = Date.UTC(2026, 0, 1);
const GAUGES = Array.from({ length: 30 }, (_, index) => `gauge_${index}`);
const LATE_SHARE = 0.02;
/** About what a row takes as stored. */
const ROW_BYTES = 40;
const ROW_GROUPS = 25;
/** Seven days of the full-size case's 3,000,000 seconds. Smaller cases keep the proportion. */
const QUERY_SHARE = (7 * 86_400) / 3_000_000;
const QUERY_COUNT = 100;
const LINES_PER_WRITE = 10_000;

/**
 * One row a second, with a host and 30 gauges, through the real pipeline: once all in order, and once with a scattered
 * 2% arriving last. Gives what a query over seven days touches in each, and after compaction.
 */
export async function runBackfillCase(folder: string, rowCount: number) {
  await writeInput(folder, rowCount);
  const runtime = nodeRuntime();
  const pipelineOf = (table: string, paths: string[]) => {
    const schema = {
      ts: 'timestamp(ms)',
      host: 'string',
      ...Object.fromEntries(GAUGES.map((name) => [name, 'double'])),
    };
    const sink = { table, sort_by: ['ts'], row_group_size: Math.round((rowCount * ROW_BYTES) / ROW_GROUPS) };
    const config = {
      name: 'metrics',
      source: { type: 'file', paths },
      schema,
      sink,
      compaction: { quiet_after: '0s' },
    };
    return loadPipeline(
      { ...config, limits: { threads: 1, memory: '2GiB' } },
      { components: builtInComponents, folder },
    );
  };
  async function ingest(table: string, paths: string[]) {
    const pipeline = await pipelineOf(table, paths);
    await runPipeline(pipeline, { runtime, inProcess: true });
    const sink: any = await pipeline.sink.definition.open(pipeline.sink.options, contextOf(pipeline, { runtime }));
    const [target] = await sink.tables();
    await sink.close();
    return { pipeline, target };
  }

  const inOrder = await measure((await ingest('in-order', ['all.jsonl'])).target.table, rowCount);
  await ingest('backfilled', ['on-time.jsonl']);
  const { pipeline, target } = await ingest('backfilled', ['on-time.jsonl', 'late.jsonl']);
  const before = await measure(target.table, rowCount);
  const { limits } = pipeline;
  const workers = openWorkers({ runtime, limits, inProcess: true });
  const request = { options: pipeline.compaction!.options as any, policy: tieredPolicy, caps: new Caps(runtime) };
  await compactTable(target, request, { runtime, emit() {}, limits, workers, signal: new AbortController().signal });
  await workers.close();
  return { inOrder, before, after: await measure(target.table, rowCount) };
}

async function writeInput(folder: string, rowCount: number) {
  const { random } = seededRandom(1);
  const files = await Promise.all(['all', 'on-time', 'late'].map((name) => open(join(folder, `${name}.jsonl`), 'w')));
  for (let start = 0; start < rowCount; start += LINES_PER_WRITE) {
    const texts = ['', '', ''];
    for (let row = start; row < Math.min(start + LINES_PER_WRITE, rowCount); row++) {
      const gauges = GAUGES.map((name) => `"${name}":${Math.floor(random() * 1000) / 10}`).join();
      const line = `{"ts":${START_MS + row * 1000},"host":"host-${Math.floor(random() * 50)}",${gauges}}\n`;
      texts[0] += line;
      texts[random() < LATE_SHARE ? 2 : 1] += line;
    }
    await Promise.all(files.map((file, index) => file.writeFile(texts[index])));
  }
  await Promise.all(files.map((file) => file.close()));
}

/** The worst and the mean of queries at evenly spaced starts, as any one of them depends on where the groups happen to be cut. */
async function measure(table: Parameters<typeof surveyTable>[0], rowCount: number) {
  const { state, files, tableFiles } = await surveyTable(table);
  const dataFiles = files.map(({ file }) => file);
  const groups = (await readRowGroups(tableFiles, dataFiles, typedKeysOf(state.layout()))).flat();
  const microsAt = (share: number) => (START_MS + share * rowCount * 1000) * 1000;
  const touched = Array.from({ length: QUERY_COUNT }, (_, query) => {
    const start = (query / (QUERY_COUNT - 1)) * (1 - QUERY_SHARE);
    const [from, to] = [microsAt(start), microsAt(start + QUERY_SHARE)];
    return groups.filter(({ bounds: [{ lower, upper }] }) => Number(upper) >= from && Number(lower) < to);
  });
  return {
    rowCount: groups.reduce((sum, group) => sum + group.rowCount, 0),
    fileCount: files.length,
    groupCount: groups.length,
    mostGroupsTouched: Math.max(...touched.map(({ length }) => length)),
    groupsTouched: touched.flat().length / QUERY_COUNT,
    bytesTouched: bytesOf(touched.flat()) / QUERY_COUNT,
  };
}
