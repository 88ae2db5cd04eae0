import { defineConfig, type OxlintOverride } from 'oxlint';

const TOOLS = ['test', 'testing', 'bench', 'scripts', 'examples'];
const ABOVE_COMPONENTS = [...TOOLS, 'cli', 'components.ts', 'index.ts'];
const ABOVE_CORE = [...ABOVE_COMPONENTS, 'connectors', 'sinks'];

/** What each folder may not import. A folder's line replaces its parent's. */
const BARRED: Record<string, string[]> = {
  cli: TOOLS,
  connectors: [...ABOVE_COMPONENTS, 'sinks'],
  sinks: [...ABOVE_COMPONENTS, 'connectors'],
  'sinks/iceberg': [...ABOVE_COMPONENTS, 'connectors', 'parquet'],
  'sinks/rolling': [...ABOVE_COMPONENTS, 'connectors', 'parquet', 'iceberg'],
  core: ABOVE_CORE,
  'core/pipeline': [...ABOVE_CORE, 'telemetry', 'table', 'parquet', 'expression'],
  'core/table': [...ABOVE_CORE, 'telemetry'],
  'core/expression': [...ABOVE_CORE, 'telemetry', 'pipeline', 'table', 'parquet', 'storage'],
  'core/parquet': [...ABOVE_CORE, 'telemetry', 'pipeline', 'config', 'table', 'expression'],
  'core/storage': [...ABOVE_CORE, 'telemetry', 'pipeline', 'config', 'table', 'expression', 'parquet', 'columns'],
  'core/columns': [...ABOVE_CORE, 'telemetry', 'pipeline', 'config', 'table', 'expression', 'parquet', 'storage'],
};

/** Iceberg's rules for values and files, which Parquet statistics and expressions must share. They do no I/O. */
const SHARED = ['table/bounds.ts', 'table/layout.ts', 'table/bloom-columns.ts'];
const MAY_SHARE = ['core/parquet', 'core/expression'];

const MAX_DEPTH = 4;

/** The ways to spell an import of a folder or a file that lies above or beside the importer. */
function fromBelow(path: string): string[] {
  return Array.from({ length: MAX_DEPTH }, (_, depth) => '../'.repeat(depth + 1) + path);
}

function importRule([folder, barred]: [string, string[]]): OxlintOverride {
  const group = [
    ...barred.flatMap((name) => fromBelow(name.endsWith('.ts') ? name : `${name}/**`)),
    ...(MAY_SHARE.includes(folder) ? SHARED.flatMap(fromBelow).map((path) => `!${path}`) : []),
  ];
  const message = 'Imports point toward core: see docs/architecture.md.';
  return { files: [`${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns: [{ group, message }] }] } };
}

const USE_RUNTIME = 'Take it from the Runtime, so that a seeded simulation replays exactly.';

export default defineConfig({
  plugins: ['typescript', 'unicorn', 'oxc', 'import'],
  categories: { correctness: 'error' },
  env: { node: true },
  rules: {
    eqeqeq: 'error',
    'import/no-cycle': 'error',
    'typescript/no-explicit-any': 'error',
    'typescript/explicit-function-return-type': ['error', { allowExpressions: true }],
  },
  overrides: [
    ...Object.entries(BARRED).map(importRule),
    {
      files: ['core/**', 'sinks/**', 'connectors/compaction/**'],
      excludeFiles: ['core/node-runtime.ts'],
      rules: {
        'no-restricted-globals': ['error', { name: 'setTimeout', message: USE_RUNTIME }],
        'no-restricted-properties': [
          'error',
          { object: 'Date', property: 'now', message: USE_RUNTIME },
          { object: 'Math', property: 'random', message: USE_RUNTIME },
        ],
      },
    },
    {
      files: ['test/**', '**/*.js'],
      rules: { 'typescript/explicit-function-return-type': 'off', 'typescript/no-explicit-any': 'off' },
    },
  ],
});
