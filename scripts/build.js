// Compiles to dist/, which only the packed package uses. Plain JavaScript, since npm runs it on the machine's own Node.
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('..', import.meta.url);

// What was built from sources that have since gone must not be packed.
rmSync(new URL('dist', root), { recursive: true, force: true });
const { status } = spawnSync('tsc --project tsconfig.build.json', {
  cwd: fileURLToPath(root),
  shell: true,
  stdio: ['ignore', process.stderr, process.stderr],
});
if (status !== 0) console.error('The build failed. It needs the development packages: run `npm ci --include=dev`.');
process.exitCode = status ?? 1;
