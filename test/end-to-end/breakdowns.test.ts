import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { folderWith } from '../support/files.ts';
import { startProxy } from '../support/http-proxy.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { pipelineFile, startVarve, storedRowCount, varve } from './process.ts';

const FIRST_COUNT = 100;
const COUNT = 20_000;
const rowOf = (id) => ({ id, note: `note ${Math.imul(id, 0x9e3779b1)}` });
const records = (from, to) => Array.from({ length: to - from }, (_, index) => JSON.stringify(rowOf(from + index)));

const kafka = new TestKafka();
afterAll(() => kafka.close());

/** A service that has stored some rows, meets the trouble, and is started again once that is mended. */
async function breakDown({ table, folder = folderWith(), settings = {}, env = {}, wrapper = [], trouble = () => {} }) {
  const topic = await kafka.createTopic();
  const file = pipelineFile(
    {
      name: uniqueName('pipeline'),
      source: { type: 'kafka', brokers: [services.broker], topics: [topic] },
      schema: { id: 'long', note: 'string' },
      sink: { table, sort_by: ['id'], commit_every: '100ms' },
      ...settings,
    },
    folder,
  );
  await kafka.produce(topic, records(0, FIRST_COUNT));
  const { child, ended } = startVarve(['run', file], env, wrapper);
  let log = '';
  child.stderr.on('data', (chunk) => (log += chunk));
  await eventually(() => expect(log).toContain(`committed ${FIRST_COUNT} rows`));
  trouble();
  await kafka.produce(topic, records(FIRST_COUNT, COUNT), { perRequest: COUNT, compression: 'zstd' });
  const { code, error } = await ended;
  expect(code).toBe(1);
  return {
    error,
    async expectExactAfterRestart() {
      expect(await storedRowCount(table)).toBeGreaterThanOrEqual(FIRST_COUNT);
      await varve(['run', file, '--until-end']);
      const rows = await python(`result = readers.duckdb_rows(input, 'SELECT * FROM {table} ORDER BY id')`, table);
      expect(rows).toEqual(Array.from({ length: COUNT }, (_, id) => rowOf(id)));
    },
  };
}

describe('a full disk stops the service with the fix, and a restart leaves the table exact', () => {
  const OWN_MOUNTS = ['--map-root-user', '--mount', '--pid', '--kill-child'];
  /** Mounts at `$0` a small file system that only the command sees. What it holds at the end is copied to `$0.copy`. */
  const ON_SMALL_DISK =
    'mount -t tmpfs -o size=96k tmpfs "$0" || exit; "$@"; code=$?; cp -a "$0" "$0.copy"; exit $code';
  const canMount = spawnSync('unshare', [...OWN_MOUNTS, 'mount', '-t', 'tmpfs', 'tmpfs', '/tmp']).status === 0;

  test.runIf(canMount)('when the file system has no room', async () => {
    const folder = folderWith();
    const disk = join(folder, 'disk');
    mkdirSync(disk);
    const { error, expectExactAfterRestart } = await breakDown({
      table: `${disk}/table`,
      folder,
      wrapper: ['unshare', ...OWN_MOUNTS, 'sh', '-c', ON_SMALL_DISK, disk],
    });
    expect(error).toMatchObject({
      message: expect.stringMatching(/cannot write .*disk\/table.*ENOSPC/),
      fix: 'free some disk space',
    });
    renameSync(`${disk}.copy`, disk);
    expect(readdirSync(disk, { recursive: true }).filter((name) => name.endsWith('.partial'))).toEqual([]);
    await expectExactAfterRestart();
  });

  test('when a file passes the size that the system allows', async () => {
    const wrapper = ['sh', '-c', 'ulimit -f 64; exec "$0" "$@"'];
    const { error, expectExactAfterRestart } = await breakDown({ table: `${folderWith()}/table`, wrapper });
    expect(error).toMatchObject({
      message: expect.stringMatching(/cannot write .*EFBIG/),
      fix: expect.stringContaining('file_size'),
    });
    await expectExactAfterRestart();
  });

  test('when the object store has no room', async () => {
    let isFull = false;
    const body = '<Error><Code>XMinioStorageFull</Code><Message>Storage backend is full.</Message></Error>';
    const store = await startProxy(services.s3Endpoint, ({ method }, forward) =>
      isFull && method === 'PUT' ? { status: 507, body } : forward(),
    );
    const env = { AWS_ENDPOINT_URL: store.url };
    const { error, expectExactAfterRestart } = await breakDown({
      table: s3Location(),
      env,
      trouble: () => (isFull = true),
    });
    expect(error).toMatchObject({
      message: expect.stringMatching(/cannot write s3:.*is full/),
      fix: expect.stringContaining('space'),
    });
    await expectExactAfterRestart();
  });
});

describe('a denied write stops the service with the fix, and a restart leaves the table exact', () => {
  // Root writes anywhere, until it gives up that power.
  const wrapper = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-dac_override'] : [];

  test.each(['data', 'metadata'])('in the folder of its %s', async (name) => {
    const table = `${folderWith()}/table`;
    const trouble = () => chmodSync(join(table, name), 0o555);
    const { error, expectExactAfterRestart } = await breakDown({ table, wrapper, trouble });
    chmodSync(join(table, name), 0o755);
    expect(error).toMatchObject({
      message: expect.stringMatching(`cannot write .*${table}/${name}/.*EACCES`),
      fix: 'give this user access to the folder',
    });
    await expectExactAfterRestart();
  });

  test('at the commit point in S3', async () => {
    let isDenied = false;
    const store = await startProxy(services.s3Endpoint, ({ method, url, headers }, forward) => {
      if (isDenied && method === 'PUT' && url.includes('.metadata.json')) delete headers.authorization;
      return forward();
    });
    const env = { AWS_ENDPOINT_URL: store.url };
    const { error, expectExactAfterRestart } = await breakDown({
      table: s3Location(),
      env,
      trouble: () => (isDenied = true),
    });
    expect(error).toMatchObject({
      message: expect.stringMatching(/cannot write s3:.*metadata\.json.*AccessDenied/),
      fix: 'check the credentials and what they may do',
    });
    await expectExactAfterRestart();
  });
});

describe('a worker thread that crashes stops the service with the fix, and a restart leaves the table exact', () => {
  const settings = { plugins: [join(import.meta.dirname, 'crash-processor.ts')], processors: [{ type: 'crash' }] };

  test.each([
    ['with rows in hand', 'exit', 'exit code 7'],
    ['by an error that nothing catches', 'throw', 'out of the blue'],
    ['while another does all the reading', 'idle', 'exit code 7'],
  ])('%s', async (_, how, cause) => {
    const table = `${folderWith()}/table`;
    const { error, expectExactAfterRestart } = await breakDown({ table, settings, env: { CRASH: how } });
    expect(error).toMatchObject({
      message: `a worker thread stopped: ${cause}`,
      fix: expect.stringContaining('start varve again'),
    });
    await expectExactAfterRestart();
  });
});
