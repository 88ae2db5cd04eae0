"""DuckDB as the maker of rows, and the hash by which stored rows are compared with them."""
import functools
import itertools

import readers

# pick gives a whole number below n that depends only on i and the salt. skewed favours small ones.
MACROS = """
CREATE MACRO pick(i, salt, n) AS (hash(i * 64 + salt) % n::UBIGINT)::BIGINT;
CREATE MACRO skewed(i, salt, n) AS pick(i, salt, n) * pick(i, salt + 32, n) // n;
"""


@functools.cache
def database():
    db = readers.duckdb()
    db.execute(MACROS)
    # This process stays beside the contenders, so it must hold no memory that they could use.
    db.execute("SET enable_external_file_cache = false")
    return db


def row_hash(relation):
    """SQL for a hash of every value of a row. `ts` counts as epoch milliseconds, whichever way it is stored."""
    described = database().sql(f"FROM {relation} LIMIT 0")
    values = {name: f'"{name}"' for name in described.columns if name not in ("i", "_rest")}
    if "TIMESTAMP" in str(described.types[described.columns.index("ts")]):
        values["ts"] = "epoch_ms(ts)"
    return f"hash({', '.join(value for _, value in sorted(values.items()))})"


def fingerprint(relation):
    """The row count and a hash that is blind to their order."""
    count, total = database().sql(f"SELECT count(*), sum({row_hash(relation)}) FROM {relation}").fetchone()
    return format_fingerprint(count, total)


def format_fingerprint(count, total):
    return f"{count} rows with hash {(total or 0) % 2**64:016x}"


def check(paths, expected, sort_by=None):
    """Checks the rows of Parquet files. With `sort_by`, the files must also form one sorted run."""
    found = fingerprint(f"read_parquet({paths}, hive_partitioning = false)")
    assert found == expected, f"found {found}, but expected {expected}"
    if sort_by:
        ranges = sorted(key_range(path, f"row({', '.join(sort_by)})") for path in paths)
        assert all(left[1] <= right[0] for left, right in itertools.pairwise(ranges)), "files overlap"


def key_range(path, key):
    pairs = f"SELECT {key} AS key, lag({key}) OVER () AS before FROM '{path}'"
    first, last, falls = database().sql(f"SELECT first(key), last(key), count_if(before > key) FROM ({pairs})").fetchone()
    assert not falls, f"{path} is not sorted"
    return first, last


def write(files):
    """Runs each query into its file, as the extension says. A query for JSON Lines gives the text itself."""
    for path, query in files.items():
        as_lines = "(FORMAT csv, HEADER false, QUOTE '', ESCAPE '')" if ".jsonl" in path else ""
        database().execute(f"COPY ({query}) TO '{path}' {as_lines}")
