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

const INTRODUCTION = `# Configuration reference

<!-- Generated from the components by \`node scripts/reference.ts\`. Edit their descriptions, not this page. -->

A pipeline is one YAML file in UTF-8, of at most 1 MiB. Unknown keys are errors. Relative paths start at the file's folder.
For completion in an editor, make this its first line: \`# yaml-language-server: $schema=PATH/docs/pipeline.schema.json\`.

## Values

| Kind | Spelling |
| --- | --- |
| variable | \`\${NAME}\` or \`\${NAME:-default}\`, in any value. It stays one value whatever it holds. \`\${NAME:-}\` leaves an option out when the variable is unset. \`$\${\` gives \`\${\`. |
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

export function renderReference(components: readonly Component[]): string {
  const kinds = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const fallback = DEFAULT_TYPES[kind as ComponentKind];
    return [
      `## ${heading}`,
      fallback ? `\`type\` defaults to \`${fallback}\`.` : 'Each needs its `type`.',
      ...components
        .filter((component) => component.kind === kind)
        .flatMap(({ type, description, options }) => [`### ${kind}: ${type}`, description, tableOf(shapeOf(options))]),
    ];
  });
  return `${[INTRODUCTION, '## Top level', tableOf(shapeOf(topLevelOptions)), ...kinds].join('\n\n')}\n`;
}

function tableOf(shape: Shape): string {
  const rows = [...new Set(rowsOf(shape, ''))];
  if (rows.length === 0) return 'It has no options.';
  return ['| Option | Takes | Default | Meaning |', '| --- | --- | --- | --- |', ...rows].join('\n');
}

function rowsOf(shape: Shape, prefix: string): string[] {
  return formsOf(shape).flatMap((form) =>
    [...propertiesOf(form)].flatMap(([key, option]) => {
      const name = prefix + key;
      const isBlock = prefix === '' && BLOCK_KEYS.some((block) => block === key) && !option.type && !option.anyOf;
      const cells = [
        `\`${name}\``,
        isBlock ? 'see its section' : describeShape(option),
        form.required?.includes(key) ? 'required' : defaultOf(option),
        option.description ?? '',
      ];
      return [`| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`, ...rowsOf(option, `${name}.`)];
    }),
  );
}

function defaultOf({ default: value }: Shape): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text === undefined || text === '{}' || text === '' ? '' : `\`${text}\``;
}
