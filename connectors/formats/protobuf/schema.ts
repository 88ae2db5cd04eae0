import protobuf from 'protobufjs';
import { messageOf, VarveError } from '../../../core/errors.ts';
import type { SchemaText } from '../registry/client.ts';
import type { Fault } from '../schemas/cursor.ts';
import type { Shape } from '../schemas/shape.ts';
import { withinLimits } from '../schemas/targets.ts';
import { builtInFile } from './built-in-files.ts';
import { EXACT_DEFAULT, Shapes } from './shapes.ts';

/** A message of a file, and those declared inside it, in the order that message indexes count them. */
export interface Message {
  fullName: string;
  /** Made on first use: a message that is past a limit must not spoil the others. */
  shape(): Shape | Fault;
  nested: readonly Message[];
}

/** The file's own messages. */
export function parseProtobufSchema({ text, references }: SchemaText): Message[] {
  const root = new protobuf.Root();
  const imports = new Set(addFile(text, root));
  // Taken now, before imports add their messages to the same packages.
  const own = topLevelTypes(root);
  const missing: string[] = [];
  for (const name of references.keys()) imports.add(name);
  for (const name of imports) {
    const file = builtInFile(name) ?? references.get(name);
    if (file === undefined) missing.push(name);
    else if (typeof file !== 'string') root.addJSON(file.nested ?? {});
    else for (const inner of addFile(file, root)) imports.add(inner);
  }
  resolve(root, missing);
  return own.map(messageOfType);
}

export function importsIn(text: string): string[] {
  return addFile(text, new protobuf.Root());
}

/** Returns the file's imports. */
function addFile(text: string, root: protobuf.Root): string[] {
  // The library reads a number as a double, so a long default is repeated as text.
  const exact = text.replace(/([[,]\s*default\s*=\s*)(-?[1-9]\d{15,})(?=\s*[\],])/g, `$1$2, ${EXACT_DEFAULT} = "$2"`);
  const { imports = [], weakImports = [] } = protobuf.parse(exact, root, { keepCase: true });
  return [...imports, ...weakImports];
}

/** A missing import matters only if a field needs it. Most just define options. */
function resolve(root: protobuf.Root, missing: readonly string[]): void {
  // What is still deferred extends a message that is not there, as custom options do.
  for (const extension of root.deferred.splice(0)) extension.parent?.remove(extension);
  try {
    root.resolveAll();
  } catch (cause) {
    if (missing.length === 0) throw cause;
    throw new VarveError('config', `${messageOf(cause)}; these imports were not found: ${missing.join(', ')}`, {
      fix: "put the imported files under the schema file's folder, or under a folder above it",
    });
  }
}

function topLevelTypes(namespace: protobuf.NamespaceBase): protobuf.Type[] {
  return namespace.nestedArray.flatMap((nested) => {
    if (nested instanceof protobuf.Type) return [nested];
    return nested instanceof protobuf.Namespace ? topLevelTypes(nested) : [];
  });
}

function messageOfType(type: protobuf.Type): Message {
  let shape: Shape | Fault | undefined;
  return {
    fullName: type.fullName.slice(1),
    shape: () => (shape ??= shapeOf(type)),
    nested: topLevelTypes(type).map(messageOfType),
  };
}

function shapeOf(type: protobuf.Type): Shape | Fault {
  try {
    return withinLimits(new Shapes().message(type));
  } catch (error) {
    return { cause: `the message ${type.fullName.slice(1)} cannot be used: ${messageOf(error)}` };
  }
}
