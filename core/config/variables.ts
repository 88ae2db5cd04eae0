import type { ConfigProblem, Place } from './problems.ts';
import { scalarsOf, type ConfigNode, type ScalarNode } from './tree.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Fills in `${NAME}` and `${NAME:-default}`. It runs on parsed scalars, so no value can change the file's structure. */
export function fillVariables(template: string, place: Place, env: Environment): ScalarNode {
  const variables: { name: string; value: string }[] = [];
  const problems: ConfigProblem[] = [];
  const text = template.replace(/\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\})?/g, fill);
  // `${NAME:-}` is the way to leave an option out.
  const value = text === '' && variables.length === 0 ? null : text;
  return { kind: 'scalar', place, value, text, variables, problems };

  function fill(whole: string, name: string | undefined, fallback: string | undefined): string {
    if (whole === '$${') return '${';
    if (name === undefined) {
      const fix = 'write ${NAME} or ${NAME:-default}, or $${ for the two characters themselves';
      problems.push({ place, cause: '"${" does not start a variable here', fix });
      return whole;
    }
    const given = Object.hasOwn(env, name) ? env[name] : undefined;
    if (!given && fallback !== undefined) return fallback;
    if (given === undefined) {
      const fix = `set it, or give a default: \${${name}:-value}`;
      problems.push({ place, cause: `the variable ${name} is not set`, fix });
      return whole;
    }
    variables.push({ name, value: given });
    return given;
  }
}

/** A problem with a node, which names variables in place of their values, because any of them may be a secret. */
export function problemAt(node: ConfigNode, cause: string, fix: string): ConfigProblem {
  const variables = scalarsOf(node).flatMap((scalar) => scalar.variables ?? []);
  const hide = (message: string): string => variables.reduce(hideVariable, message);
  return { place: node.place, cause: hide(cause), fix: hide(fix) };
}

/** Shorter values would match parts of ordinary words. They are hidden only where a message quotes them. */
const SHORTEST_HIDDEN_ANYWHERE = 6;

function hideVariable(message: string, { name, value }: { name: string; value: string }): string {
  const hidden = value.length < SHORTEST_HIDDEN_ANYWHERE ? message : message.replaceAll(value, () => `\${${name}}`);
  return hidden.replace(/"([^"]+)"/g, (quoted, inner: string) =>
    value.toLowerCase().includes(inner.toLowerCase()) ? `"\${${name}}"` : quoted,
  );
}
