import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { addressOf, otlpOf } from '../../cli/telemetry/settings.ts';
import { installPrometheus } from '../../scripts/services/install.ts';
import { freePorts, ServerGroup } from '../../scripts/services/servers.ts';
import { pipelineFile, startVarve, varve } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { services, uniqueName } from '../support/services.ts';
import { startReceiver, startService } from './service.ts';

const ROOT = join(import.meta.dirname, '../..');
const ALERTS = join(ROOT, 'deploy/prometheus/alerts.yaml');

const kafka = new TestKafka();
afterAll(() => kafka.close());

const records = (count: number) => Array.from({ length: count }, (_, id) => JSON.stringify({ id }));

async function kafkaPipeline(more = {}) {
  const topic = await kafka.createTopic({ partitions: 2 });
  const file = pipelineFile({
    name: uniqueName(),
    source: { type: 'kafka', brokers: services.broker, topics: topic },
    schema: { id: 'long' },
    sink: { table: './table', sort_by: ['id'], commit_every: '1s' },
    ...more,
  });
  return { topic, file };
}

function filePipeline(folder = folderWith()) {
  writeFileSync(join(folder, `${uniqueName()}.jsonl`), records(50).join('\n'));
  return pipelineFile(
    { name: 'files', source: { paths: '*.jsonl' }, sink: { table: './table', sort_by: ['id'] } },
    folder,
  );
}

