import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { leastMemoryBytes } from '../core/pipeline/memory.ts';
import { formatBytes } from '../core/units.ts';
import { loadPipeline } from '../index.ts';
import { workspace } from './support/cli.ts';

const ROOT = join(import.meta.dirname, '..');
const PAGES = ['README.md', ...globSync('docs/*.md', { cwd: ROOT })];
const CODE_BLOCK = /^ *```(\w*)\n(.*?)^ *```/gms;
/** `cli/main.ts` gives these to every command. */
const COMMON_FLAGS = ['--help', '--json', '--log-level', '--log-format'];

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const proseOf = (page) => read(page).replace(CODE_BLOCK, '');
const all = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);
const blocksOf = (page, language) =>
  [...read(page).matchAll(CODE_BLOCK)].filter((match) => match[1] === language).map((match) => match[2]);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  all(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function resolves(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(ROOT, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test('links lead to pages and headings that exist, and the README lists every page', () => {
  const links = PAGES.flatMap((page) => all(proseOf(page), /\]\((?!https?:)(.+?)\)/g).map((link) => ({ page, link })));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(({ page, link }) => !resolves(page, link))).toEqual([]);
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`](${page}`))).toEqual([]);
});

test('the source files and scripts that the pages name exist', () => {
  const text = PAGES.map(read).join('\n');
  const paths = all(text, /[` ]((?:core|connectors|sinks|cli|scripts|deploy|bench|test)\/[\w./-]*\w)/g);
  expect(paths).toContain('core/pipeline/stint.ts');
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
  const { scripts } = JSON.parse(read('package.json'));
  expect(all(text, /npm run (?:-s )?([\w:]+)/g).filter((script) => !(script in scripts))).toEqual([]);
});

test('every command that a page shows exists, with its flags', async () => {
  const lines = PAGES.flatMap((page) => [
    ...all(proseOf(page), /`(varve [a-z][^`]*)`/g),
    ...blocksOf(page, 'sh').flatMap((block) => all(block.replaceAll('\\\n', ''), /^ *(varve [a-z][^#\n]*)/gm)),
  ]);
  expect(lines.length).toBeGreaterThan(100);
  for (const line of lines) {
    const command = new Command();
    (await import(`../cli/${line.split(/\s+/)[1]}.ts`)).define(command);
    const known = [...COMMON_FLAGS, ...command.options.map(({ long }) => long)];
    expect(known, line).toEqual(expect.arrayContaining(all(line, /\s(--[a-z-]+)/g)));
  }
});

const examples = PAGES.flatMap((page) =>
  blocksOf(page, 'yaml').map((yaml, index) => ({ page, number: index + 1, yaml })),
);

test.each(examples)('YAML example $number of $page loads', async ({ page, yaml }) => {
  // Most show only a part of a pipeline, and one shows only a part of a sink.
  const { catalog, ...shown } = parse(yaml);
  const sink = catalog ? { table: 'db.clicks', catalog } : { table: 'lake' };
  const [plugin] = blocksOf(page, 'ts').filter((code) => code.includes('defineMap('));
  const { path } = workspace({
    'p.yaml': stringify({ name: 'example', sink, ...shown }).replace(/\$\{file:.*?\}/g, '${SECRET}'),
    'section.ts': plugin?.replace("'varve'", JSON.stringify(join(ROOT, 'index.ts'))) ?? '',
  });
  const valueOf = (name) => (name === 'REGISTRY' ? 'http://localhost:8081' : 'a-value-long-enough-for-a-key');
  const env = Object.fromEntries([...all(yaml, /\$\{(\w+)\}/g), 'SECRET'].map((name) => [name, valueOf(name)]));
  await expect(loadPipeline(path('p.yaml'), { env })).resolves.toHaveProperty('sink');
});

test('the README states the least memory that a process needs', () => {
  expect(read('README.md')).toContain(`at least ${formatBytes(leastMemoryBytes(1))}`);
});
