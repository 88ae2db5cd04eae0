// npm run check:package: installs the last commit outside the checkout, as users would, and tries it. It takes minutes.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Admin, Producer, stringSerializers } from '@platformatic/kafka';
import { startServices } from './services/start.ts';

const ROOT = join(import.meta.dirname, '..');
const OLD_NODE = 'node@20';
const NPM_FLAGS = ['--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error'];

const PLUGIN = `import { defineMap, z } from 'varve';
const factor: number = 2;
export const double = defineMap({
  type: 'double',
  description: 'Doubles n.',
  options: z.strictObject({}),
  columns: { twice: 'int' },
  map: ({ n }) => ({ twice: n * factor }),
});
`;

/** If the types did not resolve, they would be `any`, and the expected errors would be missing. */
const TYPED_USE = `import { defineMap, type Field } from 'varve';
import { sinkContract } from 'varve/testing';
// @ts-expect-error: no such kind
export const field: Field = { name: 'a', type: { kind: 'word' }, required: true };
// @ts-expect-error: not a definition
defineMap(1);
// @ts-expect-error: not a number
export const contract: number = sinkContract;
`;

function run(folder: string, command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: folder, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
}

async function fillTopic(broker: string, topic: string): Promise<void> {
  const client = { clientId: 'check-package', bootstrapBrokers: [broker], retries: 50, retryDelay: 200 };
  const [admin, producer] = [new Admin(client), new Producer({ ...client, serializers: stringSerializers })];
  await admin.createTopics({ topics: [topic], partitions: 2 });
  await producer.send({ messages: [1, 2, 3].map((n) => ({ topic, value: JSON.stringify({ n }) })) });
  await Promise.all([admin.close(), producer.close()]);
}

function install(folder: string, spec: string): void {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  run(folder, 'npm', 'install', ...NPM_FLAGS, spec, '@types/node@24');
}

function tryInstalled(folder: string, broker: string, topic: string): void {
  const varve = (...args: string[]): string => run(folder, join(folder, 'node_modules/.bin/varve'), ...args);
  assert.ok(existsSync(join(folder, 'node_modules/varve/LICENSE')));
  varve('demo');

  const pipeline = {
    name: topic,
    plugins: ['./double.ts'],
    source: { type: 'kafka', brokers: broker, topics: topic },
    schema: { n: 'int' },
    processors: [{ type: 'double' }, { type: 'filter', where: 'twice > 2' }],
    sink: { table: 'lake' },
    limits: { threads: 2 },
  };
  writeFileSync(join(folder, 'double.ts'), PLUGIN);
  writeFileSync(join(folder, 'pipeline.yaml'), JSON.stringify(pipeline));
  assert.equal(JSON.parse(varve('run', 'pipeline.yaml', '--until-end', '--json')).rowCount, 2);
  assert.equal(JSON.parse(varve('audit', 'pipeline.yaml', '--json')).agrees, true);

  writeFileSync(join(folder, 'typed.ts'), TYPED_USE);
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  run(folder, join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'typed.ts', 'double.ts');
  run(folder, process.execPath, '--input-type=module', '--eval', "import 'varve/testing'");
}

function tryOldNode(folder: string): void {
  const args = ['--yes', '--loglevel=error', OLD_NODE, 'node_modules/varve/bin/varve.js', '--version'];
  const { status, stderr } = spawnSync('npx', args, { cwd: folder, encoding: 'utf8' });
  const advice = /^varve needs Node .* Run: (.*)\n$/.exec(stderr);
  assert.ok(status === 1 && advice, stderr);
  assert.match(run(folder, 'sh', '-c', advice[1]), /^\d+\.\d+\.\d+\n$/);
}

const scratch = mkdtempSync(join(tmpdir(), 'varve-package-'));
const services = await startServices();
try {
  const topic = `package_${Date.now()}`;
  await fillTopic(services.broker, topic);
  const clone = join(scratch, 'clone');
  run(scratch, 'git', 'clone', '--quiet', ROOT, clone);
  run(clone, 'npm', 'ci', ...NPM_FLAGS);
  run(clone, 'npm', 'pack', '--pack-destination', scratch);
  const tarball = join(
    scratch,
    readdirSync(scratch).find((name) => name.endsWith('.tgz'))!,
  );

  for (const [name, spec] of Object.entries({ packed: tarball, git: `git+${pathToFileURL(clone)}` })) {
    install(join(scratch, name), spec);
    tryInstalled(join(scratch, name), services.broker, topic);
    console.log(`${name}: the demo, a Kafka pipeline with a plugin, and the types work`);
  }
  tryOldNode(join(scratch, 'packed'));
  console.log(`${OLD_NODE}: one line, with a command that works`);

  for (const file of ['index.js', 'cli/main.js']) writeFileSync(join(clone, 'dist', file), 'throw new Error("stale");');
  run(clone, process.execPath, 'bin/varve.js', 'run', 'examples/plugins.yaml');
  console.log('clone: runs from its sources, whatever dist/ holds');
} finally {
  await services.stop();
  rmSync(scratch, { recursive: true, force: true });
}
