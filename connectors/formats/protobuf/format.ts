import { z } from 'zod';
import { defineFormat } from '../../../core/pipeline/format.ts';
import { registryOptions } from '../registry/options.ts';
import { ONE_SCHEMA_SOURCE } from '../schemas/schema-file.ts';

const options = z
  .strictObject({
    registry: registryOptions.optional(),
    schema_file: z.string().optional().describe('A `.proto` file with the schema of records that have no framing.'),
    message: z.string().optional().describe('The message in `schema_file` that records hold, if it has several.'),
  })
  .refine(({ registry, schema_file }) => !registry || !schema_file, ONE_SCHEMA_SOURCE)
  .refine(({ registry, schema_file }) => registry || schema_file, {
    message: 'names no schema',
    params: { fix: 'add registry: { url: ... }, or schema_file' },
  })
  .refine(({ message, schema_file }) => !message || schema_file, {
    message: 'has a message but no schema_file',
    params: { fix: 'remove it: with a registry, each record names its own message' },
  });

export const protobufFormat = defineFormat({
  type: 'protobuf',
  description: 'Protobuf messages, with their schema from a registry or a schema file.',
  options,
  // Loaded on demand, so that other pipelines do not pay for the schema parser in every thread.
  open: async (settings, context) => (await import('./open.ts')).openProtobuf(settings, context),
});
