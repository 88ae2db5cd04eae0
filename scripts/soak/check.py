"""Has DuckDB sum up each Kafka partition's rows. Sums stand in for a row-by-row check, which would outlast the run."""
import readers
from trial import INPUT, report

QUERY = """SELECT count(*) AS rows, sum(kafka_offset)::VARCHAR AS offsets, sum(user_id)::VARCHAR AS users
FROM {table} GROUP BY kafka_partition ORDER BY kafka_partition"""

report({"partitions": readers.duckdb_rows(INPUT["table"], QUERY)})
