import { z } from 'zod';
import { defineFormat, type Format } from '../../../core/pipeline/format.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import { registryOptions } from '../registry/options.ts';
import { RegistrySchemas } from '../registry/schemas.ts';
import type { Fault } from '../schemas/cursor.ts';
import { columnsOf, SchemaDecoder, type FindSchema } from '../schemas/decoder.ts';
import { loadSchemaFile, ONE_SCHEMA_SOURCE } from '../schemas/schema-file.ts';
import type { Shape } from '../schemas/shape.ts';
import { containerFiles } from './container.ts';
import { readAvro } from './read.ts';
import { parseAvroSchema } from './schema.ts';

const options = z
  .strictObject({
    registry: registryOptions.optional(),
    schema_file: z.string().optional().describe('An `.avsc` file with the schema of records that have no framing.'),
  })
  .refine(({ registry, schema_file }) => !registry || !schema_file, ONE_SCHEMA_SOURCE);

export const avroFormat = defineFormat({
  type: 'avro',
  description: 'Avro records, with their schema from a registry, a schema file or their container file.',
  options,
  open: openAvro,
});

const NO_SCHEMA: Fault = { cause: 'the record has no schema', fix: 'set format.registry or format.schema_file' };

async function openAvro({ registry, schema_file }: z.output<typeof options>, context: Context): Promise<Format> {
  const schemas = registry && new RegistrySchemas(registry, context, 'AVRO', parseAvroSchema);
  const parse = (text: string): Shape => parseAvroSchema({ text, references: new Map() });
  const fileSchema = schema_file === undefined ? undefined : await loadSchemaFile(schema_file, context, parse);
  const find: FindSchema = (cursor, raw) => {
    if (raw.fileHeader) return raw.fileHeader as Shape;
    return schemas ? schemas.find(cursor) : (fileSchema ?? void cursor.fail(NO_SCHEMA));
  };
  return {
    files: containerFiles(),
    fields: fileSchema && columnsOf(fileSchema),
    prepare: async (raw) => (raw.fileHeader ? undefined : schemas?.prepare(raw)),
    decoder: (fields, newFields) => new SchemaDecoder(find, readAvro, fields, newFields),
  };
}
