import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { VarveError } from '../errors.ts';
import { formatBytes, MiB } from '../units.ts';

const MAX_PIPELINE_BYTES = MiB;

const READ_FAULTS: Record<string, [cause: string, fix: string]> = {
  ENOENT: ['does not exist', 'check the path, or draft a pipeline file with `varve init`'],
  EISDIR: ['is a folder, not a pipeline file', 'name the YAML file'],
  EACCES: ['may not be read by this user', "change the file's permissions"],
};

export async function readPipelineFile(file: string): Promise<string> {
  const refuse = (cause: string, fix: string): never => {
    throw new VarveError('config', `${file} ${cause}`, { fix });
  };
  const bytes = await buffer(createReadStream(file, { end: MAX_PIPELINE_BYTES })).catch(
    ({ code = '' }: NodeJS.ErrnoException) =>
      refuse(...(READ_FAULTS[code] ?? [`cannot be read (${code})`, 'check the path'])),
  );
  if (bytes.length > MAX_PIPELINE_BYTES) {
    refuse(`is over ${formatBytes(MAX_PIPELINE_BYTES)}, the limit for a pipeline file`, 'name the YAML file, not data');
  }
  const text = new TextDecoder().decode(bytes);
  const damaged = text.split('\n').findIndex((line) => line.includes('\uFFFD') || line.includes('\0'));
  if (damaged >= 0) refuse(`is not UTF-8 text (line ${damaged + 1})`, 'save it as UTF-8');
  return text;
}
