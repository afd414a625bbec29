"""Rows that come in parts: batches one after another, and summaries of shards."""
