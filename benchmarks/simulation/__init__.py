"""The sections of `python -m benchmarks.simulate`, and what they share."""
