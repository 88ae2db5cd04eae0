import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { builtInComponents } from '../../components.ts';
import { editorSchema } from '../../scripts/reference/editor-schema.ts';
import { renderReference } from '../../scripts/reference/markdown.ts';

const components = await Promise.all(builtInComponents.map((entry) => entry.load()));
const read = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8');
const FIX = 'run: node scripts/reference.ts';

test('the reference is up to date', () => {
  expect(read('reference.md'), FIX).toBe(renderReference(components));
});

test('the editor schema is up to date', () => {
  expect(JSON.parse(read('pipeline.schema.json')), FIX).toEqual(editorSchema(components));
});
