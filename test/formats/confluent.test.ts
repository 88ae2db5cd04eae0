// Confluent's own serializers write to real Kafka, `varve run` stores the topic, and DuckDB reads the table.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { folderWith } from '../support/files.ts';
import { TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { framed, TestRegistry } from '../support/registry.ts';
import { avroRecord } from '../support/schemas.ts';
import { services } from '../support/services.ts';

const VARVE = join(import.meta.dirname, '../../bin/varve.js');
const kafka = new TestKafka();
const registry = await TestRegistry.start();
registry.authorization = `Basic ${btoa('varve:secret')}`;
afterAll(() => Promise.all([kafka.close(), registry.close()]));

const login = { url: registry.url, username: 'varve', password: 'secret' };

/** The code may use `client`, the contexts `KEY` and `VALUE`, and `send(value, key)`. */
async function produce(topic: string, code: string, more = {}) {
  const prelude = `
    import datetime, decimal, json, uuid
    from confluent_kafka import Producer
    from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
    from confluent_kafka.serialization import MessageField, SerializationContext
    client = SchemaRegistryClient({"url": input["url"], "basic.auth.user.info": "varve:secret"})
    KEY, VALUE = (SerializationContext(input["topic"], field) for field in (MessageField.KEY, MessageField.VALUE))
    producer = Producer({"bootstrap.servers": input["broker"]})
    send = lambda value, key=None: producer.produce(input["topic"], value, key)`;
  await python(`${prelude}${code}\n    assert producer.flush(60) == 0`, {
    topic,
    url: registry.url,
    broker: services.broker,
    ...more,
  });
}

function pipeline(topic: string, type: string, { source = {}, ...more }: any = {}) {
  const file = {
    name: topic,
    source: { type: 'kafka', brokers: services.broker, topics: topic, columns: { offset: 'n' }, ...source },
    format: { type, registry: login },
    sink: { type: 'iceberg', table: 'table' },
    ...more,
  };
  const folder = folderWith({ 'pipeline.yaml': JSON.stringify(file) });
  return {
    run: () => promisify(execFile)(process.execPath, [VARVE, 'run', join(folder, 'pipeline.yaml'), '--until-end']),
    read: (query = 'SELECT * EXCLUDE (n) FROM {table} ORDER BY n', table = 'table') =>
      python('result = readers.duckdb_rows(*input)', [join(folder, table), query]),
  };
}

test('Avro records and keys come back equal, through a change of schema, bad records and an outage', async () => {
  const topic = await kafka.createTopic();
  const money = avroRecord(
    { amount: { type: 'bytes', logicalType: 'decimal', precision: 38, scale: 3 } },
    'shop.Money',
  );
  const common = {
    at: { type: 'long', logicalType: 'timestamp-micros' },
    id: { type: 'string', logicalType: 'uuid' },
    price: 'shop.Money',
    choice: ['null', 'long', 'string'],
    labels: { type: 'map', values: 'string' },
  };
  const schemas = [
    avroRecord({ ...common, count: 'int' }),
    avroRecord({ ...common, count: 'long', note: 'string', NOTE: 'string' }),
  ];
  const code = `
    from confluent_kafka.schema_registry.avro import AvroSerializer
    client.register_schema("money", Schema(json.dumps(input["money"]), "AVRO"))
    write = AvroSerializer(client, Schema(json.dumps(input["schema"]), "AVRO", [SchemaReference("shop.Money", "money", 1)]))
    row = {
        "at": datetime.datetime(2026, 5, 4, 10, 0, 0, 123456, datetime.timezone.utc),
        "id": uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        "price": {"amount": decimal.Decimal("-99999999999999999999999999999999999.007")},
        "labels": {"이름": "Zoë"},
    }
    send(write(row | input["row"], VALUE), AvroSerializer(client, '"string"')("k", KEY))`;
  const source = { columns: { offset: 'n', key: 'key' }, key_format: { type: 'avro', registry: login, as: 'string' } };
  const { run, read } = pipeline(topic, 'avro', { source });

  await produce(topic, code, { money, schema: schemas[0], row: { choice: -(2n ** 63n), count: 1 } });
  await run();
  await kafka.produce(topic, ['{"not": "framed"}', framed(9999), { value: null }]);
  await produce(topic, code, {
    money,
    schema: schemas[1],
    row: { choice: 'x', count: 2n ** 63n - 1n, note: 'a', NOTE: 'b' },
  });
  registry.failures.push(...Array(6).fill(503));
  await run();

  const same = {
    at: '2026-05-04T10:00:00.123456+00:00',
    id: 'f79c3e09-677c-4bbd-a479-3f349cb785e7',
    price: { amount: '-99999999999999999999999999999999999.007' },
    labels: [['이름', 'Zoë']],
    key: 'k',
  };
  expect(registry.failures).toEqual([]);
  expect(await read()).toEqual([
    { ...same, choice: { long: '-9223372036854775808', string: null }, count: 1, note: null, _rest: null },
    { ...same, choice: { long: null, string: 'x' }, count: '9223372036854775807', note: 'a', _rest: '{"NOTE":"b"}' },
  ]);
  expect(await read('SELECT "offset" FROM {table} ORDER BY 1', 'table_rejects')).toEqual([
    { offset: 1 },
    { offset: 2 },
  ]);
});

test('Protobuf messages come back equal', async () => {
  const topic = await kafka.createTopic();
  const files = {
    'money.proto': 'syntax = "proto3"; package shop; message Money { sint64 cents = 1; }',
    'order.proto': `syntax = "proto3"; package shop;
      import "money.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto";
      message Unused { int32 x = 1; }
      message Events {
        message Order {
          enum State { NEW = 0; PAID = 1; }
          uint64 id = 1; google.protobuf.Timestamp at = 2; Money price = 3; State state = 4; repeated double weights = 5;
          map<int32, string> names = 6; oneof via { string card = 7; bool cash = 8; } google.protobuf.Struct extra = 9;
        }
      }`,
  };
  for (const [name, text] of Object.entries(files)) registry.protoFiles.set(name, text);
  const code = `
    import importlib.resources, pathlib, sys
    from grpc_tools import protoc
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
    for name, text in input["files"].items():
        pathlib.Path(name).write_text(text)
    included = importlib.resources.files("grpc_tools") / "_proto"
    assert protoc.main(["protoc", "-I.", f"-I{included}", "--python_out=.", *input["files"]]) == 0
    sys.path.insert(0, ".")
    from order_pb2 import Events
    write = ProtobufSerializer(Events.Order, client)
    order = Events.Order(id=2**64 - 1, price={"cents": -5}, state="PAID", weights=[0.1, 2], names={-1: "é"}, cash=False)
    order.at.FromJsonString("2026-05-04T10:00:00.123456Z")
    order.extra.update({"a": [1, None, {"b": True}]})
    send(write(order, VALUE))
    send(write(Events.Order(), VALUE))`;
  await produce(topic, code, { files });
  const { run, read } = pipeline(topic, 'protobuf');
  await run();
  expect(await read()).toEqual([
    {
      id: '18446744073709551615',
      at: '2026-05-04T10:00:00.123456+00:00',
      price: { cents: -5 },
      state: 'PAID',
      weights: [0.1, 2],
      names: [[-1, 'é']],
      card: null,
      cash: false,
      extra: '{"a":[1,null,{"b":true}]}',
    },
    { id: '0', at: null, price: null, state: 'NEW', weights: [], names: [], card: null, cash: null, extra: null },
  ]);
});

test('JSON Schema records come back equal', async () => {
  const topic = await kafka.createTopic();
  const schema = { title: 'Row', type: 'object', properties: { id: { type: 'integer' }, price: { type: 'number' } } };
  const code = `
    from confluent_kafka.schema_registry.json_schema import JSONSerializer
    write = JSONSerializer(json.dumps(input["schema"]), client)
    send(write({"id": 2**53 + 1, "price": 1, "name": "Zoë"}, VALUE))`;
  await produce(topic, code, { schema });
  const { run, read } = pipeline(topic, 'json');
  await run();
  expect(await read('SELECT id, typeof(price) AS type, price, name FROM {table}')).toEqual([
    { id: '9007199254740993', type: 'DOUBLE', price: 1, name: 'Zoë' },
  ]);
});
