import { resolve } from 'node:path';
import { messageOf, VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';

export const ONE_SCHEMA_SOURCE = {
  message: 'has both registry and schema_file',
  params: { fix: 'keep registry if records start with a schema id, and schema_file if they do not' },
};

/** A path that starts at the pipeline file's folder, or a URL. */
function schemaLocation(path: string, { folder }: Context): string {
  return /^\w+:\/\//.test(path) ? path : resolve(folder, path);
}

/** Undefined when there is no such file. */
export async function readText(location: string, { runtime }: Context): Promise<string | undefined> {
  const bytes = await runtime.store().read(location);
  return bytes && new TextDecoder().decode(bytes);
}

/** Reads and parses `schema_file`. Whatever is wrong with it is a `config` error that names the file. */
export async function loadSchemaFile<Schema>(
  path: string,
  context: Context,
  parse: (text: string, location: string) => Schema | Promise<Schema>,
): Promise<Schema> {
  const location = schemaLocation(path, context);
  const text = await readText(location, context);
  if (text === undefined) {
    throw new VarveError('config', `the schema file ${location} does not exist`, {
      fix: "correct schema_file; a relative path starts at the pipeline file's folder",
    });
  }
  try {
    return await parse(text, location);
  } catch (cause) {
    if (cause instanceof VarveError && cause.kind !== 'config') throw cause;
    const fix = (cause as VarveError).fix ?? 'mend the file, and save it as UTF-8';
    throw new VarveError('config', `the schema file ${location} cannot be used: ${messageOf(cause)}`, { fix, cause });
  }
}
