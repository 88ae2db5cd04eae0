"""Compares tables, as PyIceberg reads them, with the topic, as librdkafka reads it with read_committed.

No code of varve's takes part. Rows are compared whole, so a wrong value shows as one row missing and one unexpected.
"""
import collections
import json

import pyarrow
import readers
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from trial import INPUT, report

COLUMNS = ("kafka_partition", "kafka_offset", "id", "ts", "shop", "note", "price", "tags")
REJECT_COLUMNS = ("split", "offset", "value")
TIMEOUT_SECONDS = 60


def as_key(row, columns=COLUMNS):
    return repr([row.get(name) for name in columns])


def committed_records(topic):
    settings = {"group.id": "check", "isolation.level": "read_committed", "enable.partition.eof": True}
    consumer = Consumer({"bootstrap.servers": readers.BROKER, "enable.auto.commit": False, **settings})
    unfinished = set(consumer.list_topics(topic, TIMEOUT_SECONDS).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
    while unfinished:
        message = consumer.poll(TIMEOUT_SECONDS)
        if not message.error():
            yield message
        elif message.error().code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            raise KafkaException(message.error())
    consumer.close()


def read_topic(topic):
    rows, rejects = [], []
    for message in committed_records(topic):
        partition, offset, value = message.partition(), message.offset(), message.value()
        try:
            rows.append(as_key({**json.loads(value), "kafka_partition": partition, "kafka_offset": offset}))
        except json.JSONDecodeError:
            rejects.append(as_key({"split": f"{topic}/{partition}", "offset": offset, "value": value}, REJECT_COLUMNS))
    return rows, rejects


def read_table(name, columns):
    is_location = "/" in name
    table = readers.pyiceberg_table(name) if is_location else readers.pyiceberg_catalog().load_table(name)
    found = table.scan(selected_fields=columns).to_arrow()
    if "ts" in columns:
        milliseconds = found["ts"].cast(pyarrow.timestamp("ms", "UTC")).cast(pyarrow.int64())
        found = found.drop_columns("ts").append_column("ts", milliseconds)
    return [as_key(row, columns) for batch in found.to_batches() for row in batch.to_pylist()]


def compare(name, found, expected, optional=()):
    found, expected = collections.Counter(found), collections.Counter(expected)
    allowed = expected + collections.Counter(optional)
    surplus = list((found - allowed).elements())
    differences = {
        "missing": list((expected - found).elements()),
        "doubled": [row for row in surplus if row in allowed],
        "unexpected": [row for row in surplus if row not in allowed],
    }
    return [f"{name}: {len(rows)} {kind}, such as {rows[0]}" for kind, rows in differences.items() if rows]


def read_ledger(path):
    with open(path) as file:
        return {fate: [as_key(row) for row in rows] for fate, rows in json.load(file).items()}


rows, rejects = read_topic(INPUT["topic"])
problems = []
spark_row_count = 0
for name, ledger_file in INPUT["tables"].items():
    ledger = read_ledger(ledger_file) if ledger_file else {"present": [], "unsure": []}
    spark_row_count += len(ledger["present"])
    problems += compare(name, read_table(name, COLUMNS), rows + ledger["present"], ledger["unsure"])
    problems += compare(f"{name}_rejects", read_table(f"{name}_rejects", REJECT_COLUMNS), rejects)
report({"rowCount": len(rows), "rejectCount": len(rejects), "sparkRowCount": spark_row_count, "problems": problems})
