"""Makes Iceberg tables with PyIceberg, and checks what the contenders leave in them."""
import contextlib
import functools

from pyarrow.fs import FileSelector, S3FileSystem
from pyiceberg.transforms import BucketTransform, IdentityTransform

import readers
import rows

ZSTD_1 = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": "1"}
MOST_COMPACTED_FILES = 9


@functools.cache
def catalog():
    rest = readers.pyiceberg_catalog()
    rest.create_namespace_if_not_exists("bench")
    return rest


@functools.cache
def bucket():
    return S3FileSystem(endpoint_override=readers.S3_ENDPOINT, region=readers.PYICEBERG_S3["s3.region"])


def arrow_table(relation):
    return rows.database().sql(f"SELECT * EXCLUDE i FROM {relation} ORDER BY ts").to_arrow_table()


def create(name, location, relation, buckets=None):
    """An empty table with the relation's columns."""
    # Each of Flink's tasks then gets its own partitions, and keeps half as many files open.
    properties = ZSTD_1 | ({"write.distribution-mode": "hash"} if buckets else {})
    table = catalog().create_table(name, arrow_table(relation).schema, location=location, properties=properties)
    if buckets:
        with table.update_spec() as spec:
            spec.add_field(buckets["column"], BucketTransform(buckets["count"]))


def build(name, location, empty, files):
    """A table that is sorted by `ts`, with an append for each relation in `files`. Returns what `register` takes."""
    create(name, location, empty)
    table = catalog().load_table(name)
    with table.update_sort_order() as order:
        order.asc("ts", IdentityTransform())
    with table.transaction() as transaction:
        for relation in files:
            transaction.append(arrow_table(relation))
    return {"location": location, "metadata": table.metadata_location, "objects": objects_in(location)}


def register(name, location, metadata, objects):
    """The table that `build` made, under a new name."""
    restore(location, objects)
    catalog().register_table(name, metadata)
    # Into the page cache, or the first contender would pay for the disk alone.
    for path in objects:
        bucket().open_input_stream(path).read()


def restore(location, objects):
    """Deletes what a contender added."""
    for path in set(objects_in(location)) - set(objects):
        bucket().delete_file(path)


def objects_in(location):
    found = bucket().get_file_info(FileSelector(location.removeprefix("s3://"), recursive=True))
    return [info.path for info in found if info.is_file]


def data_files(table):
    """`table` is a name in the catalog, or the location of a table that has none."""
    opened = readers.pyiceberg_table(table) if "/" in table else catalog().load_table(table)
    return [task.file for task in opened.scan().plan_files()]


def check(tables, expected, sort_by=None):
    """Checks the rows that the tables hold between them, and returns the bytes stored."""
    files = [file for table in tables for file in data_files(table)]
    try:
        rows.check([file.file_path for file in files], expected, sort_by)
    except AssertionError as error:
        raise AssertionError(f"{', '.join(tables)}: {error}") from None
    return sum(file.file_size_in_bytes for file in files)


def check_compacted(table, expected):
    """The 200 small files are one sorted run from the start, so order alone does not show that work was done."""
    paths = [file.file_path for file in data_files(table)]
    assert len(paths) <= MOST_COMPACTED_FILES, f"{len(paths)} files are left"
    rows.check(paths, expected, ["ts"])


def erase(location):
    with contextlib.suppress(FileNotFoundError):
        bucket().delete_dir_contents(location.removeprefix("s3://"))
