import { VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { Format } from '../../../core/pipeline/format.ts';
import type { RegistryOptions } from '../registry/options.ts';
import { RegistrySchemas } from '../registry/schemas.ts';
import { unzigzag, type Cursor, type Fault } from '../schemas/cursor.ts';
import { columnsOf, SchemaDecoder, type FindSchema } from '../schemas/decoder.ts';
import { loadSchemaFile, readText } from '../schemas/schema-file.ts';
import type { Shape } from '../schemas/shape.ts';
import { builtInFile } from './built-in-files.ts';
import { readMessage } from './read.ts';
import { importsIn, parseProtobufSchema, type Message } from './schema.ts';

interface Settings {
  registry?: RegistryOptions;
  schema_file?: string;
  message?: string;
}

const NO_SUCH_MESSAGE: Fault = { cause: 'the message index after the schema id names no message of that schema' };

export async function openProtobuf({ registry, schema_file, message }: Settings, context: Context): Promise<Format> {
  const files = { checkStart: refuseFile };
  if (registry) {
    const schemas = new RegistrySchemas(registry, context, 'PROTOBUF', parseProtobufSchema);
    const find: FindSchema = (cursor) => {
      const messages = schemas.find(cursor);
      return messages && findMessage(cursor, messages);
    };
    return {
      files,
      prepare: (raw) => schemas.prepare(raw),
      decoder: (fields, newFields) => new SchemaDecoder(find, readMessage, fields, newFields),
    };
  }
  const shape = await loadSchemaFile(schema_file as string, context, async (text, location) => {
    const references = await readImports(text, location, context);
    return chooseMessage(parseProtobufSchema({ text, references }), message);
  });
  return {
    files,
    fields: columnsOf(shape),
    decoder: (fields, newFields) => new SchemaDecoder(() => shape, readMessage, fields, newFields),
  };
}

function refuseFile(_start: Uint8Array, label: string): never {
  throw new VarveError('config', `${label} cannot be read as Protobuf, which has no standard file layout`, {
    fix: 'produce the messages to a topic, or convert the file to Avro, Parquet or JSON Lines',
  });
}

/** A count and then a path of indexes into the file's messages. A count of 0 stands for the first message. */
function findMessage(cursor: Cursor, messages: readonly Message[]): Shape | undefined {
  let count = unzigzag(cursor.varint());
  let message = count === 0 ? messages[0] : undefined;
  for (let choices = messages; count > 0 && choices.length > 0; count--) {
    message = choices[unzigzag(cursor.varint())];
    choices = message?.nested ?? [];
  }
  if (message === undefined || count !== 0 || cursor.fault) return void cursor.fail(NO_SUCH_MESSAGE);
  const shape = message.shape();
  return 'cause' in shape ? void cursor.fail(shape) : shape;
}

function chooseMessage(messages: readonly Message[], name: string | undefined): Shape {
  const all = (some: readonly Message[]): Message[] => some.flatMap((message) => [message, ...all(message.nested)]);
  const exact = all(messages).filter(({ fullName }) => fullName === name?.replace(/^\./, ''));
  const named = exact.length > 0 ? exact : all(messages).filter(({ fullName }) => fullName.endsWith(`.${name}`));
  const candidates = name === undefined ? messages : named;
  if (candidates.length !== 1) {
    const names = all(messages).map(({ fullName }) => fullName);
    const cause =
      name === undefined ? `it has ${messages.length} messages` : `${candidates.length} messages are named ${name}`;
    throw new VarveError('config', cause, { fix: `set message to the one that records hold: ${names.join(', ')}` });
  }
  const shape = candidates[0].shape();
  if ('cause' in shape) throw new Error(shape.cause);
  return shape;
}

/** Imports start at the root of a source tree, which may be the file's folder or any folder above it. */
async function readImports(text: string, location: string, context: Context): Promise<Map<string, string>> {
  const folders = [...location.matchAll(/(?<![:/])\/(?!\/)/g)]
    .map(({ index }) => location.slice(0, index + 1))
    .reverse();
  const texts = new Map<string, string>();
  const names = new Set(importsIn(text));
  for (const name of names) {
    for (const folder of builtInFile(name) ? [] : folders) {
      const imported = await readText(folder + name, context);
      if (imported === undefined) continue;
      texts.set(name, imported);
      for (const inner of importsIn(imported)) names.add(inner);
      break;
    }
  }
  return texts;
}
