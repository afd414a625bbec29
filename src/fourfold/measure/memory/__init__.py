"""Measures rows that are in memory."""
