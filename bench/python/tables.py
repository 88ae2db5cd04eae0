"""Makes Iceberg tables with PyIceberg, and checks what the contenders leave in them."""
import contextlib
import functools

from pyarrow.fs import S3FileSystem
from pyiceberg.transforms import BucketTransform

import readers
import rows

ZSTD_1 = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": "1"}


@functools.cache
def catalog():
    rest = readers.pyiceberg_catalog()
    rest.create_namespace_if_not_exists("bench")
    return rest


def create(name, location, relation, buckets=None):
    """An empty table with the relation's columns."""
    schema = rows.database().sql(f"SELECT * EXCLUDE i FROM {relation} LIMIT 0").to_arrow_table().schema
    table = catalog().create_table(name, schema, location=location, properties=ZSTD_1)
    if buckets:
        with table.update_spec() as spec:
            spec.add_field(buckets["column"], BucketTransform(buckets["count"]))


def data_files(table):
    """`table` is a name in the catalog, or the location of a table that has none."""
    opened = readers.pyiceberg_table(table) if "/" in table else catalog().load_table(table)
    return [task.file for task in opened.scan().plan_files()]


def check(table, expected):
    """Returns the bytes stored."""
    files = data_files(table)
    check_files([file.file_path for file in files], expected)
    return sum(file.file_size_in_bytes for file in files)


def check_files(paths, expected):
    found = rows.fingerprint(f"read_parquet({paths}, hive_partitioning = false)")
    assert found == expected, f"found {found}, but expected {expected}"


def bucket():
    return S3FileSystem(endpoint_override=readers.S3_ENDPOINT, region=readers.PYICEBERG_S3["s3.region"])


def erase(location):
    with contextlib.suppress(FileNotFoundError):
        bucket().delete_dir_contents(location.removeprefix("s3://"))
