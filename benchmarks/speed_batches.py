"""An accumulator against the one call that gives the same summary. The batches are cut before the clock starts."""

import numpy as np

import fourfold as ff
from benchmarks.speed_shapes import class_labels
from benchmarks.timing import binary_data, in_turns, slower

ROWS, BATCH = 10_000_000, 1_000


def accumulated(batches):
    seen = ff.Accumulator()
    for batch in batches:
        seen.update(*batch)
    return seen.summary()


def cut(truth, predicted, scores, size):
    return [
        tuple(
            None if column is None else column[start : start + size] for column in (truth, predicted, scores)
        )
        for start in range(0, len(truth), size)
    ]


def against_one_call(work, truth, predicted=None, scores=None, finish=lambda summary: summary):
    call, answers = (ff.confusion, predicted) if scores is None else (ff.ranking, scores)
    batches = cut(truth, predicted, scores, BATCH)
    ours, whole = in_turns(lambda: finish(accumulated(batches)), lambda: finish(call(truth, answers)))
    assert ours.answer == whole.answer, work
    return slower(f"10,000 batches of 1,000 rows, {work}", ours, f"one {call.__name__}()", whole, 5)


def batches():
    truth, scores = binary_data(ROWS)
    yield against_one_call("binary labels", truth, (scores >= 0.5).astype(np.int64))
    yield against_one_call("labels of 100 classes", *class_labels(ROWS))
    yield against_one_call("distinct scores", truth, scores=scores)
    yield against_one_call("1,001 tied scores", truth, scores=scores.round(3))
    matrix = np.random.default_rng(0).random((ROWS, 3), np.float32)
    three = truth + (scores > 0.8)
    # Here the one call only checks and copies the rows. They are sorted when a metric is asked for.
    yield against_one_call("scores of 3 classes", three, scores=matrix)
    yield against_one_call(
        "scores of 3 classes, with ROC AUC", three, scores=matrix, finish=lambda r: r.average("macro").roc_auc
    )

    few, many = (cut(truth[:rows], None, scores[:rows], 1) for rows in (20_000, 200_000))
    base, ours = in_turns(lambda: accumulated(few), lambda: accumulated(many))
    yield slower("200,000 batches of one score", ours, "20,000 of them", base, 12)


SECTIONS = {"batches": batches}
