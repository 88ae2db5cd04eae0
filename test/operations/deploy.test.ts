import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { builtInComponents } from '../../components.ts';
import { parsePipeline } from '../../core/config/load.ts';
import { folderWith } from '../support/files.ts';

const read = (path: string) => readFileSync(join(import.meta.dirname, '../../deploy', path), 'utf8');
const manifest = (name: string) => parseAllDocuments(read(`kubernetes/${name}.yaml`))[0].toJS();

test('the pipelines for Compose and Kubernetes are valid', async () => {
  for (const yaml of [read('compose/pipeline.yaml'), manifest('pipeline').data['pipeline.yaml']]) {
    expect(await parsePipeline('pipeline.yaml', yaml, { components: builtInComponents })).toMatchObject({
      name: 'clicks',
    });
  }
});

test("the indexed job's pods take each shard once", () => {
  const { completions, template } = manifest('cronjob').spec.jobTemplate.spec;
  const [{ command, env }] = template.spec.containers;
  const folder = folderWith();
  writeFileSync(join(folder, 'varve'), '#!/bin/sh\necho "$@"', { mode: 0o755 });
  const variables = { ...Object.fromEntries(env.map(({ name, value }) => [name, value])), PATH: `${folder}:/bin` };
  const shards = Array.from({ length: completions }, (_, index) => {
    const args = execFileSync(command[0], command.slice(1), {
      env: { ...variables, JOB_COMPLETION_INDEX: `${index}` },
    });
    return /--shard (\S+)/.exec(`${args}`)![1];
  });
  expect(shards).toEqual(['1/3', '2/3', '3/3']);
});
