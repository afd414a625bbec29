"""Whole evaluations and comparisons: every metric, with its error bars, slices and notes."""
