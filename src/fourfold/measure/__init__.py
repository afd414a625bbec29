"""Turns rows into a record of statistics, in memory, on disk or on Spark."""
