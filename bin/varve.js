#!/usr/bin/env node
// Plain JavaScript, so that a Node too old for the rest can still say so.
import { existsSync } from 'node:fs';
import module from 'node:module';
import { fileURLToPath } from 'node:url';

const [major, minor] = process.versions.node.split('.').map(Number);

if (major >= 24 || (major === 22 && minor >= 22)) {
  const { directory } = module.enableCompileCache();
  // Worker threads use the cache only when this is set.
  if (directory && !process.env.NODE_COMPILE_CACHE) process.env.NODE_COMPILE_CACHE = directory;
  // Node strips no types under node_modules, so the package ships compiled files and no sources.
  const source = new URL('../cli/main.ts', import.meta.url);
  const entry = existsSync(source) ? source : new URL('../dist/cli/main.js', import.meta.url);
  import(entry.href).then(({ main }) => main(process.argv.slice(2)));
} else {
  const quote = (word) => (/^[\w./=:@-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`);
  const words = [fileURLToPath(import.meta.url), ...process.argv.slice(2)].map(quote).join(' ');
  console.error(`varve needs Node 22.22 or 24 and later, not ${process.version}. Run: npx --yes node@24 ${words}`);
  process.exitCode = 1;
}
