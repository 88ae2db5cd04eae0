import type { Column } from '../../core/columns/batch.ts';
import type { Field } from '../../core/columns/types.ts';
import type { Step } from '../../core/pipeline/processor.ts';

/** One step made of several, each bound to the fields of the one before. */
export function chain<Item>(
  input: readonly Field[],
  items: readonly Item[],
  bind: (fields: readonly Field[], item: Item) => Step,
): Step {
  const steps: Step[] = [];
  for (const item of items) steps.push(bind(steps.at(-1)?.fields ?? input, item));
  return {
    fields: steps.at(-1)?.fields ?? input,
    process: (batch, reject) => steps.reduce((current, step) => step.process(current, reject), batch),
  };
}

/** What stands in a field's place: the new field, and how to make its column of the old one. */
export interface Replacement {
  field: Field;
  column(old: Column, length: number): Column;
}

export function unchanged(field: Field): Replacement {
  return { field, column: (old) => old };
}

/**
 * Replaces each field by none, one or several. Where `replace` gives 'descend', it is asked about the fields inside:
 * those of a struct, also through lists and map values. A struct that is left with no field goes too.
 */
export function reshape(input: readonly Field[], replace: Replacer): Step {
  const { fields, columns } = reshapeFields(input, [], replace);
  return { fields, process: (batch) => ({ ...batch, fields, columns: columns(batch.columns, batch.length) }) };
}

type Replacer = (field: Field, path: readonly string[]) => readonly Replacement[] | 'descend';

function reshapeFields(
  input: readonly Field[],
  parent: readonly string[],
  replace: Replacer,
): { fields: Field[]; columns(old: readonly Column[], length: number): Column[] } {
  const outputs = input.flatMap((field, index) => {
    const path = [...parent, field.name];
    const replacements = replace(field, path);
    return (replacements === 'descend' ? descend(field, path, replace) : replacements).map((made) => ({
      ...made,
      index,
    }));
  });
  return {
    fields: outputs.map((output) => output.field),
    columns: (old, length) => outputs.map(({ column, index }) => column(old[index], length)),
  };
}

function descend(field: Field, path: readonly string[], replace: Replacer): Replacement[] {
  const { type } = field;
  if (type.kind === 'struct') {
    const { fields, columns } = reshapeFields(type.fields, path, replace);
    const column = (old: Column, length: number): Column =>
      old.layout === 'struct' ? { ...old, children: columns(old.children, length) } : old;
    return fields.length === 0 ? [] : [{ field: { ...field, type: { kind: 'struct', fields } }, column }];
  }
  if (type.kind !== 'list' && type.kind !== 'map') return [unchanged(field)];
  return descend(type.kind === 'list' ? type.element : type.value, path, replace).map((inner) => ({
    field: {
      ...field,
      type: type.kind === 'list' ? { ...type, element: inner.field } : { ...type, value: inner.field },
    },
    column(old, length) {
      if (old.layout !== 'list') return old;
      const { elements } = old;
      const count = old.offsets[length];
      if (type.kind === 'list' || elements.layout !== 'struct')
        return { ...old, elements: inner.column(elements, count) };
      const [keys, values] = elements.children;
      return { ...old, elements: { ...elements, children: [keys, inner.column(values, count)] } };
    },
  }));
}
