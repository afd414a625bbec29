"""Measures rows that do not fit in memory, on this machine's disk or on Spark, by one algorithm."""
