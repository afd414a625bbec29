"""The objects that users hold: summaries, evaluations, comparisons and chosen thresholds."""
