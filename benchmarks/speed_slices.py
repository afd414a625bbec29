"""The search for weak slices, against sliceline and against itself on fewer rows."""

import tracemalloc
import warnings

import numpy as np

import fourfold as ff
from benchmarks.timing import Row, faster, slower, timed

COLUMNS = 20


def planted_rows(rows, values=10):
    """Errors of 35% where x3 is 7 and x11 is 2, and of 10% elsewhere. `values=None` draws fractions below 10."""
    random = np.random.default_rng(0)
    columns = [
        random.integers(0, values, rows) if values else 10 * random.random(rows) for _ in range(COLUMNS)
    ]
    is_weak = (np.floor(columns[3]) == 7) & (np.floor(columns[11]) == 2)
    truth = random.random(rows) < 0.3
    predicted = truth ^ (random.random(rows) < np.where(is_weak, 0.35, 0.1))
    scores = 1 / (1 + np.exp(-random.normal(np.where(is_weak, 0.5, 2.5) * (truth - 0.5))))
    return truth, predicted, scores, {f"x{number}": column for number, column in enumerate(columns)}


def against_sliceline():
    from sliceline.slicefinder import Slicefinder

    truth, predicted, _, features = planted_rows(100_000)
    matrix, errors = np.column_stack([*features.values()]), (truth != predicted) * 1.0

    def ours():
        where = ff.find_slices(truth, predicted, features=features)[0].where
        return [where.get(name, -1) for name in features]

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            finder = Slicefinder(alpha=0.99, k=5, max_l=2, min_sup=20, verbose=False).fit(matrix, errors)
        return [-1 if value is None else value for value in finder.top_slices_[0]]

    work = f"find_slices, 100k rows, {COLUMNS} columns of 10 values, pairs"
    yield faster(work, timed(ours, budget=3), "sliceline", timed(theirs, fewest=1), target=100)


def at_scale():
    for name, values, argument in [("labels, 10 values", 10, 1), ("probabilities, fractions", None, 2)]:
        times = []
        for rows in (1_000_000, 10_000_000):
            given = planted_rows(rows, values)

            def search(given=given, argument=argument):
                answers = {"y_pred" if argument == 1 else "y_score": given[argument]}
                assert list(ff.find_slices(given[0], **answers, features=given[3])[0].where) == ["x3", "x11"]

            times.append(timed(search, budget=3))
        work = f"find_slices, 10M rows, {COLUMNS} columns, {name}"
        yield slower(work, times[1], "1M rows", times[0], limit=12)
        tracemalloc.start()
        search()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row(
            f"{work}: memory beyond the input",
            f"{peak / 1e6:.0f} MB",
            "the limit",
            "1 GB",
            peak / 1e9,
            1,
            True,
        )


SECTIONS = {"sliceline": against_sliceline, "search": at_scale}
