import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { formatBytes, MiB } from '../units.ts';
import type { ConfigProblem, Place } from './problems.ts';
import { scalarsOf, type ConfigNode, type ScalarNode } from './tree.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}|file:((?:(?!\$\{)[^}])+)\})?/g;
const MAX_SECRET_BYTES = MiB;

/**
 * Fills in `${NAME}`, `${NAME:-default}` and `${file:PATH}`, whose path starts at `folder`. It runs on parsed scalars,
 * so no value can change the file's structure.
 */
export function fillVariables(template: string, place: Place, env: Environment, folder = '.'): ScalarNode {
  const variables: { name: string; value: string }[] = [];
  const problems: ConfigProblem[] = [];
  const text = template.replace(REFERENCE, fill);
  // `${NAME:-}` is the way to leave an option out.
  const value = text === '' && variables.length === 0 ? null : text;
  return { kind: 'scalar', place, value, text, variables, problems };

  function fillFromFile(whole: string, path: string): string {
    try {
      const value = readSecret(resolve(folder, path));
      variables.push({ name: `file:${path}`, value });
      return value;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const fix = "give the path of a readable text file, in full or from the pipeline file's folder";
      problems.push({ place, cause: `the file ${path} cannot be read (${code ?? message})`, fix });
      return whole;
    }
  }

  function fill(whole: string, name?: string, fallback?: string, path?: string): string {
    if (whole === '$${') return '${';
    if (path !== undefined) return fillFromFile(whole, path.trim());
    if (name === undefined) {
      const fix = 'write ${NAME}, ${NAME:-default} or ${file:PATH}, or $${ for the two characters themselves';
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

/** Editors and `echo` add a byte-order mark or a last line break, which are no part of the value. */
function readSecret(path: string): string {
  const found = statSync(path);
  if (!found.isFile()) throw new Error('it is not a regular file');
  if (found.size > MAX_SECRET_BYTES) throw new Error(`it is over ${formatBytes(MAX_SECRET_BYTES)}`);
  const text = new TextDecoder().decode(readFileSync(path)).replace(/[\r\n]+$/, '');
  if (text.includes('\uFFFD') || text.includes('\0')) throw new Error('it is not UTF-8 text');
  return text;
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
