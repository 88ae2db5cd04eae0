import { z } from 'zod';
import { locationText, s3Settings } from '../../core/config/options.ts';
import { mapInParallel } from '../../core/parallel.ts';
import type { FileLayout } from '../../core/pipeline/file-layout.ts';
import { defineSource, type SourceContext } from '../../core/pipeline/source.ts';
import { findFiles } from './find.ts';
import { FileReader } from './reader.ts';
import { splitsOf, type FileDetails } from './splits.ts';

const FILES_AT_ONCE = 16;

const options = z.strictObject({
  // Not a `stringList`: file names and patterns such as {a,b} hold commas.
  paths: z
    .union([z.array(locationText).min(1), locationText])
    .transform((paths) => [paths].flat())
    .meta({ title: 'list of text' })
    .describe('Files, folders or patterns such as `logs/**/*.jsonl.gz`, local or `s3://`. Each must match a file.'),
  s3: s3Settings.optional(),
});

export const fileSource = defineSource<z.output<typeof options>, FileDetails>({
  type: 'file',
  description: 'Reads files once each, local or on S3, plain or in .gz or .zip. A run ends when all are stored.',
  options,
  bounded: true,

  async openEnumerator({ paths, s3 }, context) {
    const store = context.runtime.store(s3);
    const layout = await layoutOf(context);
    return {
      replacedCause: 'the file has changed since it was read',
      async discover() {
        const locations = await findFiles(store, paths, context.folder);
        return (await mapInParallel(locations, FILES_AT_ONCE, (location) => splitsOf(store, location, layout))).flat();
      },
      async close() {},
    };
  },

  async openReader({ s3 }, assignments, context) {
    const { runtime, memoryBytes } = context;
    const formatType = context.format.definition.type;
    const layout = await layoutOf(context);
    return new FileReader(assignments, { runtime, store: runtime.store(s3), formatType, layout, memoryBytes });
  },
});

async function layoutOf(context: SourceContext): Promise<FileLayout> {
  const { definition, options } = context.format;
  return (await definition.open(options, context)).files ?? {};
}
