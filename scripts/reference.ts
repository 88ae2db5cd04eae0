// Writes the configuration reference and the editor schema from the components' own declarations.
import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { builtInComponents } from '../components.ts';
import { editorSchema } from './reference/editor-schema.ts';
import { renderReference } from './reference/markdown.ts';

const root = join(import.meta.dirname, '..');
const schemaFile = join(root, 'docs/pipeline.schema.json');
const components = await Promise.all(builtInComponents.map((entry) => entry.load()));

await writeFile(join(root, 'docs/reference.md'), renderReference(components));
await writeFile(schemaFile, JSON.stringify(editorSchema(components), undefined, 2));
execFileSync(join(root, 'node_modules/.bin/oxfmt'), [schemaFile], { cwd: root });
