import { z } from 'zod';
import type { Context } from '../../../core/pipeline/component.ts';
import type { Format } from '../../../core/pipeline/format.ts';
import { framedJson } from '../registry/framed-json.ts';
import { registryOptions, type RegistryOptions } from '../registry/options.ts';
import { EnvelopeDecoder } from './envelope-decoder.ts';

/** The options of the json format for records that bring a schema. */
export const jsonSchemaOptions = {
  registry: registryOptions.optional(),
  envelope: z
    .literal('connect')
    .optional()
    .describe('For `{"schema": ..., "payload": ...}` records, as Kafka Connect and Debezium write them.'),
};

interface Options {
  registry?: RegistryOptions;
  envelope?: 'connect';
}

export const ONE_JSON_SCHEMA_SOURCE = [
  ({ registry, envelope }: Options): boolean => !registry || !envelope,
  { message: 'has both registry and envelope', params: { fix: 'keep the one that the producer uses' } },
] as const;

/** `plain` decodes bare JSON objects. */
export function withJsonSchemas({ registry, envelope }: Options, context: Context, plain: Format): Format {
  if (registry) return framedJson(registry, context, plain);
  return envelope ? { ...plain, decoder: (fields, newFields) => new EnvelopeDecoder(plain, fields, newFields) } : plain;
}
