"""The tasks of rows on disk or on Spark. Each is its in-memory task, given sums in place of rows."""
