"""Parquet files as pyarrow and DuckDB write them, with the values that varve must find in them."""
import random
import struct
from decimal import Context, Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 700
MICROS_IN = {"ms": lambda n: n * 1000, "us": lambda n: n, "ns": lambda n: n // 1000}
rng = random.Random(7)


def signed(bits):
    edges = [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0, -1]
    return lambda: rng.choice(edges) if rng.random() < 0.1 else rng.randrange(edges[0], edges[1]) >> rng.randrange(bits)


def maybe(make):
    return None if rng.random() < 0.2 else make()


def some(make):
    return [maybe(make) for _ in range(rng.randrange(4))]


def text():
    return rng.choice(["", "shared/prefix/", "é😀", "x" * 300]) + str(rng.randrange(200))


def primitives():
    """For each column: its Arrow type, varve's type, a maker of values, and what varve makes of a value."""
    same = lambda value: value
    eighths = lambda: rng.randrange(-2000, 2000) / 8
    yield "boolean", pa.bool_(), "boolean", lambda: rng.random() < 0.7, same
    for bits in (8, 16, 32, 64):
        yield f"int{bits}", getattr(pa, f"int{bits}")(), "long" if bits == 64 else "int", signed(bits), same
        kind = {32: "long", 64: "decimal(20, 0)"}.get(bits, "int")
        yield f"uint{bits}", getattr(pa, f"uint{bits}")(), kind, lambda bits=bits: rng.getrandbits(bits), same
    half = lambda: struct.unpack("e", struct.pack("H", rng.choice([1, 0x7C00, rng.randrange(0x8001, 0xFC00)])))[0]
    yield "float16", pa.float16(), "float", half, same
    yield "float32", pa.float32(), "float", eighths, same
    yield "float64", pa.float64(), "double", rng.random, same
    yield "string", pa.string(), "string", text, same
    yield "binary", pa.binary(), "binary", lambda: rng.randbytes(rng.randrange(9)), same
    yield "fixed", pa.binary(3), "fixed(3)", lambda: rng.randbytes(3), same
    yield "date", pa.date32(), "date", signed(16), same
    for unit, micros in MICROS_IN.items():
        time = pa.time32(unit) if unit == "ms" else pa.time64(unit)
        yield f"time_{unit}", time, "time", lambda: rng.randrange(86_400_000), micros
        yield f"instant_{unit}", pa.timestamp(unit, "UTC"), "timestamp", signed(42), micros
        yield f"local_{unit}", pa.timestamp(unit), "timestamp_ntz", signed(42), micros
    wide = Context(prec=40)
    for digits in (4, 9, 18, 19, 38):
        make = lambda digits=digits: Decimal(rng.randrange(1 - 10**digits, 10**digits)).scaleb(-2, wide)
        yield f"decimal{digits}", pa.decimal128(digits, 2), f"decimal({digits}, 2)", make, lambda value: int(value.scaleb(2, wide))


def nested():
    def entries(pairs):
        return [{"key": key, "value": value} for key, value in pairs]

    item = pa.struct([("id", pa.int32()), ("tags", pa.list_(pa.string()))])
    make_item = lambda: {"id": maybe(signed(32)), "tags": maybe(lambda: some(text))}
    same = lambda value: value
    yield "lists", pa.list_(pa.list_(pa.int64())), "list<list<long>>", lambda: some(lambda: some(signed(64))), same
    yield "item", item, "struct<id: int, tags: list<string>>", make_item, same
    yield "items", pa.list_(item), "list<struct<id: int, tags: list<string>>>", lambda: some(make_item), same
    make_map = lambda: [(f"k{key}", maybe(lambda: some(signed(32)))) for key in range(rng.randrange(3))]
    yield "map", pa.map_(pa.string(), pa.list_(pa.int32())), "map<string, list<int>>", make_map, entries


def write_all(folder):
    arrays, types, expected = {}, {}, {}
    for name, arrow_type, kind, make, convert in [*primitives(), *nested()]:
        # A long stretch of nulls makes whole pages of them.
        values = [None if 300 <= row < 450 else maybe(make) for row in range(ROWS)]
        arrays[name] = pa.array(values, pa.float32()).cast(arrow_type) if name == "float16" else pa.array(values, arrow_type)
        types[name] = kind
        expected[name] = [None if value is None else convert(value) for value in values]
    table = pa.table(arrays)
    named = lambda *prefixes: [name for name in arrays if name.startswith(prefixes)]
    integers = named("int", "uint", "date", "time", "instant", "local")
    encoded = lambda encoding, names: dict(use_dictionary=False, column_encoding=dict.fromkeys(names, encoding))
    variants = {
        **{codec: dict(compression=codec) for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")},
        "plain": dict(use_dictionary=False),
        "dictionary-given-up": dict(dictionary_pagesize_limit=200),
        "v2-pages": dict(data_page_version="2.0"),
        "integer-decimals": dict(store_decimal_as_integer=True),
        "page-index": dict(write_page_index=True, write_page_checksum=True),
        "delta": dict(data_page_version="2.0", **encoded("DELTA_BINARY_PACKED", [*integers, "lists.list.element.list.element"])),
        "delta-length": encoded("DELTA_LENGTH_BYTE_ARRAY", ["string", "binary"]),
        "delta-prefix": encoded("DELTA_BYTE_ARRAY", named("string", "binary", "fixed", "decimal")),
        "byte-stream-split": encoded("BYTE_STREAM_SPLIT", integers + named("float", "fixed", "decimal")),
        "rle-booleans": encoded("RLE", ["boolean"]),
    }
    for name, options in variants.items():
        pq.write_table(table, f"{folder}/{name}.parquet", data_page_size=300, write_batch_size=70, row_group_size=500, **options)
    pq.write_table(table.select(named("instant")), f"{folder}/int96.parquet", use_deprecated_int96_timestamps=True)
    # DuckDB has no type for the others.
    common = table.drop_columns(["float16", "fixed", "time_ns", "instant_ns"])
    for version in ("v1", "v2"):
        duckdb.sql(f"COPY (FROM common) TO '{folder}/duckdb-{version}.parquet' (PARQUET_VERSION {version})")
    return {"types": types, "values": expected}
