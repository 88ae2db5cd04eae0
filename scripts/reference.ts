// Writes the configuration reference and the editor schema from the components' own declarations.
import { writeFile } from 'node:fs/promises';
import { generatedFiles } from './reference/files.ts';

for (const [url, text] of await generatedFiles()) await writeFile(url, text);
