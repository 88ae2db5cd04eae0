"""A steady stream of records, and a reader that notes when each becomes visible."""
import contextlib
import threading
import time

import numpy
import pyarrow.parquet
from confluent_kafka import Producer

import tables
import topics

# The usual queue is full after one second of the heaviest stream, and a broker may pause for longer.
PRODUCER = {"compression.type": "lz4", "queue.buffering.max.messages": 10_000_000}
TICK_S = 0.005
POLL_S = 0.01
PATIENCE_S = 60


@contextlib.contextmanager
def streaming(topic, partitions, rate):
    """Produces `rate` records a second. Each holds, as `ts`, the time at which it was handed to the producer."""
    producer, done = Producer(topics.CLIENT | PRODUCER), threading.Event()
    producer.list_topics(topic)

    def produce():
        started, count = time.time(), 0
        while not done.wait(TICK_S):
            now = time.time()
            due = int((now - started) * rate)
            for number in range(count, due):
                producer.produce(topic, b'{"ts":%d,"id":%d}' % (now * 1000, number), None, number % partitions)
            count = due
            producer.poll(0)

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        producer.flush()


def stream(topic, partitions, rate, seconds):
    with streaming(topic, partitions, rate):
        time.sleep(seconds)


def delays(topic, partitions, rate, seconds, location):
    """Seconds from produce to visible, at the median and at p99, for a reader that goes by the version hint."""
    with streaming(topic, partitions, rate):
        versions = watch(location)
        # The first rows waited for the service to start, so the measurement begins once they are visible.
        first_seen_at, first = next((at, version) for at, version in versions if files_of(location, version))
        sightings = [next(versions)]
        while sightings[-1][0] < first_seen_at + seconds:
            sightings.append(next(versions))
    known, waits = files_of(location, first), []
    for seen_at, version in sightings:
        added = files_of(location, version) - known
        known |= added
        for path in added:
            stored = pyarrow.parquet.read_table(path.removeprefix("s3://"), columns=["ts"], filesystem=tables.bucket())
            produced_at = stored["ts"].cast("int64").to_numpy() / 1e6
            waits.append(seen_at - produced_at[produced_at > first_seen_at])
    all_waits = numpy.concatenate(waits)
    assert len(all_waits) > 0, f"the stream is over {seconds} s behind: is the machine busy?"
    median, p99 = numpy.percentile(all_waits, [50, 99])
    return {"recordCount": len(all_waits), "commitCount": len(sightings), "median": median, "p99": p99}


def watch(location):
    """Yields the time and number of each new version."""
    hint, latest, changed_at = f"{location.removeprefix('s3://')}/metadata/version-hint.text", None, time.time()
    while time.time() - changed_at < PATIENCE_S:
        with contextlib.suppress(FileNotFoundError):
            version = tables.bucket().open_input_stream(hint).read().decode().strip()
            if version != latest:
                latest, changed_at = version, time.time()
                yield changed_at, version
        time.sleep(POLL_S)
    raise TimeoutError(f"no commit in {PATIENCE_S} s")


def files_of(location, version):
    return {file.file_path for file in tables.data_files(f"{location}/metadata/v{version}.metadata.json")}
