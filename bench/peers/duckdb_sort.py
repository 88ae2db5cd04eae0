"""duckdb_sort.py FILES OUTPUT: one sorted copy and no commit, which is the least that a compactor could do."""
import sys

import readers

files, output = sys.argv[1:]
readers.duckdb().execute("SET threads = 2")
readers.duckdb().execute(f"COPY (FROM '{files}' ORDER BY ts) TO '{output}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)")
