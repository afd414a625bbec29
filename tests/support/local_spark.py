"""Runs Spark on this machine alone, with every port on loopback and every file in a temporary folder."""

import os
import shutil
import signal
import sys
import tempfile
import warnings
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from unittest import mock

LOOPBACK = "127.0.0.1"
IS_SPARK_3 = any(found.version.startswith("3.") for found in distributions(name="pyspark"))


def spark_for_tests(master, settings=None):
    """Skips the test if there is no Java."""
    import pytest

    java = os.path.join(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    if not shutil.which(java):
        pytest.skip("Spark needs Java 17 or later, and there is no java on the PATH")
    # With so few rows, compiling costs more than it saves.
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    brief = {f"spark.{process}.extraJavaOptions": quick_start for process in ("driver", "executor")}
    return running_spark(master, brief | {"spark.sql.codegen.wholeStage": "false"} | (settings or {}))


@contextmanager
def running_spark(master, settings=None):
    """A session in a new JVM, which ends with the context."""
    import pyspark
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        # Executors keep their files under SPARK_HOME, which would be the installed package.
        for name in ("bin", "jars", "python"):
            Path(home, name).symlink_to(Path(pyspark.__file__).with_name(name))
        os.environ.update(
            SPARK_HOME=home,
            SPARK_LOCAL_DIRS=home,
            SPARK_LOCAL_IP=LOOPBACK,
            SPARK_LOCAL_HOSTNAME=LOOPBACK,
            SPARK_SCALA_VERSION="2.12" if IS_SPARK_3 else "2.13",
            PYSPARK_PYTHON=sys.executable,
        )
        local = {
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.connect.grpc.binding.address": LOOPBACK,
            "spark.connect.grpc.binding.port": "0",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": os.path.join(home, "warehouse"),
        }
        on_interrupt = signal.getsignal(signal.SIGINT)
        session = SparkSession.builder.master(master).config(map=local | (settings or {})).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
            signal.signal(signal.SIGINT, on_interrupt)  # PySpark 4.0 leaves its own handler behind
            gateway, pyspark.SparkContext._gateway = pyspark.SparkContext._gateway, None
            pyspark.SparkContext._jvm = None
            gateway.shutdown()
            gateway.proc.communicate()  # the JVM ends when its input does
