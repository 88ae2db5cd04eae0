"""DuckDB's side of the layout suite: times queries on each file, and writes the same rows itself."""
import os
import statistics
import time

import duckdb


def measure(folder, files, queries):
    with duckdb.connect(config={"enable_external_file_cache": False, "threads": 1}) as db:
        db.execute("SET TimeZone = 'UTC'")
        db.execute("SET enable_progress_bar = false")
        times = [{name: median_ms(db, texts, file) for name, texts in queries.items()} for file in files]
        target = os.path.join(folder, "duckdb.parquet")
        return {"times": times, "sizes": {version: own_size(db, files[0], target, version) for version in ("v1", "v2")}}


def median_ms(db, queries, file):
    times = []
    for query in [queries[0], *queries]:
        start = time.process_time()
        db.execute(query.replace("{table}", f"'{file}'")).fetchall()
        times.append((time.process_time() - start) * 1000)
    return statistics.median(times[1:])


def own_size(db, source, target, version):
    db.execute(f"COPY (FROM '{source}') TO '{target}' (COMPRESSION zstd, PARQUET_VERSION {version})")
    return os.path.getsize(target)
