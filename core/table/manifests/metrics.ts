import type { ColumnMetrics } from '../layout.ts';
import { AvroInput, type AvroOutput } from './avro-bytes.ts';
import { optional, record, required, type AvroComplex, type AvroField, type Decoder } from './avro-schema.ts';

/** A manifest keeps each kind of metric in a map of its own, by column. */
const MAPS = [
  { id: 108, name: 'column_sizes', keyId: 117, metric: 'sizeBytes', type: 'long' },
  { id: 109, name: 'value_counts', keyId: 119, metric: 'valueCount', type: 'long' },
  { id: 110, name: 'null_value_counts', keyId: 121, metric: 'nullCount', type: 'long' },
  { id: 137, name: 'nan_value_counts', keyId: 138, metric: 'nanCount', type: 'long' },
  { id: 125, name: 'lower_bounds', keyId: 126, metric: 'lower', type: 'bytes' },
  { id: 128, name: 'upper_bounds', keyId: 129, metric: 'upper', type: 'bytes' },
] as const;

export const METRIC_FIELDS: AvroField[] = MAPS.map(({ id, name, keyId, type }) => {
  const items = record(`k${keyId}_v${keyId + 1}`, [required(keyId, 'key', 'int'), required(keyId + 1, 'value', type)]);
  return optional(id, name, { type: 'array', logicalType: 'map', items });
});

/** Each map's bytes, by the map's name. */
export type EncodedMetrics = { [Name in (typeof MAPS)[number]['name']]?: EncodedMap };

interface EncodedMap {
  buffer: Buffer;
  start: number;
  end: number;
}

/** Metrics are nine tenths of a manifest and seldom needed, so reading one only notes where they lie. */
export const METRIC_DECODERS = MAPS.map(({ id, type }) => {
  const compile = ({ items }: AvroComplex): Decoder => {
    const types = (items as AvroComplex | undefined)?.fields?.map((field) => field.type);
    if (String(types) !== `int,${type}`) throw new TypeError(`its field ${id} is not a map from int to ${type}`);
    return (input) => skipMap(input, type === 'bytes');
  };
  return [id, compile] as const;
});

/** Some columns' field ids. Metrics take 40 bytes a column in each file, and most readers need those of a few. */
export type MetricIds = ReadonlySet<number>;

/** Copies the maps as `writeMetrics` would write them, with only the given columns if there are any. */
export function copyMetrics(output: AvroOutput, encoded: EncodedMetrics, ids: MetricIds | undefined): void {
  for (const { name, type } of MAPS) {
    const place = ids?.size === 0 ? undefined : encoded[name];
    if (!output.present(place)) continue;
    if (!ids) {
      output.fixed(place.buffer.subarray(place.start, place.end));
      continue;
    }
    const input = new AvroInput(place.buffer, place.start);
    for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
      for (; count > 0; count--) {
        const start = input.position;
        const id = input.number();
        skipValue(input, type === 'bytes');
        if (!ids.has(id)) continue;
        output.long(1);
        output.fixed(place.buffer.subarray(start, input.position));
      }
    }
    output.long(0);
  }
}

/** Reads what `copyMetrics` wrote. */
export function decodeMetrics(bytes: Uint8Array): Map<number, ColumnMetrics> {
  const columns = new Map<number, ColumnMetrics>();
  const input = new AvroInput(bytes);
  for (const map of MAPS) {
    const isPresent = input.number() === 1;
    if (!isPresent) continue;
    for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
      for (; count > 0; count--) {
        const id = input.number();
        let column = columns.get(id);
        if (!column) columns.set(id, (column = {}));
        if (map.type === 'bytes') column[map.metric] = input.bytes();
        else column[map.metric] = input.number();
      }
    }
  }
  return columns;
}

export function writeMetrics(output: AvroOutput, metrics: ReadonlyMap<number, ColumnMetrics>): void {
  const columns = [...metrics];
  for (const { metric } of MAPS) {
    const known = columns.filter(([, column]) => column[metric] !== undefined);
    if (!output.present(known[0])) continue;
    output.array(known, ([id, column]) => {
      const value = column[metric]!;
      output.long(id);
      if (typeof value === 'number') output.long(value);
      else output.bytes(value);
    });
  }
}

function skipMap(input: AvroInput, holdsBytes: boolean): EncodedMap {
  const start = input.position;
  for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
    for (; count > 0; count--) {
      input.skipNumber();
      skipValue(input, holdsBytes);
    }
  }
  return { buffer: input.buffer, start, end: input.position };
}

function skipValue(input: AvroInput, holdsBytes: boolean): void {
  if (holdsBytes) input.skip(input.number());
  else input.skipNumber();
}
