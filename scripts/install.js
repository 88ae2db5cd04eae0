// Runs `npm ci` unless node_modules already matches the lockfile. Plain JavaScript, since it runs on the machine's
// own Node, which may be as old as 20: the newer one that varve needs is among the packages that it installs.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

function packagesIn(lockfile) {
  const path = join(root, lockfile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

function isUpToDate() {
  // npm writes this record last, so it is absent after an install that was cut short.
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(([path, wanted]) => {
    if (path === '') return true;
    // Optional packages are mostly binaries for other platforms.
    if (!installed[path]) return wanted.optional === true;
    return installed[path].version === wanted.version && existsSync(join(root, path));
  });
}

if (!isUpToDate()) {
  console.error('Installing packages ...');
  const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund --loglevel=error', {
    cwd: root,
    shell: true,
    stdio: ['ignore', process.stderr, process.stderr],
  });
  process.exitCode = status ?? 1;
}
