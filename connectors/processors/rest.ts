import { REST_FIELD, type DataType, type Field } from '../../core/columns/types.ts';
import { toPlain } from '../../core/columns/text.ts';
import { overScalars } from '../../core/expression/kernels.ts';
import { columnNamed } from '../../core/expression/nested.ts';
import type { Step } from '../../core/pipeline/processor.ts';
import { isRest, sameName, type Path } from './paths.ts';
import { reshape, unchanged } from './steps.ts';

/** Keys and values in order. */
export type Entries = [key: string, value: unknown][];

/** What stands in the place of one key of `_rest`. With 'descend', the keys inside it are asked about. */
export type RestEdit = (path: Path, value: unknown) => Entries | 'descend';

/**
 * `_rest` mirrors the record, so a processor that renames or hides columns must do the same there. Otherwise a value
 * that did not fit its column would slip past a later mask.
 */
export function editRest(input: readonly Field[], edit: RestEdit): Step {
  const record: DataType = { kind: 'struct', fields: input };
  const edited = overScalars(REST_FIELD.type, [columnNamed(REST_FIELD)], (text: string) => {
    const result = editInside(toPlain(text, REST_FIELD.type), [], record, edit);
    return result === undefined ? null : JSON.stringify(result);
  });
  return reshape(input, (field, path) => {
    if (!isRest(path)) return [unchanged(field)];
    return [
      { field, column: (old, length) => edited.evaluate({ length, nowMs: 0, column: () => old, fail: () => {} }) },
    ];
  });
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Undefined when nothing is left. */
function editInside(value: unknown, path: Path, type: DataType | undefined, edit: RestEdit): unknown {
  if (Array.isArray(value)) {
    const inner = type?.kind === 'list' ? type.element.type : type;
    return value.map((element) => editInside(element, path, inner, edit) ?? null);
  }
  // A plain value where fields were expected may be any of them, so a processor that hides one gets the last word.
  if (!isObject(value)) return edit([...path, UNKNOWN_KEY], value).length > 0 ? value : undefined;
  const entries = Object.entries(value).flatMap(([key, inner]): Entries => {
    const isMap = type?.kind === 'map';
    const innerPath = isMap ? path : [...path, key];
    const replacement = isMap ? 'descend' : edit(innerPath, inner);
    if (replacement !== 'descend') return replacement;
    const field = type?.kind === 'struct' ? type.fields.find(({ name }) => sameName(name, key)) : undefined;
    const edited = editInside(inner, innerPath, isMap ? type.value.type : field?.type, edit);
    return edited === undefined ? [] : [[key, edited]];
  });
  return entries.length > 0 ? toObject(entries) : undefined;
}

/** Stands for whichever field a misplaced plain value might be. */
export const UNKNOWN_KEY = '';

/** Whether a value at `path` might be the hidden field: it stands where the field's parent should, flattened or not. */
export function mayBe(path: Path, hidden: readonly Path[]): boolean {
  if (path.length > 1) return path.at(-1) === UNKNOWN_KEY;
  const key = path[0].toLowerCase();
  return (
    /[^\p{L}\p{N}]$/u.test(key) &&
    hidden.some(([name]) => name.length > key.length && name.toLowerCase().startsWith(key))
  );
}

/** Values that end up under one key are all kept, as a list. */
function toObject(entries: Entries): Record<string, unknown> {
  const groups = [...Map.groupBy(entries, ([key]) => key)];
  return Object.fromEntries(
    groups.map(([key, group]) => [key, group.length === 1 ? group[0][1] : group.map(([, value]) => value)]),
  );
}
