import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, VarveError } from '../../core/errors.ts';

const MARKER = '.made-by-varve-demo';

/** Makes the folder, or clears what an earlier demo `made` in it. Any other folder that holds files is refused. */
export async function prepareDemoFolder(folder: string, made: readonly string[]): Promise<void> {
  const fix = 'name another folder: varve demo FOLDER';
  await mkdir(folder, { recursive: true }).catch((cause: unknown) => {
    throw new VarveError('config', `cannot make the folder ${folder}: ${messageOf(cause)}`, { fix, cause });
  });
  const names = await readdir(folder);
  if (names.length > 0 && !names.includes(MARKER)) {
    throw new VarveError('config', `${folder} holds files that the demo did not make`, { fix });
  }
  await writeFile(join(folder, MARKER), `Each demo deletes these and makes them again: ${made.join(', ')}\n`);
  for (const name of made) await rm(join(folder, name), { recursive: true, force: true });
}
