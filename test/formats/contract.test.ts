import { afterAll, describe, test } from 'vitest';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { csvFormat } from '../../connectors/formats/csv/format.ts';
import { jsonFormat } from '../../connectors/formats/json/format.ts';
import { protobufFormat } from '../../connectors/formats/protobuf/format.ts';
import { rawFormat } from '../../connectors/formats/raw/format.ts';
import { formatContract } from '../../testing/format-contract.ts';
import { fieldsOf } from '../support/decoding.ts';
import { framed, TestRegistry } from '../support/registry.ts';
import { avroEncoder, avroRecord, protobufEncoder } from '../support/schemas.ts';

const registry = await TestRegistry.start();
afterAll(() => registry.close());

const fields = fieldsOf({ name: 'string', geo: 'struct<lat: double, tags: list<string>>', id: 'int' });
const rows = [
  { name: 'Zoë', geo: { lat: 1.5, tags: ['a', '김'] }, id: 1 },
  { name: null, geo: null, id: -70000 },
  { name: '', geo: { lat: 0, tags: [] }, id: 3 },
];

const avro = avroRecord({
  name: ['null', 'string'],
  geo: ['null', avroRecord({ lat: 'double', tags: { type: 'array', items: 'string' } }, 'Geo')],
  id: 'int',
});
const proto = `syntax = "proto3";
  message Row { optional string name = 1; Geo geo = 2; sint32 id = 3; }
  message Geo { double lat = 1; repeated string tags = 2; }`;
const geo = [
  { field: 'lat', type: 'double' },
  { field: 'tags', type: 'array', items: { type: 'string' } },
];
const connect = {
  type: 'struct',
  fields: [
    { field: 'name', type: 'string' },
    { field: 'geo', type: 'struct', fields: geo },
    { field: 'id', type: 'int32' },
  ],
};

const avroId = registry.register('avro', { schema: JSON.stringify(avro) });
const protoId = registry.register('proto', { schemaType: 'PROTOBUF', schema: proto });
const jsonId = registry.register('json', { schemaType: 'JSON', schema: '{}' });
const withRegistry = { registry: { url: registry.url } };

describe.each([
  ['json', jsonFormat, {}, (row) => JSON.stringify(row)],
  ['framed json', jsonFormat, withRegistry, (row) => framed(jsonId, JSON.stringify(row))],
  ['json in envelopes', jsonFormat, { envelope: 'connect' }, (payload) => JSON.stringify({ schema: connect, payload })],
  ['avro', avroFormat, withRegistry, (row) => framed(avroId, avroEncoder(avro)(row))],
  ['protobuf', protobufFormat, withRegistry, (row) => framed(protoId, [0], protobufEncoder(proto)(row))],
])('%s', (_, definition: any, options, encode) => {
  const records = rows.map(encode);
  formatContract(test, { definition, options, fields, rows, records, badRecords: [records[0].slice(0, -1), ''] });
});

describe('csv', () => {
  formatContract(test, {
    definition: csvFormat,
    options: { columns: ['name', 'id'] },
    fields: fieldsOf({ name: 'string', id: 'int' }),
    rows: [
      { name: 'Zoë, "Z"', id: 1 },
      { name: null, id: -2 },
    ],
    records: ['"Zoë, ""Z""",1', ',-2'],
    badRecords: ['a,b,c', '"open,1'],
  });
});

describe('raw bytes', () => {
  const records = [Uint8Array.of(0xff, 0), new Uint8Array(0)];
  const rows = records.map((value) => ({ value }));
  formatContract(test, {
    definition: rawFormat,
    options: {},
    fields: fieldsOf({ value: 'binary' }),
    rows,
    records,
    badRecords: [],
  });
});

describe('raw text', () => {
  const records = [' é\n', ''];
  formatContract(test, {
    definition: rawFormat,
    options: { as: 'string', column: 'line' },
    fields: fieldsOf({ line: 'string' }),
    rows: records.map((line) => ({ line })),
    records,
    badRecords: [Uint8Array.of(0xff)],
  });
});
