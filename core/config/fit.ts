import type { ConfigProblem } from './problems.ts';
import { choicesOf, formsOf, propertiesOf, type Shape } from './shape.ts';
import { suggest } from './suggest.ts';
import { childOf, formatPath, isBlank, textOf } from './tree.ts';
import type { ConfigNode, MapEntry, MapNode, Path, ScalarNode } from './tree.ts';

/**
 * The value of a node, read the way its shape asks: `007` stays text where text is wanted, a variable becomes a number
 * where a number is, and one item stands for a list of one. Unknown keys are reported, and left out or corrected.
 */
export function fitToShape(node: ConfigNode, forms: readonly Shape[], path: Path, problems: ConfigProblem[]): unknown {
  const lists = forms.filter((form) => form.type === 'array');
  const itemForms = lists.flatMap((form) => formsOf(Array.isArray(form.items) ? undefined : form.items));
  if (node.kind === 'list') {
    return node.items.map((item, index) => fitToShape(item, itemForms, [...path, index], problems));
  }
  if (lists.length > 0 && lists.length === forms.length) return [fitToShape(node, itemForms, path, problems)];
  return node.kind === 'map' ? fitMap(node, forms, path, problems) : fitScalar(node, forms);
}

function fitScalar(node: ScalarNode, forms: readonly Shape[]): unknown {
  const { value, text } = node;
  if (text === undefined) return value;
  const choice = choiceFor(text, forms);
  if (choice !== undefined) return choice;
  const takes = (...types: string[]): boolean => forms.some((form) => types.includes(form.type as string));
  if (typeof value === 'number' && takes('number', 'integer')) return value;
  if (takes('boolean') && /^(true|yes|on|false|no|off)$/i.test(text)) {
    if (typeof value === 'boolean' || !takesAnyText(forms)) return /^(true|yes|on)$/i.test(text);
  }
  if (takesAnyText(forms)) return text === '' ? value : text;
  if (takes('number', 'integer') && /^-?\d+([_,]\d{3})*(\.\d+)?$/.test(text.trim())) {
    // "1,500" is one and a half in much of the world.
    if (!/^-?\d+,\d+$/.test(text.trim())) return Number(text.replace(/[_,]/g, ''));
  }
  return value;
}

function takesAnyText(forms: readonly Shape[]): boolean {
  return forms.some((form) => form.type === 'string' && choicesOf(form).length === 0);
}

function choiceFor(text: string, forms: readonly Shape[]): unknown {
  return forms.flatMap(choicesOf).find((choice) => String(choice).toLowerCase() === text.toLowerCase());
}

function fitMap(node: MapNode, forms: readonly Shape[], path: Path, problems: ConfigProblem[]): object {
  const blocks = forms.filter((form) => form.type === 'object');
  const matching = blocks.filter((form) => !contradicts(node, form));
  const candidates = matching.length > 0 ? matching : blocks;
  const known = [...new Set(candidates.flatMap((form) => [...propertiesOf(form).keys()]))];
  const isClosed = matching.length > 0 && matching.every((form) => form.additionalProperties === false);
  const fitted = new Map<string, unknown>();
  for (const entry of node.entries) {
    const key = isClosed && !known.includes(entry.key) ? reportUnknown(entry, node, known, path, problems) : entry.key;
    if (key === undefined) continue;
    const childForms = candidates.flatMap((form) => {
      const shape = propertiesOf(form).get(key) ?? form.additionalProperties;
      return shape === false ? [] : formsOf(shape);
    });
    if (known.includes(key) && isLeftOut(entry.node, childForms)) continue;
    fitted.set(key, fitToShape(entry.node, childForms, [...path, key], problems));
  }
  return Object.fromEntries(fitted);
}

/** An option with no value is left out, unless `null` is one of its choices. */
function isLeftOut(node: ConfigNode, forms: readonly Shape[]): boolean {
  if (node.kind !== 'scalar' || !isBlank(node)) return false;
  return choiceFor(node.text ?? '', forms) === undefined && !forms.some((form) => form.type === 'null');
}

/** Whether a key such as `type` picks another branch of a union. */
function contradicts(node: MapNode, form: Shape): boolean {
  return [...propertiesOf(form)].some(([key, shape]) => {
    const child = childOf(node, key);
    const text = child && textOf(child);
    return shape.const !== undefined && text !== undefined && choiceFor(text, [shape]) === undefined;
  });
}

/** Returns the key that was likely meant, so that one slip is not also reported as a missing option. */
function reportUnknown(
  entry: MapEntry,
  parent: MapNode,
  known: readonly string[],
  path: Path,
  problems: ConfigProblem[],
): string | undefined {
  const { key, place } = entry;
  if (entry.isStray) {
    const fix = 'write "key: value", with the space, and put a value that holds a comma in quotes';
    problems.push({ place, cause: `${formatPath(path)} has text here that is not a key and a value`, fix });
    return undefined;
  }
  const unused = known.filter((name) => !parent.entries.some((other) => other.key === name));
  const meant = suggest(key, unused);
  const otherwise = known.length > 0 ? `check its indentation, or use one of: ${known.join(', ')}` : 'remove it';
  const fix = meant ? `rename it to "${meant}"` : otherwise;
  problems.push({ place, cause: `${formatPath(path)} has no option "${key}"`, fix });
  return meant;
}
