"""DuckDB as the maker of rows, and the hash by which stored rows are compared with them."""
import functools

import readers

# pick gives a whole number below n that depends only on i and the salt. skewed favours small ones.
MACROS = """
CREATE MACRO pick(i, salt, n) AS (hash(i * 64 + salt) % n)::BIGINT;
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
    values = {name: f'"{name}"' for name in described.columns if name != "i"}
    if "TIMESTAMP" in str(described.types[described.columns.index("ts")]):
        values["ts"] = "epoch_ms(ts)"
    return f"hash({', '.join(value for _, value in sorted(values.items()))})"


def fingerprint(relation):
    """The row count and a hash that is blind to their order."""
    count, total = database().sql(f"SELECT count(*), sum({row_hash(relation)}) FROM {relation}").fetchone()
    return format_fingerprint(count, total)


def format_fingerprint(count, total):
    return f"{count} rows with hash {(total or 0) % 2**64:016x}"
