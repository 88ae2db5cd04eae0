import { createRequire } from 'node:module';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, VarveError } from '../errors.ts';
import type { Component, ComponentKind } from '../pipeline/component.ts';
import { DEFAULT_TYPES } from './top-level.ts';

/** A component that a pipeline may name. Its code is loaded only when one does. */
export interface ComponentEntry {
  kind: ComponentKind;
  type: string;
  /** See `Configured.moduleUrl`. */
  moduleUrl: string | undefined;
  load(): Promise<Component>;
}

export function entryOf(definition: Component, moduleUrl?: string): ComponentEntry {
  return { kind: definition.kind, type: definition.type, moduleUrl, load: async () => definition };
}

export function lazyEntry(kind: ComponentKind, type: string, moduleUrl: string): ComponentEntry {
  async function load(): Promise<Component> {
    const found = componentsIn(await import(moduleUrl)).find((each) => each.kind === kind && each.type === type);
    if (!found) throw new VarveError('internal', `${moduleUrl} exports no ${kind} of type ${type}`);
    return found;
  }
  return { kind, type, moduleUrl, load };
}

/** The components that a user's module exports. */
export async function loadPlugin(specifier: string, folder: string): Promise<ComponentEntry[]> {
  const moduleUrl = pathToFileURL(locatePlugin(specifier, folder)).href;
  const exports = await import(moduleUrl).catch((error: unknown) => {
    const fix =
      (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_MODULE_NOT_FOUND'
        ? 'correct the import, or install the package in the folder of the plugin or one above it; for varve itself, see docs/install.md'
        : 'run the module with node to see the fault; TypeScript must use erasable syntax only';
    throw new VarveError('config', `"${specifier}" did not load: ${messageOf(error)}`, { fix, cause: error });
  });
  const definitions = componentsIn(exports);
  if (definitions.length === 0) {
    const fix = 'export what defineSource, defineFormat, defineProcessor or defineSink returns';
    throw new VarveError('config', `"${specifier}" exports no component`, { fix });
  }
  return definitions.map((definition) => entryOf(definition, moduleUrl));
}

function locatePlugin(specifier: string, folder: string): string {
  const path = resolve(folder, specifier);
  try {
    return createRequire(join(folder, 'pipeline.yaml')).resolve(existsSync(path) ? path : specifier);
  } catch (cause) {
    const fix = `give a path that starts at ${folder}, or install the package there`;
    throw new VarveError('config', `"${specifier}" is not a file or an installed package`, { fix, cause });
  }
}

function componentsIn(exports: Record<string, unknown>): Component[] {
  return [...new Set(Object.values(exports).flat())].filter((value): value is Component => {
    const { kind, type, options } = (value ?? {}) as Partial<Component>;
    return Object.hasOwn(DEFAULT_TYPES, kind ?? '') && typeof type === 'string' && options !== undefined;
  });
}
