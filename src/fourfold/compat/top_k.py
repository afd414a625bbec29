"""Top-k accuracy, with scikit-learn's rule for ties: the later column wins."""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Values
from fourfold.compat.exceptions import warn_undefined
from fourfold.compat.numbers import check_lengths, one_column, read_numbers, read_scores, total
from fourfold.compat.parameters import checked
from fourfold.compat.targets import BINARY, MULTICLASS, bind_columns, read_listed, read_target
from fourfold.errors import InputError
from fourfold.kernels.threads import CHUNK_ROWS


@checked()
def top_k_accuracy_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Values = None,
    labels: Values = None,
) -> float:
    """The share, or else the number, of rows whose true class is among the k that score highest."""
    target = read_target(y_true, "y_true", BINARY, MULTICLASS)
    scores = read_scores(y_score, "y_score", target.rows)
    truth = bind_columns(target, None if labels is None else read_listed(labels), scores)
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    if scores.ndim == 2 and classes == 2:
        raise InputError(
            "`y_true` is binary while y_score is 2d. Pass the greater label's column, y_score[:, 1]."
        )
    weights = None
    if sample_weight is not None:
        weights = one_column(read_numbers(sample_weight, "sample_weight"), "sample_weight")
        check_lengths(target.rows, len(weights))
    if k >= classes:
        warn_undefined(
            f"'k' ({k}) greater than or equal to 'n_classes' ({classes}) makes every row a hit. Choose a smaller k."
        )
    if scores.ndim == 2:
        ahead = _classes_ahead(truth, scores)
    else:
        ahead = (scores > (0.5 if scores.min() >= 0 and scores.max() <= 1 else 0)) != truth
    return total(ahead < k, weights, normalize)


def _classes_ahead(truth: Array, scores: Array) -> Array:
    columns = np.arange(scores.shape[1])

    def count(part: slice) -> Array:
        block, true = scores[part], truth[part, None]
        own = np.take_along_axis(block, true, axis=1)
        return np.count_nonzero((block > own) | ((block == own) & (columns > true)), axis=1)

    return np.concatenate(kernels.run_chunks(count, len(truth), CHUNK_ROWS // len(columns) + 1))
