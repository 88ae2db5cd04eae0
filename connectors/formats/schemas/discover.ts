import { childrenOf, isPrimitive, widensTo, withChildren, type Field } from '../../../core/columns/types.ts';
import type { NewFieldPolicy } from '../../../core/pipeline/format.ts';

/** What a writer's fields have and the known ones lack: new fields inside their parents, and wider types. */
export function discover(offered: readonly Field[], known: readonly Field[], policy: NewFieldPolicy): Field[] {
  const byName = new Map(known.map((field) => [field.name, field]));
  return offered.flatMap((field) => {
    const existing = byName.get(field.name);
    if (existing === undefined) return policy === 'add' ? [field] : [];
    if (existing.inferred && widensTo(existing.type, field.type)) return [field];
    if (isPrimitive(field.type) || field.type.kind !== existing.type.kind) return [];
    const before = childrenOf(existing.type);
    const found = discover(childrenOf(field.type), before, policy);
    if (found.length === 0) return [];
    // A map needs both its key and its value, changed or not.
    const children =
      field.type.kind === 'map' ? before.map((child) => found.find(({ name }) => name === child.name) ?? child) : found;
    return [{ ...field, type: withChildren(field.type, children) }];
  });
}
