// What telemetry costs: the same ingest without it, and with OTLP export and a scrape every second.
// Usage: node bench/telemetry.ts [PAIRS]
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { RunSummary } from '../core/pipeline/summary.ts';
import { SECOND_MS } from '../core/units.ts';
import { freePorts, LOOPBACK } from '../scripts/services/servers.ts';
import { DATASETS } from './data/datasets.ts';
import { median } from './median.ts';

const FILES = 20;
const RECORDS_PER_FILE = 100_000;
const PAIRS = Number(process.argv[2] ?? 10);
const BIN = join(import.meta.dirname, '../bin/varve.js');

const folder = mkdtempSync(join(tmpdir(), 'varve-bench-'));
const lines = Array.from({ length: RECORDS_PER_FILE }, (_, index) => JSON.stringify(DATASETS.clicks.record(index)));
for (let file = 0; file < FILES; file++) writeFileSync(join(folder, `${file}.jsonl`), lines.join('\n'));
const pipeline = {
  name: 'bench',
  source: { paths: '*.jsonl' },
  schema: { ts: 'timestamp(ms)' },
  sink: { table: './table', sort_by: ['ts'], commit_every: '1s' },
};
writeFileSync(join(folder, 'pipeline.yaml'), JSON.stringify(pipeline));

let [exportCount, scrapeCount] = [0, 0];
const collector = createServer((request, response) => {
  exportCount++;
  request.resume().on('end', () => response.end());
});
await once(collector.listen(0, LOOPBACK), 'listening');
const [port] = await freePorts(1);
const OFF = { OTEL_SDK_DISABLED: 'true', VARVE_HTTP_PORT: '' };
const ON = {
  VARVE_HTTP_PORT: String(port),
  OTEL_EXPORTER_OTLP_ENDPOINT: `http://${LOOPBACK}:${(collector.address() as AddressInfo).port}`,
  OTEL_METRIC_EXPORT_INTERVAL: String(SECOND_MS),
  OTEL_BSP_SCHEDULE_DELAY: String(SECOND_MS),
};

interface Timing {
  rowsPerSecond: number;
  /** Loading before the run, and flushing after it. */
  outsideMs: number;
}

async function ingest(env: object): Promise<Timing> {
  rmSync(join(folder, 'table'), { recursive: true, force: true });
  const scraping = env === ON ? setInterval(scrape, SECOND_MS) : undefined;
  const startMs = performance.now();
  const args = [BIN, 'run', join(folder, 'pipeline.yaml'), '--json'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...env } });
  clearInterval(scraping);
  const { rowCount, durationMs }: RunSummary = JSON.parse(stdout);
  return { rowsPerSecond: (rowCount * SECOND_MS) / durationMs, outsideMs: performance.now() - startMs - durationMs };
}

/** It may come before the server is up. */
function scrape(): void {
  fetch(`http://${LOOPBACK}:${port}/metrics`)
    .then((reply) => reply.text())
    .then(
      () => scrapeCount++,
      () => {},
    );
}

try {
  await ingest(ON);
  const pairs: { on: Timing; off: Timing }[] = [];
  while (pairs.length < PAIRS) {
    pairs.push({ off: await ingest(OFF), on: await ingest(ON) }, { on: await ingest(ON), off: await ingest(OFF) });
  }
  const costs = pairs.map(({ on, off }) => 100 * (1 - on.rowsPerSecond / off.rowsPerSecond));
  const [middle, least, most] = [median(costs), Math.min(...costs), Math.max(...costs)].map((cost) => cost.toFixed(1));
  console.log(`Without telemetry: ${Math.round(median(pairs.map(({ off }) => off.rowsPerSecond)))} rows a second`);
  console.log(
    `With it: ${middle}% less (pairs from ${least}% to ${most}%), ${exportCount} exports, ${scrapeCount} scrapes`,
  );
  console.log(
    `Start and exit: ${Math.round(median(pairs.map(({ on, off }) => on.outsideMs - off.outsideMs)))} ms more`,
  );
} finally {
  collector.close();
  rmSync(folder, { recursive: true });
}
