"""Fills Kafka topics."""
import itertools
import time

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

import readers
import rows

CLIENT = {"bootstrap.servers": readers.BROKER, "log_level": 3}
ROWS_AT_ONCE = 2048
FLUSH_TIMEOUT_S = 600
POLL_S = 0.05


def create(topic, partitions):
    admin = AdminClient(CLIENT)
    admin.create_topics([NewTopic(topic, partitions, 1)])[topic].result()
    # The broker hears of it a moment after the controller answers.
    while len(admin.list_topics(topic).topics[topic].partitions) < partitions:
        time.sleep(POLL_S)


def load(topic, partitions, settings, relation, json):
    """Deals the rows out over the partitions in turn, and returns their fingerprint. They are made only once for both."""
    create(topic, partitions)
    failures, count, total = [], 0, 0
    on_failure = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
    producer = Producer(CLIENT | on_failure | settings)
    producer.list_topics(topic)
    turns = itertools.cycle(range(partitions))
    query = f"SELECT encode(({json})::VARCHAR), {rows.row_hash(relation)} FROM {relation}"
    for batch in rows.database().sql(query).to_arrow_reader(ROWS_AT_ONCE):
        values, hashes = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
        count, total = count + len(values), total + int(hashes.sum())
        for value, partition in zip(values, turns):
            while True:
                try:
                    producer.produce(topic, value, None, partition)
                    break
                except BufferError:
                    producer.poll(0.05)
    assert producer.flush(FLUSH_TIMEOUT_S) == 0 and not failures, failures[:1]
    return rows.format_fingerprint(count, total)


def delete(topic):
    admin = AdminClient(CLIENT)
    admin.delete_topics([topic])[topic].result()
