"""spark_sort.py TABLE: Iceberg's own sorting rewrite of every file."""
import os
import sys

from pyspark.sql import SparkSession

import readers

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
settings = {
    "spark.driver.extraClassPath": f"{os.environ['SERVICES_HOME']}/jars/spark/*",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.sql.catalog.rest": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.rest.io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
    "spark.sql.catalog.rest.s3.endpoint": readers.S3_ENDPOINT,
    "spark.sql.catalog.rest.s3.path-style-access": "true",
    "spark.sql.catalog.rest.type": "rest",
    "spark.sql.catalog.rest.uri": readers.REST_URI,
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
spark.sql(f"CALL rest.system.rewrite_data_files(table => '{sys.argv[1]}', strategy => 'sort', options => map('rewrite-all', 'true'))")

# The JVM's time and memory count as this process's only once it has been waited for.
jvm = spark.sparkContext._gateway.proc
jvm.kill()
jvm.wait()
os._exit(0)
