import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { fileSource } from '../../connectors/file/source.ts';
import { SourceProbe, whole } from '../../testing/source-probe.ts';

/** A folder with these files, which is removed after the test. */
export function folderWith(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'varve-files-')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function configured(definition, options = {}) {
  return { definition, options: definition.options.parse(options), moduleUrl: undefined };
}

export function fileProbe(folder: string, paths: string | string[], format) {
  const probe = new SourceProbe({ definition: fileSource, format, context: { folder } }, { paths });
  onTestFinished(() => probe.close());
  return probe;
}

/** The format, opened, and the batches that hold the records of one file. */
export async function readFile(content: string | Uint8Array, format, memoryBytes?: number) {
  const probe = fileProbe(folderWith({ input: content }), 'input', format);
  const [split] = await probe.discover();
  const reader = await probe.openReader([whole(split)], memoryBytes);
  const batches = [];
  for (let at = split.earliest; at < split.end;) {
    const raw = await reader.read();
    if (raw?.length) batches.push(raw);
    at = raw?.spans[0].to ?? at;
  }
  return { format: await format.definition.open(format.options, probe.context), batches };
}
