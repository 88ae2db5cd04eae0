import type { Component, ComponentKind } from '../pipeline/component.ts';
import type { Configured } from '../pipeline/pipeline.ts';
import type { ConfigProblem } from './problems.ts';
import type { ComponentEntry } from './registry.ts';
import { chooseFrom } from './suggest.ts';
import { DEFAULT_TYPES } from './top-level.ts';
import { childOf, formatPath, scalarsOf, textOf, withoutKeys, type ConfigNode, type Path } from './tree.ts';
import { validate } from './validate.ts';
import { problemAt } from './variables.ts';

/** A component with the part of the file that set it up. */
export interface Block<Definition extends Component> {
  configured: Configured<Definition>;
  node: ConfigNode;
  path: Path;
}

/** Reads `{type: ..., ...options}`, or a bare type. Undefined when too much is wrong to go on with it. */
export async function readComponentBlock<Definition extends Component>(
  kind: Definition['kind'],
  node: ConfigNode,
  path: Path,
  entries: readonly ComponentEntry[],
  problems: ConfigProblem[],
): Promise<Block<Definition> | undefined> {
  const typeNode = node.kind === 'map' ? childOf(node, 'type') : node;
  const ofKind = entries.filter((entry) => entry.kind === kind);
  const type = typeNode ? textOf(typeNode) : DEFAULT_TYPES[kind as ComponentKind];
  const entry = ofKind.find((each) => each.type.toLowerCase() === type?.toLowerCase());
  const types = ofKind.map((each) => each.type);
  if (!entry) {
    problems.push(...typeProblems(typeNode ?? node, type, path, types));
    return undefined;
  }
  const definition = (await entry.load()) as Definition;
  const optionsNode = withoutKeys(node.kind === 'map' ? node : { kind: 'map', place: node.place, entries: [] }, [
    'type',
  ]);
  const found: ConfigProblem[] = [];
  const options = validate(optionsNode, definition.options, path, found);
  problems.push(...found);
  if (options !== undefined) return { configured: { definition, options, moduleUrl: entry.moduleUrl }, node, path };
  if (!typeNode && types.length > 1 && found.length > 1) {
    const cause = `${formatPath(path)} has no "type", so it is read as ${entry.type}`;
    problems.push(problemAt(node, cause, `if that is wrong, add one of: ${types.join(', ')}`));
  }
  return undefined;
}

function typeProblems(node: ConfigNode, type: string | undefined, path: Path, types: string[]): ConfigProblem[] {
  const unset = scalarsOf(node).flatMap((scalar) => scalar.problems ?? []);
  if (unset.length > 0) return unset;
  const name = formatPath(path);
  if (type !== undefined) {
    // Anything longer than a word is a misplaced value, perhaps a URL with a password.
    const cause = /^[\w-]+$/.test(type) ? `${name} has no type "${type}"` : `${name} does not name a type`;
    return [problemAt(node, cause, chooseFrom(type, types))];
  }
  const cause = node.kind === 'map' ? `${name} needs "type"` : `${name} must be one block of options`;
  return [problemAt(node, cause, `write "type: NAME" and its options under it, with one of: ${types.join(', ')}`)];
}
