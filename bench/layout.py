"""DuckDB's side of layout.ts: times queries on each file, and writes the same rows itself."""
import json
import os
import statistics
import sys
import time

import duckdb

request = json.loads(sys.argv[1])
db = duckdb.connect(config={"enable_external_file_cache": False, "threads": 1})
db.execute("SET TimeZone = 'UTC'")
db.execute("SET enable_progress_bar = false")


def median_ms(queries, file):
    times = []
    for query in [queries[0], *queries]:
        start = time.process_time()
        db.execute(query.replace("{table}", f"'{file}'")).fetchall()
        times.append((time.process_time() - start) * 1000)
    return statistics.median(times[1:])


def own_size(version):
    source, target = request["files"][0], os.path.join(request["folder"], "duckdb.parquet")
    db.execute(f"COPY (FROM '{source}') TO '{target}' (COMPRESSION zstd, PARQUET_VERSION {version})")
    return os.path.getsize(target)


times = [{name: median_ms(queries, file) for name, queries in request["queries"].items()} for file in request["files"]]
print(json.dumps({"version": duckdb.__version__, "times": times, "sizes": {v: own_size(v) for v in ("v1", "v2")}}))
