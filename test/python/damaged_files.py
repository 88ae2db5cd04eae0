"""Small Parquet files from pyarrow, whole and damaged, with what pyarrow reads from each."""
import base64
import io

import pyarrow as pa
import pyarrow.parquet as pq

from foreign_files import maybe, nested, primitives, rng

# Python cannot show every time that damage makes, and the format does not say what an int8 of 300 is.
COLUMNS = [
    (name, arrow_type, *rest)
    for name, arrow_type, *rest in [*primitives(), *nested()]
    if not pa.types.is_temporal(arrow_type) and not name.endswith(("int8", "16"))
]
ENCODINGS = {
    "DELTA_BINARY_PACKED": ("int", "uint"),
    "DELTA_LENGTH_BYTE_ARRAY": ("string", "binary"),
    "DELTA_BYTE_ARRAY": ("string", "binary", "fixed", "decimal"),
    "BYTE_STREAM_SPLIT": ("int", "float", "fixed", "decimal"),
    "RLE": ("boolean",),
}


def cases(seed, damaged_count):
    """The whole file comes first. `values` is None where pyarrow refuses a file, or finds another schema in it."""
    rng.seed(seed)
    name, arrow_type, _, make, convert = rng.choice(COLUMNS)
    few = [maybe(make) for _ in range(rng.choice([1, 3, 40, 400]))]
    values = [value for _ in range(rng.choice([3, 30, 150])) for value in [rng.choice(few)] * rng.choice([1, 1, 1, 9])]
    encoding = rng.choice([None, None, "PLAIN", *(key for key, names in ENCODINGS.items() if name.startswith(names))])
    file = io.BytesIO()
    pq.write_table(
        pa.table({"v": pa.array(values, arrow_type)}),
        file,
        compression=rng.choice(["none"] * 6 + ["snappy", "lz4", "zstd"]),
        data_page_version=rng.choice(["1.0", "2.0"]),
        data_page_size=rng.choice([100, 100_000]),
        write_batch_size=rng.choice([20, 1000]),
        row_group_size=rng.choice([100, 100_000]),
        dictionary_pagesize_limit=rng.choice([100, 100_000]),
        use_dictionary=encoding is None,
        column_encoding=encoding if encoding != "PLAIN" else None,
        write_statistics=False,
        store_schema=False,
    )
    whole = file.getvalue()
    schema = pq.ParquetFile(io.BytesIO(whole)).schema

    def read(content):
        try:
            parquet = pq.ParquetFile(io.BytesIO(content))
            column = parquet.read(use_threads=False)["v"]
            column.validate(full=True)
            if parquet.schema.equals(schema) and len(column) == len(values):
                return [None if value is None else convert(value) for value in column.to_pylist()]
        except Exception:
            return None

    files = [whole, *(damage(whole) for _ in range(damaged_count))]
    return [{"file": base64.b64encode(content).decode(), "values": read(content)} for content in files]


def damage(whole):
    content = bytearray(whole)
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.randrange(4, len(content) - 8)
        content[at] = rng.choice([content[at] ^ (1 << rng.randrange(8)), content[at] + rng.choice([-2, 2]), 0, 127, 255]) % 256
    return bytes(content)
