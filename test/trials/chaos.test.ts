import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { judgeExit } from '../../scripts/chaos/replica.ts';
import { COLUMNS } from '../../scripts/chaos/stage.ts';
import { startPython } from '../../scripts/trial/program.ts';
import { pipelineFile, varve } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';
import { eventually, TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { services, uniqueName } from '../support/services.ts';

const SCRIPT = join(import.meta.dirname, '../../scripts/chaos.ts');

test(
  'replicas under real faults leave both tables exact, beside Spark and compaction',
  { timeout: 600_000 },
  async () => {
    const running = promisify(execFile)(process.execPath, [SCRIPT, '--minutes', '0.3', '--faults', '11', '--json']);
    onTestFinished(() => void running.child.kill());
    const report = JSON.parse((await running).stdout);
    expect(report.problems).toEqual([]);
    // Which kinds get their turn in so short a run depends on how soon their targets recover.
    expect(Object.values(report.faults).filter(Boolean).length).toBeGreaterThanOrEqual(6);
    const { rowCount, rejectCount, transactions, spark } = report;
    for (const count of [rowCount, rejectCount, transactions.aborted, spark.inserts]) {
      expect(count).toBeGreaterThan(0);
    }
  },
);

test('the check of the tables names each way in which they can be wrong', async () => {
  const kafka = new TestKafka();
  onTestFinished(() => kafka.close());
  const topic = await kafka.createTopic();
  const record = (id) => JSON.stringify({ id, ts: 1000, shop: null, note: 'n', price: 0.5, tags: ['a'] });
  await kafka.produce(topic, [...[0, 1, 2, 3].map(record), 'bad']);
  const transaction = await kafka.transaction();
  await transaction.produce(topic, [record(5)]);
  await transaction.abort();
  await eventually(async () => expect(await kafka.endOffsets(topic)).toEqual([7]));

  const sparkRow = (id) => ({ id, ts: 1000, note: 'Spark' });
  const folder = folderWith({
    'unsure.json': JSON.stringify({ present: [], unsure: [sparkRow(-1)] }),
    'sure.json': JSON.stringify({ present: [sparkRow(-1)], unsure: [] }),
  });
  const table = `${uniqueName('db')}.events`;
  const source = { type: 'kafka', brokers: [services.broker], topics: [topic], ...COLUMNS.source };
  const sink = { table, catalog: { type: 'rest', uri: services.restUri } };
  await varve(['run', pipelineFile({ name: topic, source, schema: COLUMNS.schema, sink }), '--until-end']);
  const check = (ledger) => startPython('chaos/check.py', { topic, tables: { [table]: ledger } }, folder).finish();
  expect(await check('unsure.json')).toEqual({ rowCount: 4, rejectCount: 1, sparkRowCount: 0, problems: [] });

  await python(
    `
    import pyarrow
    table = readers.pyiceberg_catalog().load_table(input)
    found = table.scan().to_arrow()
    doubled, changed, lost, kept = found.to_pylist()
    aborted = {**kept, "id": 5, "kafka_offset": 5}
    table.overwrite(pyarrow.Table.from_pylist([doubled, doubled, {**changed, "price": 0.25}, kept, aborted], found.schema))
    readers.pyiceberg_catalog().load_table(f"{input}_rejects").delete()`,
    table,
  );
  expect((await check('sure.json')).problems).toEqual([
    expect.stringContaining(`${table}: 3 missing, such as [0, 1, 1,`),
    expect.stringContaining(`${table}: 1 doubled, such as [0, 0, 0,`),
    expect.stringContaining(`${table}: 2 unexpected, such as [0, 1, 1, 1000, None, 'n', 0.25,`),
    expect.stringContaining(`${table}_rejects: 1 missing`),
  ]);
});

test.each([
  [{ hasJoined: true }, 1, 'unavailable'],
  [{ hasJoined: true }, 0, undefined],
  [{ hasJoined: true }, null, undefined],
  [{ hasJoined: false }, 1, 'position'],
  [{ hasJoined: true, signalled: 'SIGTERM' }, 1, 'internal'],
])('a replica %j may not end with the code %s and an error of kind %s', (life, code, kind) => {
  expect(judgeExit(life, { code, result: { error: kind && { kind, message: '' } } }).allowedAs).toBeUndefined();
});
