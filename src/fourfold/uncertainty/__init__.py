"""Error bars: variances from influence values, score-type intervals, tests and the bootstrap."""
