import type { ConfigProblem, Place } from './problems.ts';

/** A pipeline as written, before its options say which scalars are text and which are numbers. */
export type ConfigNode = MapNode | ListNode | ScalarNode;

export interface MapNode {
  kind: 'map';
  place: Place | undefined;
  entries: readonly MapEntry[];
}

export interface MapEntry {
  key: string;
  place: Place | undefined;
  node: ConfigNode;
  /** A bare word among others in braces, which may be the tail of a secret that has a comma. */
  isStray?: boolean;
}

export interface ListNode {
  kind: 'list';
  place: Place | undefined;
  items: readonly ConfigNode[];
}

export interface ScalarNode {
  kind: 'scalar';
  place: Place | undefined;
  /** As YAML reads it. From code it may be anything, such as a function or a client. */
  value: unknown;
  /** As typed, so that `007` can stay text. */
  text?: string;
  /** The variables that gave its text. */
  variables?: readonly { name: string; value: string }[];
  /** Set when its variables could not be filled in. */
  problems?: readonly ConfigProblem[];
}

export type Path = readonly PropertyKey[];

export const EMPTY_MAP: MapNode = { kind: 'map', place: undefined, entries: [] };

export function treeOfValue(value: unknown): ConfigNode {
  if (Array.isArray(value)) return { kind: 'list', place: undefined, items: value.map(treeOfValue) };
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype) {
    return { kind: 'scalar', place: undefined, value };
  }
  const entries = Object.entries(value).map(([key, child]) => ({ key, place: undefined, node: treeOfValue(child) }));
  return { kind: 'map', place: undefined, entries };
}

export function isBlank(node: ConfigNode): boolean {
  return node.kind === 'scalar' && (node.value === null || node.value === undefined);
}

/** Undefined also for a key with nothing after it. */
export function childOf(node: ConfigNode, key: PropertyKey): ConfigNode | undefined {
  if (node.kind === 'list') return node.items[Number(key)];
  const child = node.kind === 'map' ? node.entries.find((entry) => entry.key === key)?.node : undefined;
  return child && !isBlank(child) ? child : undefined;
}

/** The node at the path, or the last one on the way there. */
export function nearestNode(root: ConfigNode, path: Path): ConfigNode {
  const child = path.length > 0 ? childOf(root, path[0]) : undefined;
  return child ? nearestNode(child, path.slice(1)) : root;
}

export function withoutKeys(node: MapNode, keys: readonly string[]): MapNode {
  return { ...node, entries: node.entries.filter(({ key }) => !keys.includes(key)) };
}

export function textOf(node: ConfigNode): string | undefined {
  if (node.kind !== 'scalar' || isBlank(node)) return undefined;
  return typeof node.value === 'string' ? node.value : node.text;
}

export function scalarsOf(node: ConfigNode): ScalarNode[] {
  if (node.kind === 'scalar') return [node];
  return node.kind === 'list' ? node.items.flatMap(scalarsOf) : node.entries.flatMap((entry) => scalarsOf(entry.node));
}

/** Such as `sink.sort_by[0]`. */
export function formatPath(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '') || 'the pipeline';
}
