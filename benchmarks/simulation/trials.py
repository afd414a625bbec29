"""Runs many samples through `evaluate` and `compare` in one call, as the slices of one table."""

from typing import NamedTuple

import numpy as np

import fourfold as ff

ROWS_AT_ONCE = 300_000


def stacked(samples):
    """The columns of several samples end to end with `by` to tell them apart, and each model's output."""
    columns, outputs = zip(*samples, strict=True)
    by = np.repeat(np.arange(len(columns)), [len(each["y_true"]) for each in columns])
    joined = {"by": by}
    for name in dict.fromkeys(name for each in columns for name in each):
        # Only counts can be missing, from a sample that needs none.
        joined[name] = np.concatenate([each.get(name, np.ones(len(each["y_true"]))) for each in columns])
        if name in ("cluster", "query", "strata"):
            joined[name] = joined[name].astype(int) + by * (int(joined[name].max()) + 1)
    return joined, [np.concatenate(each) for each in zip(*outputs, strict=True)]


def _batches(problem, rng, trials, gains):
    samples, size = [], 0
    for trial in range(trials):
        samples.append(problem.draw(rng, gains))
        size += samples[-1][1][0].size
        if size >= ROWS_AT_ONCE or trial == trials - 1:
            yield stacked(samples)
            samples, size = [], 0


def evaluations(problem, rng, trials, **options):
    """One for each sample."""
    for columns, (output,) in _batches(problem, rng, trials, (0,)):
        yield from ff.evaluate(
            **columns, **{problem.argument: output}, **problem.options, **options
        ).slices.values()


def differences(problem, rng, trials, gain, **options):
    """For each sample, those of a model with this gain from the baseline."""
    for columns, (old, new) in _batches(problem, rng, trials, (0, gain)):
        models = {problem.argument: {"old": old, "new": new}}
        yield from (
            part["new"]
            for part in ff.compare(**columns, **models, **problem.options, **options).slices.values()
        )


class Coverage(NamedTuple):
    rate: float
    width: float  # the mean width
    needed: float  # twice the 95th percentile of the distance from the estimate to the truth

    @property
    def ratio(self):
        return self.width / self.needed if self.needed else np.inf


def judged(results, truths):
    """Each metric's coverage. A sample in which it has no finite value is left out."""
    names = [name for name in results[0] if np.isfinite(truths.get(name, np.nan))]
    figures = np.array([[(e.value, e.low, e.high) for e in map(each.__getitem__, names)] for each in results])
    found = {}
    for name, own in zip(names, figures.transpose(1, 2, 0), strict=True):
        (value, low, high), truth = own[:, np.isfinite(own[0])], truths[name]
        held = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
        found[name] = Coverage(held.mean(), np.mean(high - low), 2 * np.quantile(abs(value - truth), 0.95))
    return found


def coverage(problem, rng, trials, interval="auto", **options):
    return judged(
        list(evaluations(problem, rng, trials, interval=interval, **options)), problem.truths(**options)
    )


def alarms(problem, rng, trials, gain=0, **options):
    """For each metric, the share of samples in which `compare` finds a difference."""
    found = list(differences(problem, rng, trials, gain, **options))
    return {name: np.mean([each[name].p_value < 0.05 for each in found]) for name in found[0]}