/** Returns a function that asks its API. */
async function startPrometheus(target: string) {
  const config = {
    global: { scrape_interval: '500ms', evaluation_interval: '1s' },
    rule_files: [ALERTS],
    scrape_configs: [{ job_name: 'varve', static_configs: [{ targets: [target] }] }],
  };
  const folder = folderWith({ 'prometheus.yaml': stringify(config) });
  const [port] = await freePorts(1);
  const group = new ServerGroup({ detached: false });
  onTestFinished(() => group.stop());
  const args = [
    `--config.file=${join(folder, 'prometheus.yaml')}`,
    `--storage.tsdb.path=${join(folder, 'data')}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  await group.start({ name: 'prometheus', folder, command: await installPrometheus(), args, port });
  return async (query: string) => {
    const reply: any = await (
      await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    expect(reply, query).toMatchObject({ status: 'success' });
    return reply.data.result.map(({ value }) => Number(value[1]));
  };
}

test('Prometheus scrapes the service, and has all that the dashboard, alerts and manual name', async () => {
  const { topic, file } = await kafkaPipeline({ compaction: { schedule: '*/2 * * * * *' } });
  await kafka.produce(topic, [...records(1000), '{"cut off'], { partitions: 2 });
  const service = await startService(file);
  expect(service.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const ask = await startPrometheus(new URL(service.url).host);
  await eventually(async () => expect(await ask('varve_rows_committed_total')).toEqual([1000]));
  await eventually(async () => expect(await ask('varve_rejects_committed_total')).toEqual([1]));
  expect(await ask('varve_records_read_total')).toEqual([1001]);
  expect(await ask('varve_lag_records')).toEqual([0, 0]);
  expect([await service.get('/healthz'), await service.get('/readyz')]).toMatchObject([
    { status: 200 },
    { status: 200 },
  ]);

  const { panels } = JSON.parse(readFileSync(join(ROOT, 'deploy/grafana/varve.json'), 'utf8'));
  const graphs: string[] = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  const alerts: string[] = parse(readFileSync(ALERTS, 'utf8')).groups[0].rules.map(({ expr }) => expr);
  const namesIn = (text: string) => new Set(text.match(/\bvarve_\w+/g));
  const documented = namesIn(readFileSync(join(ROOT, 'docs/operations.md'), 'utf8'));
  for (const name of namesIn([...graphs, ...alerts].join(' '))) {
    await eventually(async () => expect(await ask(name), name).not.toEqual([]));
  }
  for (const graph of graphs) {
    const query = graph.replaceAll('$pipeline', '.+').replaceAll('$__rate_interval', '1m');
    await eventually(async () => expect(await ask(query), query).not.toEqual([]));
  }
  const served = Array.from((await service.get('/metrics')).body.matchAll(/^# TYPE (varve_\w+)/gm), ([, name]) => name);
  expect(documented).toEqual(new Set(served));
  expect((await service.stop()).code).toBe(0);
});

test('a partition that goes to another replica leaves the metrics', async () => {
  const { file } = await kafkaPipeline();
  const first = await startService(file);
  await eventually(async () => expect(await first.metric('varve_lag_records')).toEqual([0, 0]));
  await startService(file);
  await eventually(async () => expect(await first.metric('varve_lag_records')).toEqual([0]));
});

test('run and compact flush their traces and metrics to an OTLP receiver before they exit', async () => {
  const receiver = await startReceiver();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=growth',
    OTEL_SERVICE_NAME: 'lake-writer',
  };
  const valueOf = (name: string) => {
    const { sum, gauge } = receiver.lastMetrics().scopeMetrics[0].metrics.find((metric) => metric.name === name);
    return (sum ?? gauge).dataPoints[0].asDouble;
  };
  const folder = folderWith();
  await varve(['run', filePipeline(folder)], env);
  expect(valueOf('varve.rows.committed')).toBe(50);
  const commit = receiver.spans().find(({ name }) => name === 'commit');
  const children = receiver.spans().filter(({ parentSpanId }) => parentSpanId === commit.spanId);
  expect(children.map(({ name }) => name)).toEqual(['seal', 'publish']);
  expect(commit.events).toMatchObject([{ name: 'fileWritten' }]);
  expect(receiver.requests[0].headers['x-team']).toBe('growth');
  expect(receiver.lastMetrics().resource.attributes).toContainEqual({
    key: 'service.name',
    value: { stringValue: 'lake-writer' },
  });

  const file = filePipeline(folder);
  await varve(['run', file]);
  await varve(['compact', file, '--full'], env);
  expect(receiver.spans().find(({ name }) => name === 'compact').events).toMatchObject([{ name: 'filesCompacted' }]);
  expect(valueOf('varve.compaction.rewritten.bytes')).toBeGreaterThan(0);
  expect([valueOf('varve.compaction.depth'), valueOf('varve.compaction.debt.bytes')]).toEqual([1, 0]);
});

test('exports are Protobuf by default, and a collector that refuses them costs only a warning', async () => {
  const receiver = await startReceiver(401);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, OTEL_EXPORTER_OTLP_HEADERS: 'authorization=planted' };
  const { result, log } = await varve(['run', filePipeline()], env);
  expect(result.rowCount).toBe(50);
  expect(receiver.requests.map(({ path, headers }) => `${path} ${headers['content-type']}`).sort()).toEqual([
    '/v1/metrics application/x-protobuf',
    '/v1/traces application/x-protobuf',
  ]);
  expect(log).toMatch(/"warn".*telemetry: .*Unauthorized/);
  expect(log).not.toContain('planted');
});

test('OpenTelemetry is loaded only when something asks for it', async () => {
  const loads = async (env = {}) => (await varve(['run', filePipeline()], { NODE_DEBUG: 'esm', ...env })).log;
  expect((await loads()).includes('@opentelemetry/')).toBe(false);
  expect((await loads({ VARVE_HTTP_PORT: '0' })).includes('@opentelemetry/')).toBe(true);
});

test('a port that is taken stops the start, with the way out', async () => {
  const { port } = new URL((await startReceiver()).url);
  const { code, log } = await startVarve(['run', filePipeline(), '--http-port', port]).ended;
  expect([code, log]).toEqual([2, expect.stringMatching(/cannot serve HTTP.*EADDRINUSE[^]*--http-port/)]);
});

test('nothing is served or exported until it is asked for', () => {
  const file = { port: undefined, host: undefined, stallAfterMs: 0 };
  const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' };
  expect(addressOf({ httpPort: '' }, file, {})).toBeUndefined();
  expect(addressOf({ httpPort: '1' }, { ...file, port: 2 }, {})).toEqual({ host: '127.0.0.1', port: 1 });
  expect(addressOf({}, file, { OTEL_METRICS_EXPORTER: 'prometheus' })).toEqual({ host: '127.0.0.1', port: 9464 });
  expect(otlpOf({ OTEL_SERVICE_NAME: 'a' })).toEqual({});
  expect(otlpOf({ ...endpoint, OTEL_SDK_DISABLED: 'TRUE' })).toEqual({});
  expect(otlpOf({ ...endpoint, OTEL_TRACES_EXPORTER: 'none' })).toEqual({ metrics: 'http/protobuf' });
  expect(() => otlpOf({ ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })).toThrow('only over HTTP');
  expect(() => otlpOf({ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' })).toThrow('not an http or https URL');
});
