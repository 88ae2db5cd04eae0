import { describeShape, formsOf, propertiesOf, shapeOf, type Shape } from '../../core/config/shape.ts';
import { BLOCK_KEYS, DEFAULT_TYPES, topLevelOptions } from '../../core/config/top-level.ts';
import type { Component, ComponentKind } from '../../core/pipeline/component.ts';

const HEADINGS: Record<ComponentKind, string> = {
  source: 'Sources',
  format: 'Formats',
  processor: 'Processors',
  sink: 'Sinks',
  compaction: 'Compaction',
};

/** Where each block of the top level is described. */
const SECTIONS: Record<string, string> = {
  source: 'sources',
  format: 'formats',
  schema: 'column-types',
  processors: 'processors',
  sink: 'sinks',
  compaction: 'compaction',
};

const INTRODUCTION = `# Configuration reference

<!-- Generated from the components by \`node scripts/reference.ts\`. Edit their descriptions, not this page. -->

A pipeline is one YAML file in UTF-8, of at most 1 MiB. Unknown keys are errors. Relative paths start at the file's folder.
For completion in an editor, make this its first line: \`# yaml-language-server: $schema=PATH/docs/pipeline.schema.json\`.

## Values

| Kind | Spelling |
| --- | --- |
| variable | \`\${NAME}\` or \`\${NAME:-default}\`, in any value. It stays one value whatever it holds. \`\${NAME:-}\` leaves an option out when the variable is unset. \`$\${\` gives \`\${\`. |
| file | \`\${file:PATH}\`, in any value: the file's text, less its last line break. For secrets. |
| size | \`128MiB\`, \`1.5 GB\`, or a number of bytes. \`MB\` means \`MiB\`. |
| duration | \`500ms\`, \`60s\`, \`1m30s\`, \`2h\`, \`5d\`. The unit is required. |
| list | \`[a, b]\`, or one value by itself. |

## Column types

Columns are nullable unless the type ends in \`not null\`. Case is ignored, and SQL names such as \`bigint\` work too.
Types nest at most 32 deep.

| Type | Holds |
| --- | --- |
| \`boolean\`, \`int\`, \`long\`, \`float\`, \`double\`, \`string\`, \`binary\`, \`date\`, \`time\`, \`uuid\`, \`fixed(16)\` | Iceberg's types of those names. |
| \`decimal(12, 2)\` | Exact numbers, of at most 38 digits. |
| \`timestamp\` | An instant, from ISO 8601 text. Stored as \`timestamptz\`, in microseconds. |
| \`timestamp(ms)\` | The same, also from a number in that unit: \`s\`, \`ms\`, \`us\` or \`ns\`. |
| \`timestamp_ntz\` | A date and time with no zone. It takes a unit too. |
| \`json\` | Any JSON value, stored as text. |
| \`{ country: string }\` or \`struct<country: string>\` | A struct. |
| \`[string]\` or \`list<string>\` | A list. |
| \`map<string, long>\` | A map. |`;

/** Blocks that several components take. Each has one section, to which they link. */
const SHARED_BLOCKS = ['ssl', 'sasl', 'registry', 's3', 'catalog'];

/** The table of each shared block, as it was first met. */
type SharedTables = Map<string, string>;

export function renderReference(components: readonly Component[]): string {
  const shared: SharedTables = new Map();
  const topLevel = tableOf(shapeOf(topLevelOptions), shared);
  const kinds = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const fallback = DEFAULT_TYPES[kind as ComponentKind];
    return [
      `## ${heading}`,
      fallback ? `\`type\` defaults to \`${fallback}\`.` : 'Each needs its `type`.',
      ...components
        .filter((component) => component.kind === kind)
        .flatMap(({ type, description, options }) => [
          `### ${kind}: ${type}`,
          description,
          tableOf(shapeOf(options), shared),
        ]),
    ];
  });
  const blocks = [...shared].flatMap(([key, table]) => [`### ${key}`, table]);
  return `${[INTRODUCTION, '## Top level', topLevel, ...kinds, '## Shared blocks', ...blocks].join('\n\n')}\n`;
}

function tableOf(shape: Shape, shared: SharedTables): string {
  const rows = [...new Set(rowsOf(shape, '', shared))];
  if (rows.length === 0) return 'It has no options.';
  return ['| Option | Takes | Default | Meaning |', '| --- | --- | --- | --- |', ...rows].join('\n');
}

function rowsOf(shape: Shape, prefix: string, shared: SharedTables): string[] {
  return formsOf(shape).flatMap((form) => {
    if (form.type === 'array') return rowsOf(form.items as Shape, prefix.replace(/\.$/, '[].'), shared);
    return [...propertiesOf(form)].flatMap(([key, option]) => {
      const name = prefix + key;
      const hasSection = prefix === '' && BLOCK_KEYS.some((block) => block === key) && !option.type && !option.anyOf;
      const isShared = SHARED_BLOCKS.includes(key) && share(key, option, shared);
      const takes = hasSection ? `[see its section](#${SECTIONS[key]})` : describeShape(option);
      const cells = [
        `\`${name}\``,
        isShared ? `[${takes}](#${key})` : takes,
        form.required?.includes(key) ? 'required' : defaultOf(option),
        option.description ?? '',
      ];
      const row = `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
      return isShared ? [row] : [row, ...rowsOf(option, `${name}.`, shared)];
    });
  });
}

/** False for a block that differs from the first of its name, and so must be spelled out. */
function share(key: string, block: Shape, shared: SharedTables): boolean {
  const table = tableOf(block, shared);
  if (!shared.has(key)) shared.set(key, table);
  return shared.get(key) === table;
}

function defaultOf({ default: value }: Shape): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text === undefined || text === '{}' || text === '' ? '' : `\`${text}\``;
}
