"""Runs samples through the library, below the input checks, which would take most of the time."""

import numpy as np

from benchmarks.simulation.populations import MAX_FPR
from fourfold.evaluation.binary import BinaryRows, BinaryTask
from fourfold.evaluation.binary_setup import make_plan
from fourfold.options import Options

BATCH = 100


def plan_for(metrics, paired=False):
    options = Options(metrics=metrics, max_fpr=MAX_FPR if "partial_auc" in (metrics or []) else None)
    return make_plan(options, (1, 0), 0.5, has_labels=False, has_scores=True, outside=None, paired=paired)[0]


def task_of(plan, sample, threshold):
    truth, scores, sampling = sample
    return BinaryTask.of_rows(plan, BinaryRows(truth, (scores >= threshold).view(np.uint8), scores, sampling))


def batches(trials):
    return [min(BATCH, trials - start) for start in range(0, trials, BATCH)]


def covered(tasks, truths):
    """For each metric, 1 or 0 for each task as its interval holds the true value; NaN if it has no value."""
    estimates = BinaryTask.estimates(tasks, 0.95, "auto")
    return {
        name: [np.nan if np.isnan(e[name].value) else e[name].low <= truth <= e[name].high for e in estimates]
        for name, truth in truths.items()
        if name in estimates[0]
    }
