"""Compares what an engine reads from a table of every type with what Python makes of the input's JSON."""
import base64
import datetime
import json
import math
import re
import struct
import uuid
from decimal import Decimal
from types import SimpleNamespace

import readers

UTC = datetime.timezone.utc
FROM_JSON = {
    "single": lambda value: struct.unpack("f", struct.pack("f", value))[0],
    "real": float,
    "blob": base64.b64decode,
    "day": datetime.date.fromisoformat,
    "ts": datetime.datetime.fromisoformat,
    "local": datetime.datetime.fromisoformat,
    "clock": datetime.time.fromisoformat,
    "doc": lambda value: json.dumps(value, separators=(",", ":")),
    "geo": lambda geo: {**geo, "lat": geo["lat"] and float(geo["lat"])},
}


def plain(name, value):
    """One form for a value, whichever Python type an engine chose for it."""
    if value is None:
        return None
    if name == "key":
        return str(uuid.UUID(bytes=value) if isinstance(value, bytes) else value)
    if name == "blob":
        return value.encode() if isinstance(value, str) else bytes(value)
    if name == "labels":
        return dict(value)
    if isinstance(value, datetime.datetime):
        return (value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value).isoformat()
    return value.isoformat() if isinstance(value, (datetime.date, datetime.time)) else value


def expected_row(line, columns):
    row = json.loads(line, parse_float=Decimal)
    return {name: plain(name, FROM_JSON.get(name, lambda value: value)(row[name]) if row[name] is not None else None) for name in columns}


def is_same(found, expected):
    if isinstance(expected, float) and isinstance(found, float):
        return struct.pack("d", found) == struct.pack("d", expected) or (math.isnan(found) and math.isnan(expected))
    return found == expected


def as_clickhouse_reads(name, value):
    """ClickHouse has no null lists, maps or structs, and reads a time as its microseconds."""
    if name == "clock" and value is not None:
        clock = datetime.time.fromisoformat(value)
        return ((clock.hour * 60 + clock.minute) * 60 + clock.second) * 1_000_000 + clock.microsecond
    empty = {"geo": {"country": None, "lat": None}, "tags": [], "items": [], "labels": {}}
    return empty.get(name) if value is None else value


def read(engine, table, columns, condition):
    time = {"pyiceberg": r"'\1+00:00'", "clickhouse": r"toDateTime64('\1', 6, 'UTC')"}.get(engine, r"'\1Z'")
    condition = re.sub(r"TIME\('(.*?)'\)", time, condition)
    if engine == "pyiceberg":
        return readers.pyiceberg_table(table).scan(condition, selected_fields=tuple(columns)).to_arrow().to_pylist()
    if engine == "clickhouse":
        # Its literals are floats, its Arrow output takes all bytes for text, and it has no Arrow type for a UUID.
        condition = re.sub(r"(money|huge) (.) (\S+)", r"\1 \2 toDecimal128('\3', 10)", condition)
        spelled = {"blob": "hex(blob) AS blob", "key": "toString(key) AS key"}
        rows = readers.clickhouse_rows(table, f"SELECT {', '.join(spelled.get(name, name) for name in columns)} FROM {{table}} WHERE {condition}")
        return [{**row, "blob": bytes.fromhex(row["blob"])} if row.get("blob") is not None else row for row in rows]
    return getattr(readers, f"{engine}_rows")(table, f"SELECT {', '.join(columns)} FROM {{table}} WHERE {condition}")


def holds(condition, row):
    try:
        return eval(condition, {"r": SimpleNamespace(**row), "Decimal": Decimal})
    except TypeError:  # A comparison with null.
        return False


def compare(engine, tables, lines, filters):
    differences, match_counts = [], []
    for given in tables:
        table, columns = given["table"], given["columns"]
        expected = [expected_row(line, columns) for line in lines]
        found = sorted(read(engine, table, columns, "true"), key=lambda row: row["id"])
        if len(found) != len(expected):
            differences.append(f"{len(found)} rows")
        for name in columns:
            for row, wanted in zip(found, expected):
                value = as_clickhouse_reads(name, wanted[name]) if engine == "clickhouse" else wanted[name]
                if engine == "pyiceberg" and name == "items":
                    value = value or []  # It rebuilds lists of structs without their nulls, whoever wrote them.
                if not is_same(plain(name, row[name]), value):
                    differences.append(f"row {wanted['id']}, {name}: {row[name]!r}, not {value!r}")
                    break
        for sql, condition in filters:
            wanted = [row["id"] for row in expected if holds(condition, row)]
            ids = sorted(row["id"] for row in read(engine, table, ["id"], sql))
            match_counts.append(len(wanted))
            if ids != wanted:
                differences.append(f"{sql}: {len(ids)} rows, not {len(wanted)}")
    return {"differences": differences, "matchCounts": match_counts}
