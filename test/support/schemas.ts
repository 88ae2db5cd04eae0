// Shorthands for testing the formats whose records have a schema. Other libraries do the encoding.
import protobuf from 'protobufjs';
import { avroEncoder } from '../../bench/data/encodings.ts';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { protobufFormat } from '../../connectors/formats/protobuf/format.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import type { Context } from '../../core/pipeline/component.ts';
import type { Format, FormatDefinition } from '../../core/pipeline/format.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
import { decodeLearning, fieldsOf, plainRows, typesOf } from './decoding.ts';
import { folderWith } from './files.ts';

export { avroEncoder };

/** Retries do not wait. */
export function contextIn(folder = '/'): Context {
  return { pipelineName: 'test', folder, runtime: { ...nodeRuntime(), sleep: async () => {} }, emit() {} };
}

export function openFormat(definition: FormatDefinition<any>, options: unknown, files?: Record<string, string>) {
  return definition.open(definition.options.parse(options), contextIn(files && folderWith(files)));
}

export function avroRecord(fields: Record<string, unknown>, name = 'Row') {
  return { type: 'record', name, fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })) };
}

export function openAvro(schema: unknown) {
  return openFormat(avroFormat, { schema_file: 'row.avsc' }, { 'row.avsc': JSON.stringify(schema) });
}

export function openProtobuf(text: string, message = 'Row') {
  return openFormat(protobufFormat, { schema_file: 'row.proto', message }, { 'row.proto': text });
}

export function protobufEncoder(text: string, message = 'Row') {
  const { root, imports = [] } = protobuf.parse(text, { keepCase: true });
  for (const name of imports) root.addJSON(protobuf.common.get(name)?.nested ?? {});
  const type = root.lookupType(message);
  return (value: object) => type.encode(type.fromObject(value)).finish();
}

/** What a pipeline that adds new fields would store. */
export async function stored(
  format: Format | Promise<Format>,
  records: readonly (Uint8Array | string | null)[],
  declared: Record<string, string> = {},
) {
  const opened = await format;
  const raw = rawBatchOf(records);
  await opened.prepare?.(raw);
  const decoded = decodeLearning(opened, raw, fieldsOf(declared));
  return { types: typesOf(decoded.batch.fields), rows: plainRows(decoded), bad: decoded.bad };
}

/** How `stored` shows a number that a double cannot hold. */
export function exact(digits: string | bigint) {
  return (JSON as any).rawJSON(String(digits));
}
