"""Turns a record of statistics into a report: intervals, tests, flags and notes."""
