import { propertiesOf, shapeOf, type Shape } from '../../core/config/shape.ts';
import { DEFAULT_TYPES, topLevelOptions } from '../../core/config/top-level.ts';
import type { Component, ComponentKind } from '../../core/pipeline/component.ts';

const COLUMN: Shape = { $ref: '#/$defs/column' };
const VARIABLE: Shape = { type: 'string', pattern: '\\$\\{' };

/** A JSON Schema of the pipeline file, for editors. It lets unknown types pass, since a plugin may bring them. */
export function editorSchema(components: readonly Component[]): Shape {
  const blockOf = (kind: ComponentKind): Shape =>
    blockShape(
      kind,
      components.filter((each) => each.kind === kind),
    );
  const top = withVariables(shapeOf(topLevelOptions));
  const blocks: Record<string, Shape> = {
    source: blockOf('source'),
    format: blockOf('format'),
    schema: { type: 'object', additionalProperties: COLUMN },
    processors: { type: 'array', items: blockOf('processor') },
    sink: blockOf('sink'),
    compaction: blockOf('compaction'),
  };
  const properties = [...propertiesOf(top)].map(([key, shape]) => [key, { ...shape, ...blocks[key] }]);
  const column: Shape = {
    anyOf: [
      { type: 'string' },
      { type: 'array', items: COLUMN, minItems: 1, maxItems: 1 },
      { type: 'object', additionalProperties: COLUMN },
    ],
  };
  return {
    ...top,
    title: 'varve pipeline',
    properties: Object.fromEntries(properties),
    required: ['name', 'sink'],
    $defs: { column },
  };
}

function blockShape(kind: ComponentKind, components: readonly Component[]): Shape {
  const type: Shape = { anyOf: [{ enum: components.map((each) => each.type) }, { type: 'string' }] };
  const cases = components.map((component) => {
    const { $schema: _dialect, ...options } = withVariables(shapeOf(component.options));
    const required = component.type === DEFAULT_TYPES[kind] ? [] : ['type'];
    const own = { type: { description: component.description }, ...options.properties };
    return {
      if: { type: 'object', properties: { type: { const: component.type } }, required },
      // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema names the keyword.
      then: { ...options, properties: own },
    } as Shape;
  });
  return { type: ['object', 'string'], properties: { type }, allOf: cases } as Shape;
}

/** A variable may stand for a number, a flag or a choice. */
function withVariables(shape: Shape): Shape {
  return JSON.parse(JSON.stringify(shape), (_key, value: Shape | null) => {
    const isFixed = ['integer', 'number', 'boolean'].includes(value?.type as string) || Array.isArray(value?.enum);
    if (!isFixed) return value;
    const { description, default: fallback, ...form } = value!;
    return { description, default: fallback, anyOf: [form, VARIABLE] };
  });
}
