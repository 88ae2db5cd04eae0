import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { RunSummary } from '../../core/pipeline/summary.ts';
import { SECOND_MS } from '../../core/units.ts';
import { freePorts, LOOPBACK } from '../../scripts/services/servers.ts';
import { schemaOf } from '../data/dataset.ts';
import { clicks } from '../data/headline.ts';
import type { Bench } from '../harness/bench.ts';
import { writtenFiles } from '../harness/files.ts';
import { signedPercent } from '../harness/markdown.ts';
import type { Row, Suite } from '../harness/suite.ts';
import { timedVarve, writePipeline } from '../harness/timed.ts';
import { median } from '../median.ts';

const ROWS = 2e6;
const PAIRS = 10;
const OFF = { OTEL_SDK_DISABLED: 'true' };

interface Run {
  rowsPerMs: number;
  /** Loading before the run, and flushing after it. */
  outsideMs: number;
}

export const telemetry: Suite = {
  description: `The same ingest without telemetry, and with OTLP export and a scrape every second, in ${PAIRS} pairs.`,
  cases: {
    async otlp(bench) {
      const paths = await writtenFiles(await bench.lake(), { dataset: clicks, rowCount: bench.rows(ROWS) });
      return () => measure(bench, paths);
    },
  },
};

async function measure(bench: Bench, paths: string): Promise<Row[]> {
  const counts = { Exports: 0, Scrapes: 0 };
  const collector = createServer((request, response) => {
    counts.Exports++;
    request.resume().on('end', () => response.end());
  });
  await once(collector.listen(0, LOOPBACK), 'listening');
  const [port] = await freePorts(1);
  const env = {
    VARVE_HTTP_PORT: String(port),
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://${LOOPBACK}:${(collector.address() as AddressInfo).port}`,
    OTEL_METRIC_EXPORT_INTERVAL: String(SECOND_MS),
    OTEL_BSP_SCHEDULE_DELAY: String(SECOND_MS),
  };
  const without = (): Promise<Run> => ingest(bench, paths, OFF);
  const watched = (): Promise<Run> => {
    const scraping = setInterval(async () => void ((await scrape(port)) && counts.Scrapes++), SECOND_MS);
    return ingest(bench, paths, env).finally(() => clearInterval(scraping));
  };
  const pairs: { on: Run; off: Run }[] = [];
  try {
    await watched();
    while (pairs.length < PAIRS) {
      pairs.push({ off: await without(), on: await watched() }, { on: await watched(), off: await without() });
    }
  } finally {
    collector.close();
  }
  const changes = pairs.map(({ on, off }) => on.rowsPerMs / off.rowsPerMs - 1);
  return [
    {
      'Throughput, median': signedPercent(median(changes), 1),
      'Worst pair': signedPercent(Math.min(...changes)),
      'Best pair': signedPercent(Math.max(...changes)),
      'More at start and exit': `${Math.round(median(pairs.map(({ on, off }) => on.outsideMs - off.outsideMs)))} ms`,
      ...counts,
    },
  ];
}

function ingest(bench: Bench, paths: string, env: NodeJS.ProcessEnv): Promise<Run> {
  return bench.inFolder(async (folder) => {
    const sink = { table: './table', sort_by: ['ts'], commit_every: '1s' };
    const file = writePipeline(folder, { name: 'bench', source: { paths }, schema: schemaOf(clicks), sink });
    const { seconds, outputFile } = await timedVarve(['run', file, '--json'], { folder, env });
    const { rowCount, durationMs }: RunSummary = JSON.parse(readFileSync(outputFile, 'utf8'));
    return { rowsPerMs: rowCount / durationMs, outsideMs: seconds * SECOND_MS - durationMs };
  });
}

/** False if it comes before the server is up. */
function scrape(port: number): Promise<boolean> {
  const text = fetch(`http://${LOOPBACK}:${port}/metrics`).then((reply) => reply.text());
  return text.then(Boolean, () => false);
}
