import { builtInComponents } from '../../components.ts';
import { renderReference } from './markdown.ts';
import { editorSchema } from './editor-schema.ts';

/** What each generated file should hold. */
export async function generatedFiles(): Promise<[URL, string][]> {
  const components = await Promise.all(builtInComponents.map((entry) => entry.load()));
  const docs = new URL('../../docs/', import.meta.url);
  return [
    [new URL('reference.md', docs), renderReference(components)],
    [new URL('pipeline.schema.json', docs), `${JSON.stringify(editorSchema(components), undefined, 2)}\n`],
  ];
}
