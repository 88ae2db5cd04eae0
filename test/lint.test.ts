import { join } from 'node:path';
import { expect, test } from 'vitest';
import config from '../oxlint.config.ts';
import { workspace } from './support/cli.ts';

const OXLINT = join(import.meta.dirname, '../node_modules/oxlint/bin/oxlint');

const importing = (path) => `export * from '${path}';`;

const REFUSED = {
  'core/table/commit/sink.ts': importing('../../../sinks/iceberg/sink.ts'),
  'core/config/list.ts': importing('../../components.ts'),
  'core/config/lazy.ts': `await import('../../connectors/kafka/source.ts');`,
  'core/pipeline/table.ts': importing('../table/table.ts'),
  'core/parquet/write/table.ts': importing('../../table/table.ts'),
  'core/columns/parquet.ts': importing('../parquet/format.ts'),
  'core/columns/bounds.ts': importing('../table/bounds.ts'),
  'connectors/kafka/sink.ts': importing('../../sinks/rolling/writer.ts'),
  'connectors/kafka/library.ts': importing('../../index.ts'),
  'sinks/iceberg/format.ts': importing('../../connectors/formats/lines.ts'),
  'sinks/iceberg/folders.ts': importing('../parquet/sink.ts'),
  'sinks/rolling/table.ts': importing('../iceberg/sink.ts'),
  'cli/support.ts': importing('../test/support/cli.ts'),
  'core/table/clock.ts': 'export const now = Date.now();',
  'sinks/iceberg/luck.ts': 'export const luck = Math.random();',
  'connectors/compaction/timer.ts': 'setTimeout(() => {}, 1);',
};

const ALLOWED = {
  'sinks/iceberg/writer.ts': importing('../rolling/writer.ts'),
  'sinks/rolling/files.ts': importing('../../core/parquet/format.ts'),
  'core/parquet/write/bounds.ts': importing('../../table/bounds.ts'),
  'core/node-runtime.ts': 'export const now = Date.now();',
};

test('the linter refuses imports that point away from core, and ambient time and chance', async () => {
  const { node } = workspace({ '.oxlintrc.json': JSON.stringify(config), ...REFUSED, ...ALLOWED });
  const { diagnostics } = JSON.parse((await node([OXLINT, '--format', 'json'])).stdout);
  const refused = diagnostics.filter(({ code }) => code.includes('no-restricted')).map(({ filename }) => filename);
  expect(refused.toSorted()).toEqual(Object.keys(REFUSED).toSorted());
});
