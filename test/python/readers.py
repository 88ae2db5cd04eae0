"""Four independent Iceberg readers, set up for the test services. Each imports its engine only when it is used.

A `location` is a table's folder or s3:// URL. In a query, `{table}` stands for the table.
"""
import functools
import json
import os
from pathlib import Path

SERVICES = json.loads(os.environ["TEST_SERVICES"])
BROKER = SERVICES["broker"]
S3_ENDPOINT = SERVICES["s3Endpoint"]
REST_URI = SERVICES["restUri"]
ACCESS_KEY = os.environ["AWS_ACCESS_KEY_ID"]
SECRET_KEY = os.environ["AWS_SECRET_ACCESS_KEY"]
PYICEBERG_S3 = {
    "s3.endpoint": S3_ENDPOINT,
    "s3.region": os.environ["AWS_REGION"],
    "s3.access-key-id": ACCESS_KEY,
    "s3.secret-access-key": SECRET_KEY,
}


def pyiceberg_table(location):
    """A table with no catalog server, found through its version hint or by the path of a metadata file."""
    from pyiceberg.table import StaticTable

    return StaticTable.from_metadata(location, PYICEBERG_S3)


def pyiceberg_catalog():
    from pyiceberg.catalog.rest import RestCatalog

    return RestCatalog("rest", uri=REST_URI, **PYICEBERG_S3)


def pyiceberg_rows(location, where="true"):
    return pyiceberg_table(location).scan(row_filter=where).to_arrow().to_pylist()


@functools.cache
def duckdb():
    """A connection that reads Iceberg, Avro and Parquet, from folders and from the bucket."""
    import duckdb as engine

    connection = engine.connect(config={"autoinstall_known_extensions": False})
    site_packages = Path(engine.__file__).parents[1]
    for name in ("httpfs", "avro", "iceberg"):
        [extension] = site_packages.glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension")
        connection.load_extension(str(extension))
    connection.execute("SET TimeZone = 'UTC'")
    connection.execute("SET enable_progress_bar = false")
    connection.execute(
        f"""CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}',
        ENDPOINT '{S3_ENDPOINT.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false)"""
    )
    return connection


def duckdb_rows(location, query="SELECT * FROM {table}"):
    return duckdb().sql(query.replace("{table}", f"iceberg_scan('{location}')")).to_arrow_table().to_pylist()


def clickhouse_rows(location, query="SELECT * FROM {table}"):
    import chdb

    if location.startswith("s3://"):
        table = f"icebergS3('{S3_ENDPOINT}/{location.removeprefix('s3://')}', '{ACCESS_KEY}', '{SECRET_KEY}')"
    else:
        table = f"icebergLocal('{location}')"
    return chdb.query(query.replace("{table}", table), "ArrowTable").to_pylist()


@functools.cache
def spark():
    """A session that has the REST catalog as `rest`. It takes seconds to start, so ask it many things at once."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    catalog = {
        "type": "rest",
        "uri": REST_URI,
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.endpoint": S3_ENDPOINT,
        "s3.path-style-access": "true",
    }
    settings = {
        "spark.driver.extraClassPath": f"{os.environ['SERVICES_HOME']}/jars/spark/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.rest": "org.apache.iceberg.spark.SparkCatalog",
    }
    settings.update({f"spark.sql.catalog.rest.{key}": value for key, value in catalog.items()})
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def spark_rows(location, query="SELECT * FROM {table}"):
    """`location` is a local folder, or a name in the REST catalog such as rest.db.clicks."""
    spark().read.format("iceberg").load(location).createOrReplaceTempView("subject")
    return [row.asDict(recursive=True) for row in spark().sql(query.replace("{table}", "subject")).collect()]
