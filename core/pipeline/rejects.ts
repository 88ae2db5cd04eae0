import type { ColumnBatch } from '../columns/batch.ts';
import type { DataType, Field } from '../columns/types.ts';
import { batchMaker, type Row } from '../columns/values.ts';
import { VarveError } from '../errors.ts';
import { formatCount } from '../units.ts';
import type { BadRecord } from './format.ts';
import { asOptional } from './learn.ts';
import type { Pipeline } from './pipeline.ts';
import { takeSourceColumns } from './slice-raw.ts';
import { TOMBSTONE, type RawBatch } from './source.ts';

const field = (name: string, type: DataType): Field => ({ name, type, required: false });
const HEADER = field('element', {
  kind: 'struct',
  fields: [field('key', { kind: 'string' }), field('value', { kind: 'binary' })],
});

const REJECT_FIELDS: readonly Field[] = [
  field('rejected_at', { kind: 'timestamp' }),
  field('pipeline', { kind: 'string' }),
  field('split', { kind: 'string' }),
  field('split_identity', { kind: 'string' }),
  field('offset', { kind: 'long' }),
  field('place', { kind: 'string' }),
  field('field', { kind: 'string' }),
  field('reason', { kind: 'string' }),
  field('timestamp', { kind: 'timestamp' }),
  field('withheld', { kind: 'boolean' }),
  field('needs_source', { kind: 'boolean' }),
  field('key', { kind: 'binary' }),
  field('value', { kind: 'binary' }),
  field('headers', { kind: 'list', element: HEADER }),
];

/** Holds the source's own columns, so that a replayed row gets the ones it would have had. */
export const SOURCE_COLUMNS = 'source_columns';

type IdentityOf = (splitId: string) => string;

/** How one pipeline speaks of its bad records, and what it keeps of them. */
export class Rejects {
  private readonly pipelineName: string;
  /** A record that cannot be decoded cannot be masked either, so none of it is kept or shown. */
  private readonly withholds: boolean;
  private readonly sourceFields: readonly Field[];
  private readonly fields: readonly Field[];
  private readonly build = batchMaker(REJECT_FIELDS);

  constructor(pipeline: Pipeline, sourceFields: readonly Field[]) {
    this.pipelineName = pipeline.name;
    this.withholds = pipeline.processors.some(({ definition }) => definition.hidesValues);
    this.sourceFields = this.withholds ? [] : sourceFields;
    const sourceColumns = asOptional(field(SOURCE_COLUMNS, { kind: 'struct', fields: this.sourceFields }));
    this.fields = this.sourceFields.length > 0 ? [...REJECT_FIELDS, sourceColumns] : REJECT_FIELDS;
  }

  describe(raw: RawBatch, bad: BadRecord, place = raw.describe(bad.record).place): string {
    const subject = bad.field === undefined ? '' : `field "${bad.field}": `;
    return `${place}: ${subject}${this.reason(bad)}`;
  }

  /** For the error that ends a run, which is worth reading a file again to find the line. */
  async describeExactly(raw: RawBatch, bad: BadRecord): Promise<string> {
    return this.describe(raw, bad, await raw.describe(bad.record).findPlace?.());
  }

  batch(raw: RawBatch, records: readonly BadRecord[], nowMs: number, identityOf: IdentityOf): ColumnBatch {
    const rows = records.map((bad) => this.row(raw, bad, nowMs, identityOf));
    if (this.sourceFields.length === 0) return this.build(rows);
    const indexes = Int32Array.from(records, (bad) => bad.record);
    const badAtSource = new Set<number>();
    const children = takeSourceColumns(raw, indexes, (bad) => badAtSource.add(bad.record));
    // Source columns that did not decode cannot be given back at a replay.
    for (const index of badAtSource) rows[index].needs_source = true;
    const batch = this.build(rows);
    const columns = [...batch.columns, { layout: 'struct', validity: undefined, children } as const];
    return { fields: this.fields, columns, length: batch.length };
  }

  private reason({ cause, excerpt }: BadRecord): string {
    return excerpt === undefined || this.withholds ? cause : `${cause} (found ${excerpt})`;
  }

  private row(raw: RawBatch, bad: BadRecord, nowMs: number, identityOf: IdentityOf): Row {
    const details = raw.describe(bad.record);
    const { place, timestampMs, key, headers, origin } = details;
    const { splitId, offset } = origin ?? details;
    const row: Row = {
      rejected_at: toMicroseconds(nowMs),
      pipeline: this.pipelineName,
      split: splitId,
      split_identity: origin?.identity ?? identityOf(splitId),
      offset: BigInt(offset),
      place,
      field: bad.field ?? null,
      reason: this.reason(bad),
      timestamp: timestampMs === undefined ? null : toMicroseconds(timestampMs),
      withheld: this.withholds,
      // A CSV line or an Avro datum means nothing without the header of its file.
      needs_source: this.withholds || raw.fileHeader !== undefined,
    };
    if (this.withholds) return row;
    const start = raw.starts[bad.record];
    const length = raw.lengths[bad.record];
    row.key = key ?? null;
    row.value = length === TOMBSTONE ? null : raw.bytes.subarray(start, start + length);
    row.headers = headers?.map((header) => ({ key: header.key, value: header.value ?? null })) ?? null;
    return row;
  }
}

/** A pipeline that has never stored a row and rejects this many records in a row is set up wrongly. */
export const HOPELESS_REJECTS = 100;

export function nothingFits(rejectCount: number, example: string, fix?: string): VarveError {
  const message = `no row has been stored yet, and all of the first ${formatCount(rejectCount, 'record')} failed, as at ${example}`;
  return new VarveError('badRecord', message, {
    fix: fix ?? 'correct the format or the schema, and try it with `varve check`; these records will be read again',
  });
}

function toMicroseconds(ms: number): bigint {
  return BigInt(Math.floor(ms)) * 1000n;
}
