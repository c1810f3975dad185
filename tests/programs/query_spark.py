"""query_spark.py PYTHON SQL: runs a line of Python that defines a view, then prints the query's rows as JSON."""

import json
import os
import sys

from pyspark.sql import SparkSession

# One local thread, listening on loopback only. A run this short is quickest without Java's optimising compiler.
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
settings = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
spark = SparkSession.builder.config(map=settings).getOrCreate()
exec(sys.argv[1], {"spark": spark})  # noqa: S102 (the line is from our own manual)
print(json.dumps(spark.sql(sys.argv[2]).collect()))
spark.stop()
