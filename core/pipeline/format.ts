import type { ColumnBatch } from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import type { Component, Context } from './component.ts';
import type { FileLayout } from './file-layout.ts';
import type { RawBatch } from './source.ts';

export interface FormatDefinition<Options = unknown> extends Component<'format', Options> {
  /** Whether, with these options, no field can come from a registry or a schema file, so only declared ones are known. */
  schemaless?(options: Options): boolean;
  open(options: Options, context: Context): Promise<Format>;
}

export function defineFormat<Options>(definition: Omit<FormatDefinition<Options>, 'kind'>): FormatDefinition<Options> {
  return { kind: 'format', ...definition };
}

export interface Format {
  /** Fields that are known before any record is read, such as those of a schema file. */
  fields?: readonly Field[];
  /** For the file source. */
  files?: FileLayout;
  /** Fetches what decoding this batch needs. An outage throws `unavailable`, and makes no record bad. */
  prepare?(raw: RawBatch): Promise<void>;
  /** Called again whenever the fields change. */
  decoder(fields: readonly Field[], newFields: NewFieldPolicy): Decoder;
}

/** What becomes of a field in a record that the schema lacks. */
export type NewFieldPolicy = 'add' | 'ignore' | 'reject';

export interface Decoder {
  /** Passes over tombstones. The result shares no memory with `raw`. */
  decode(raw: RawBatch): Decoded;
}

export interface Decoded {
  /** One row for each good record, in the decoder's own `fields`, with `origins`. */
  batch: ColumnBatch;
  bad: readonly BadRecord[];
  /**
   * What the records hold and the fields lack: new fields inside their parents, wider types, and `REST_FIELD` when a
   * value needs it. The lane has the table agree on them and decodes again. What the table does not take, the decoder
   * keeps in `_rest`.
   */
  discovered: readonly Field[];
}

export interface BadRecord {
  /** Its index in the `RawBatch`. */
  record: number;
  /** A dotted path, when one field is to blame. */
  field?: string;
  /** Never quotes a value, because a processor may be there to hide it. */
  cause: string;
  fix?: string;
  /** The start of the offending value. Shown only when the pipeline hides nothing. */
  excerpt?: string;
}
