"""Binary metrics on arrays in memory."""

import numpy as np
import polarbearings
import polars as pl
import polars_ds
import rapidstats
import scors
from sklearn import metrics as sk

import fourfold as ff
from benchmarks.timing import binary_data, faster, in_turns, slower
from fourfold import compat
from fourfold.kernels import run_chunks

ROWS = 10_000_000


def auc_peers(truth, scores):
    frame, flags = pl.DataFrame({"y": truth, "s": scores}), truth.astype(np.uint8)
    return {
        "scikit-learn": lambda: sk.roc_auc_score(truth, scores),
        "rapidstats": lambda: rapidstats.metrics.roc_auc(truth, scores),
        "scors": lambda: scors.roc_auc(flags, scores),
        "polars-ds": lambda: frame.select(polars_ds.query_roc_auc("y", "s")).item(),
        "polarbearings": lambda: frame.select(polarbearings.roc_auc("y", "s")).item(),
    }


def auc():
    truth, scores = binary_data(ROWS)
    peers = auc_peers(truth, scores)
    ours, drop_in, *theirs = in_turns(
        lambda: ff.roc_auc(truth, scores), lambda: compat.roc_auc_score(truth, scores), *peers.values()
    )
    for peer, found in zip(peers, theirs, strict=True):
        yield faster("ROC AUC, 10M rows", ours, peer, found, 80 if peer == "scikit-learn" else 15, 1e-6)
    assert abs(drop_in.answer - ours.answer) < 1e-12
    yield slower("`compat.roc_auc_score`, 10M rows", drop_in, "`roc_auc`", ours, 1.2)


def ranking():
    truth, scores = binary_data(ROWS)
    weights = np.random.default_rng(1).random(ROWS)
    ours, theirs = in_turns(
        lambda: ff.average_precision(truth, scores), lambda: sk.average_precision_score(truth, scores)
    )
    yield faster("Average precision, 10M rows", ours, "scikit-learn", theirs, 20)
    ours, theirs = in_turns(
        lambda: ff.roc_auc(truth, scores, weights=weights),
        lambda: sk.roc_auc_score(truth, scores, sample_weight=weights),
    )
    yield faster("Weighted ROC AUC, 10M rows", ours, "scikit-learn", theirs, 20)


def f1():
    truth, scores = binary_data(ROWS)
    predicted, work = (scores >= 0.5).astype(np.int64), "F1, 10M int64 labels"
    ours, drop_in, reading, theirs = in_turns(
        lambda: ff.f1(truth, predicted),
        lambda: compat.f1_score(truth, predicted),
        lambda: run_chunks(lambda part: (truth[part].max(), predicted[part].max()), ROWS, 1 << 20),
        lambda: sk.f1_score(truth, predicted),
    )
    yield faster(work, ours, "scikit-learn", theirs, 100)
    yield slower(work, ours, "reading both arrays once", reading, 1.5)
    assert abs(drop_in.answer - ours.answer) < 1e-12
    yield slower("`compat.f1_score`, 10M rows", drop_in, "`f1`", ours, 1.2)


def small():
    truth, scores = binary_data(1000)
    predicted, peers = (scores >= 0.5).astype(np.int64), auc_peers(truth, scores)
    ours, usual, quickest = in_turns(
        lambda: ff.roc_auc(truth, scores), peers["scikit-learn"], peers["scors"], budget=0.3
    )
    yield faster("ROC AUC, 1,000 rows", ours, "scikit-learn", usual, 30)
    yield faster("ROC AUC, 1,000 rows", ours, "scors", quickest, 1)
    ours, theirs = in_turns(
        lambda: ff.f1(truth, predicted), lambda: sk.f1_score(truth, predicted), budget=0.3
    )
    yield faster("F1, 1,000 rows", ours, "scikit-learn", theirs, 30)


def awkward():
    truth, scores = binary_data(ROWS)
    order, logits = scores.argsort(), np.log(scores / (1 - scores))
    kinds = {
        "tied (2 decimals)": (truth, scores.round(2)),
        "tied (6 decimals)": (truth, scores.round(6)),
        "90% one score": (truth, np.where(scores < np.quantile(scores, 0.9), 0, scores)),
        "sorted": (truth[order], scores[order]),
        "skewed": (truth, np.exp(10 * logits)),
        "saturated": (truth, 1 / (1 + np.exp(-20 * logits))),
        "0.01% positive": binary_data(ROWS, prevalence=1e-4),
    }
    works = [lambda data=data: ff.roc_auc(*data) for data in [(truth, scores), *kinds.values()]]
    ordinary, *others = in_turns(*works, budget=0.5)
    for (kind, data), ours in zip(kinds.items(), others, strict=True):
        assert abs(ours.answer - sk.roc_auc_score(*data)) < 1e-12, kind
        yield slower(f"ROC AUC, 10M rows, {kind}", ours, "ordinary scores", ordinary, 3)


def large():
    truth, scores = binary_data(10 * ROWS)
    tenth, whole = in_turns(
        lambda: ff.roc_auc(truth[:ROWS], scores[:ROWS]), lambda: ff.roc_auc(truth, scores), budget=3
    )
    assert abs(whole.answer - scors.roc_auc(truth.astype(np.uint8), scores)) < 1e-9
    yield slower("ROC AUC, 100M rows", whole, "10M rows", tenth, 13)


def intervals():
    truth, scores = binary_data(100_000)

    def resample():
        found = ff.evaluate(truth, y_score=scores, metrics=["roc_auc"], interval="bootstrap")["roc_auc"]
        return found.low, found.high

    # The quicker of its two sampling methods is the one to beat.
    peers = [
        rapidstats.Bootstrap(1000, sampling_method=method, seed=0) for method in ("poisson", "multinomial")
    ]
    ours, *theirs = in_turns(
        resample, *(lambda peer=peer: peer.roc_auc(truth, scores)[::2] for peer in peers)
    )
    yield faster("AUC bootstrap, 1,000 x 100k rows", ours, "rapidstats", min(theirs), 100, tolerance=5e-4)

    truth, scores = binary_data(ROWS)

    def report():
        result = ff.evaluate(truth, y_score=scores)
        return [result[name].value for name in ("roc_auc", "average_precision", "f1")]

    def three_calls():
        table = sk.classification_report(truth, (scores >= 0.5).astype(np.int64), output_dict=True)
        return (
            sk.roc_auc_score(truth, scores),
            sk.average_precision_score(truth, scores),
            table["1"]["f1-score"],
        )

    def one_query():
        metrics = (polarbearings.roc_auc, polarbearings.average_precision, polarbearings.f1_score)
        return frame.select(each("y", "s") for each in metrics).collect().row(0)

    groups, frame = np.random.default_rng(1).integers(0, 1000, ROWS), pl.LazyFrame({"y": truth, "s": scores})
    ours, sliced, theirs, of_polars = in_turns(
        report, lambda: ff.evaluate(truth, y_score=scores, by=groups), three_calls, one_query, turns=2
    )
    yield faster("`evaluate` with intervals, 10M rows", ours, "polarbearings, no intervals", of_polars)
    yield faster("`evaluate` with intervals, 10M rows", ours, "scikit-learn, no intervals", theirs, 10)
    expected = sk.roc_auc_score(truth[groups == 7], scores[groups == 7])
    assert abs(sliced.answer.slices[7]["roc_auc"].value - expected) < 1e-12
    yield slower("`evaluate` in 1,000 slices", sliced, "no slices", ours, 5)


SECTIONS = {section.__name__: section for section in (auc, ranking, f1, small, awkward, large, intervals)}
