import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { PYTHON, SERVICES_HOME } from '../../scripts/services/install.ts';

const MODULES = join(import.meta.dirname, '../python');

/**
 * Runs Python in the project's environment and returns what the code sets as `result`.
 * The code may be indented, sees `input` and `readers`, and can import anything in test/python.
 * Values that JSON cannot hold come back as text: see `to_json` in test/python/run.py. Bigints in `input` arrive as ints.
 */
export async function python<Result = any>(code: string, input?: unknown): Promise<Result> {
  // Engines print to standard output and leave files in the working folder, so both are kept out of the way.
  const folder = await mkdtemp(join(tmpdir(), 'varve-python-'));
  try {
    await writeFile(join(folder, 'request.json'), JSON.stringify({ code, input: input ?? null }, keepBigints));
    await promisify(execFile)(PYTHON, ['-B', join(MODULES, 'run.py')], {
      cwd: folder,
      env: { ...process.env, SERVICES_HOME, TZ: 'UTC' },
      maxBuffer: 1 << 28,
    });
    return JSON.parse(await readFile(join(folder, 'result.json'), 'utf8'));
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** As `python` spells values. */
export function spelled(value: any): any {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('hex');
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (Array.isArray(value)) return value.map(spelled);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, spelled(member)]));
}

function keepBigints(_key: string, value: unknown) {
  return typeof value === 'bigint' ? (JSON as any).rawJSON(String(value)) : value;
}
