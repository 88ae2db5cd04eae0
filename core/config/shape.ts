import { z } from 'zod';

/** The JSON Schema of options as they are typed. The loader and the reference both work from it. */
export type Shape = z.core.JSONSchema.JSONSchema;

export function shapeOf(schema: z.ZodType): Shape {
  return z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
}

/** The forms that a value may take, with unions opened and one `type` in each. No type means anything. */
export function formsOf(shape: Shape | boolean | undefined): Shape[] {
  if (typeof shape !== 'object') return [{}];
  const branches = shape.anyOf ?? shape.oneOf;
  if (branches) return branches.flatMap(formsOf);
  return Array.isArray(shape.type) ? shape.type.map((type) => ({ ...shape, type })) : [shape];
}

export function choicesOf(form: Shape): unknown[] {
  return form.enum ?? (form.const === undefined ? [] : [form.const]);
}

export function propertiesOf(form: Shape): Map<string, Shape> {
  return new Map(Object.entries(form.properties ?? {}) as [string, Shape][]);
}

/** In an operator's words: "text", "a list", "zstd, gzip or none". */
export function describeShape(shape: Shape): string {
  if (shape.title) return shape.title;
  const names = formsOf(shape).flatMap((form) => {
    const choices = choicesOf(form);
    return choices.length > 0 ? choices.map((choice) => `\`${choice}\``) : [describeForm(form)];
  });
  return new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(new Set(names));
}

function describeForm(form: Shape): string {
  if (form.title) return form.title;
  const describePart = (part: unknown): string => describeShape(typeof part === 'object' ? (part as Shape) : {});
  switch (form.type) {
    case 'string':
      return 'text';
    case 'integer':
      return 'whole number';
    case 'boolean':
      return '`true` or `false`';
    case 'array':
      return `list of ${describePart(form.items)}`;
    case 'object':
      return form.properties ? 'block' : `map of names to ${describePart(form.additionalProperties)}`;
    default:
      return String(form.type ?? 'anything');
  }
}
