"""Feeds the topic from a plain producer and two transactional ones, whose transactions interleave and often abort.

What they report is only a count. Which records were committed is for Kafka to say: see check.py.
"""
import collections
import itertools
import json
import random
import sys
import threading
import time

from confluent_kafka import KafkaException, Producer
from readers import BROKER
from trial import INPUT, asked_to_end, report

RECORDS_PER_ROUND = 100
ROUND_SECONDS = 1.5
ABORT_SHARE = 0.3
BAD_SHARE = 0.005
LATE_SHARE = 0.02
DAY_MS = 86_400_000
TIMEOUT_SECONDS = 20

ids = itertools.count()
tallies = []


def record(chance):
    number = next(ids)
    if chance.random() < BAD_SHARE:
        return f'{{"id": {number}, "cut off'
    late_ms = chance.randrange(DAY_MS) if chance.random() < LATE_SHARE else 0
    return json.dumps(
        {
            "id": 2**53 + number,
            "ts": int(time.time() * 1000) - late_ms,
            "shop": chance.choice([None, 0, 1, 2]),
            "note": f"Zoë {chance.getrandbits(48):x}",
            "price": chance.random() * 100,
            "tags": chance.sample(["a", "b", "c"], chance.randrange(3)),
        }
    )


def send_round(producer, chance):
    for _ in range(RECORDS_PER_ROUND):
        producer.produce(INPUT["topic"], record(chance), partition=chance.randrange(INPUT["partitions"]))
    producer.flush(TIMEOUT_SECONDS)
    asked_to_end.wait(ROUND_SECONDS * 2 * chance.random())


def produce_plainly(settings, chance, _tally):
    producer = Producer({**settings, "enable.idempotence": True})
    while not asked_to_end.is_set():
        send_round(producer, chance)


def produce_in_transactions(settings, chance, tally):
    name = settings["compression.type"]
    producer = Producer({**settings, "transactional.id": name, "transaction.timeout.ms": TIMEOUT_SECONDS * 1000})
    # This also aborts whatever a failed predecessor left open.
    producer.init_transactions(TIMEOUT_SECONDS)
    while not asked_to_end.is_set():
        producer.begin_transaction()
        send_round(producer, chance)
        outcome = "aborted" if not tally or chance.random() < ABORT_SHARE else "committed"
        (producer.abort_transaction if outcome == "aborted" else producer.commit_transaction)(TIMEOUT_SECONDS)
        tally[outcome] += 1
        report(tally)


def keep_trying(produce, codec):
    settings = {"bootstrap.servers": BROKER, "compression.type": codec, "reconnect.backoff.max.ms": 1000, "linger.ms": 100, "log_level": 2}
    chance = random.Random(f"{INPUT['seed']} {codec}")
    tallies.append(tally := collections.Counter())
    while True:
        try:
            return produce(settings, chance, tally)
        except KafkaException as error:
            print(codec, error, file=sys.stderr)
            time.sleep(1)


jobs = [(produce_plainly, "lz4"), (produce_in_transactions, "zstd"), (produce_in_transactions, "snappy")]
threads = [threading.Thread(target=keep_trying, args=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
report({outcome: sum(tally[outcome] for tally in tallies) for outcome in ("committed", "aborted")})
