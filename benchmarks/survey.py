"""Times every public call and command, printing included, at three sizes on awkward data. The dearest come first.

python -m benchmarks.survey [PATTERN]

The table is a Polars frame with 2% positives, tied float32 scores, and text for labels and IDs. Commands run in this
process, on that table as a Parquet file, so they leave out Python's start.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

import fourfold as ff
from benchmarks.timing import binary_data, machine, timed
from fourfold import compat
from fourfold.cli import app

SIZES = (1000, 100_000, 1_000_000)
CLASSES = [f"p_{letter}" for letter in "abcdefgh"]


@cache
def table(rows):
    random = np.random.default_rng(7)
    truth = random.random(rows) < 0.02

    def scores(skill):
        return (1 / (1 + np.exp(4.5 - random.normal(skill * truth, 1.2)))).round(4).astype(np.float32)

    def ids(prefix, count):
        return prefix + pl.Series(random.integers(0, count, rows)).cast(str)

    kind, new, grade = random.integers(0, len(CLASSES), rows), scores(3), random.random(rows) < 0.7
    logits = random.normal(2.0 * (kind[:, None] == np.arange(len(CLASSES))))
    chances = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).astype(np.float32)
    letters, tags = np.array([name[2:] for name in CLASSES]), np.array(["B-PER", "I-PER", "B-LOC", *"OOOOO"])
    return pl.DataFrame(
        {
            "id": "case-" + pl.Series(random.permutation(rows)).cast(str),
            "label": np.where(truth, "fraud", "ok"),
            "call": np.where(new > 0.1, "fraud", "ok"),
            "y": truth.astype(np.int8),
            "new": new,
            "old": scores(2),
            "third": scores(2.5),
            "weight": random.lognormal(0, 1, rows).astype(np.float32),
            "user": ids("user-", rows // 8),
            "city": ids("city-", 12),
            "age": random.integers(18, 90, rows),
            "day": np.datetime64("2026-01-01") + random.integers(0, 180, rows),
            "fold": random.integers(0, 10, rows),
            "kind": letters[kind],
            "guess": letters[chances.argmax(axis=1)],
            **dict(zip(CLASSES, chances.T, strict=True)),
            "tag": tags[kind],
            "tagged": tags[chances.argmax(axis=1)],
            "sentence": np.arange(rows) // 20,
            "task": "task-" + pl.Series(np.arange(rows) // 4).cast(str),
            "passed": grade,
            "passed_too": grade ^ (random.random(rows) < 0.2),
            "judge": (truth ^ (random.random(rows) < 0.02)).astype(np.int8),
            "human": pl.Series(np.where(random.random(rows) < 0.2, truth, np.nan)).fill_nan(None),
        }
    )


@ff.metric(better="lower", bounds=(0, 10))
def cost(tp, fp, fn, tn):
    return (10 * fn + fp) / (tp + fp + fn + tn)


@ff.metric(better="higher", bounds=(0, 1))
def weight_caught(y_true, y_pred, weight):
    return y_true * y_pred * weight, y_true * weight


def calls(data, folder):
    def binary(call=ff.evaluate, y_score="new", **options):
        return call("label", y_score=y_score, positive="fraud", data=data, **options)

    def classes(call=ff.evaluate, **options):
        return call("kind", y_score=CLASSES, data=data, **options)

    def ranking():
        return ff.ranking(data["y"], data["new"])

    def batches():
        seen = ff.Accumulator(positive="fraud")
        for part in data.select("label", "new").iter_slices(1000):
            seen.update(part["label"], y_score=part["new"])
        return ff.evaluate(seen)

    def saved():
        ff.ranking(data["y"], data["new"], cluster=data["user"]).save(folder / "call.ffs")
        return ff.load(folder / "call.ffs")

    two, three = ["old", "new"], ["old", "third", "new"]
    labels = SimpleNamespace(
        truth=np.column_stack([data["kind"] == name[2:] for name in CLASSES])
        | (data["y"].to_numpy() > 0)[:, None],
        scores=data.select(CLASSES).to_numpy(),
    )
    return {
        "`roc_auc`": lambda: ff.roc_auc(data["label"], data["new"], positive="fraud"),
        "`f1`": lambda: ff.f1(data["label"], data["call"], positive="fraud"),
        "`ici`": lambda: ff.ici(data["y"], data["new"]),
        "`ndcg_at_k`": lambda: ff.ndcg_at_k(data["y"], data["new"], query=data["user"], k=5),
        "`roc_auc_ovo`": lambda: ff.roc_auc_ovo(data["kind"], data.select(CLASSES)),
        "`compat.classification_report`": lambda: compat.classification_report(data["kind"], data["guess"]),
        "`compat.roc_curve`": lambda: compat.roc_curve(data["y"], data["new"]),
        "`evaluate`": binary,
        "`evaluate`, labels": lambda: ff.evaluate("label", "call", positive="fraud", data=data),
        '`metrics="all"`': lambda: binary(metrics="all"),
        "Own metrics": lambda: binary(metrics=[cost, weight_caught], threshold=0.1),
        "`weights=`": lambda: binary(weights="weight"),
        "`cluster=`": lambda: binary(cluster="user"),
        "`strata=`": lambda: binary(weights="weight", strata="city"),
        "`by=`, crossed": lambda: binary(by=["city", ff.bins("age", 4)]),
        "`by_each=`": lambda: binary(by_each=["city", "age", "kind"]),
        "`changes`": lambda: binary(by=ff.period("day", "day")).changes,
        "`gaps`": lambda: binary(by="city").gaps("roc_auc"),
        "`fold=`": lambda: binary(fold="fold"),
        "`query=`": lambda: binary(query="user"),
        "`judge=`": lambda: ff.evaluate("human", y_score="new", threshold=0.1, judge="judge", data=data),
        '`missing="unlabelled"`': lambda: ff.evaluate(
            "human", y_score="new", missing="unlabelled", data=data
        ),
        "`outcome=`": lambda: ff.evaluate(outcome="passed", query="task", k=2, data=data),
        "`entities=`": lambda: ff.evaluate("tag", "tagged", entities=True, cluster="sentence", data=data),
        "8 classes, labels": lambda: ff.evaluate("kind", "guess", data=data),
        "8 classes, scores": classes,
        "8 classes, scores and clusters": lambda: classes(cluster="user"),
        "8 classes, scores and slices": lambda: classes(by="city"),
        "8 labels, scores": lambda: ff.evaluate(labels.truth, y_score=labels.scores),
        "`compare`": lambda: binary(ff.compare, two),
        "`compare`, clusters": lambda: binary(ff.compare, two, cluster="user"),
        "`compare`, outcomes": lambda: ff.compare(outcome=["passed", "passed_too"], query="task", data=data),
        "`leaderboard`": lambda: binary(ff.leaderboard, three),
        "`find_slices`": lambda: binary(ff.find_slices, features=["city", "age", "kind", "weight"]),
        "`plan`": lambda: ff.plan("roc_auc", margin=0.01, pilot=binary()),
        "`sample`": lambda: ff.sample(y_score="new", threshold=0.1, size=200, data=data),
        "`mistakes`": lambda: binary(threshold=0.1).mistakes(columns=["id"]),
        "`choose_threshold`": lambda: ranking().choose_threshold(min_recall=0.5, confidence=0.95),
        "`Ranking.table`": lambda: ranking().table(10),
        "`Accumulator`": batches,
        "`save` and `load`": saved,
        "`to_html`": lambda: binary(by="city").to_html(),
        "`to_html`, 8 classes": lambda: classes().to_html(),
        "`to_html`, `compare`": lambda: binary(ff.compare, two, cluster="user").to_html(),
        "`to_dict`": lambda: binary(by="age").to_dict(),
        "`to_polars`": lambda: binary(by="age").to_polars(),
    }


BINARY = "rows.parquet --label label --positive fraud"
COMMANDS = [
    f"evaluate {BINARY} --score new",
    f"evaluate {BINARY} --score new --where 'age > 50'",
    f"evaluate {BINARY} --score new --by day:week --html page.html",
    "evaluate truth.parquet --join scores.parquet --on id --label y --score new",
    "evaluate rows.parquet --outcome passed --query task",
    "evaluate rows.parquet --label tag --prediction tagged --entities --cluster sentence",
    f"compare {BINARY} --score old,new",
    "compare long.parquet --model model --on id --label y --score score",
    f"leaderboard {BINARY} --score old,third,new",
    f"threshold {BINARY} --score new --maximize f1",
    f"gains {BINARY} --score new",
    f"find-slices {BINARY} --score new --features city,age,kind",
    "sample rows.parquet --score new --threshold 0.1 --size 200 --label truth -o todo.csv",
    f"summarize {BINARY} --score new -o part.ffs",
    "merge part.ffs -o whole.ffs",
]


def commands(data, folder):
    data.write_parquet(folder / "rows.parquet")
    data.select("id", "y").write_parquet(folder / "truth.parquet")
    data.select("id", "new").reverse().write_parquet(folder / "scores.parquet")
    data.unpivot(["old", "new"], index=["id", "y"], variable_name="model", value_name="score").write_parquet(
        folder / "long.parquet"
    )

    def run(line):
        (folder / "todo.csv").unlink(missing_ok=True)
        said = io.StringIO()
        with contextlib.chdir(folder), contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            status = app(shlex.split(line), standalone_mode=False)
        assert not status, said.getvalue()

    return {f"`{line.replace(BINARY, 'FILE')}`": lambda line=line: run(line) for line in COMMANDS}


def survey(pattern):
    found = {}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            work = calls(table(rows), Path(folder)) | commands(table(rows), Path(folder))
            for name in filter(re.compile(pattern).search, work):
                found.setdefault(name, []).append(timed(lambda call=work[name]: str(call()), budget=0.2))
    plain = binary_data(SIZES[-1])
    bare = timed(lambda: ff.roc_auc(*plain))
    print(f"{machine(['numpy', 'polars', 'duckdb'])} A bare AUC of {SIZES[-1]:,} rows takes {bare}.\n")
    print("| Work |", *(f"{rows:,} rows |" for rows in SIZES), "AUCs | Growth |\n|---|" + "--:|" * 5)
    for name, (*smaller, usual, large) in sorted(found.items(), key=lambda each: -each[1][-1].seconds):
        ratios = (f"{large.seconds / base.seconds:.3g}" for base in (bare, usual))
        print("|", " | ".join(map(str, (name, *smaller, usual, large, *ratios))), "|")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    survey("".join(sys.argv[1:2]))
