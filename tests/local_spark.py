"""Starts Spark on this machine alone."""

import os
import shutil
import sys

LOOPBACK = "127.0.0.1"


def why_no_spark():
    java = os.path.join(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    return None if shutil.which(java) else "Spark needs Java 17 or later, and there is no java on the PATH"


def start(master, folder, connect=False, **settings):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_HOSTNAME=LOOPBACK, PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": os.path.join(folder, "warehouse"),
        **settings,
    }
    builder = SparkSession.builder.remote(master) if connect else SparkSession.builder.master(master)
    return builder.config(map=settings).getOrCreate()
