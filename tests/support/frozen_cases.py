"""Calls whose results are frozen in tests/frozen. They use only the public API, so any release can run them."""

import json
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fourfold as ff

RESULTS = Path(__file__).parents[1] / "frozen" / "results.json.xz"
ANIMALS = ["owl", "cat", "dog", "fox"]
TAGS = ["red", "round", "ripe"]


@cache
def table(rows=600):
    """A column for every case. NumPy promises that RandomState's numbers never change."""
    rng = np.random.RandomState(0)
    y, user = (rng.rand(rows) < 0.3).astype(np.int64), rng.randint(0, rows // 8, rows)

    def gaps(share):
        return rng.rand(rows) < share

    def logistic(skill, truth, shift):
        # Rounded, since the last digit of exp differs between processors.
        return (1 / (1 + np.exp(-(rng.normal(size=truth.shape) + skill * truth - 1 + shift)))).round(9)

    def softmax(skill):
        odds = np.exp(rng.normal(size=(rows, 4)) + skill * (kind[:, None] == np.arange(4)))
        return (odds / odds.sum(axis=1, keepdims=True)).round(9)

    def as_sets(marks):
        return [[tag for tag, marked in zip(TAGS, row, strict=True) if marked] for row in marks]

    old, new, newest = (logistic(skill, y, np.sin(user)) for skill in (1, 1.5, 2.5))
    animals, kind = np.array(sorted(ANIMALS)), rng.choice(4, rows, p=[0.5, 0.3, 0.18, 0.02])
    first, second, third = softmax(1), softmax(1.5), softmax(2.5)
    tags = rng.rand(rows, 3) < [0.5, 0.25, 0.04]
    tagged = [logistic(skill, tags, 0) for skill in (1.5, 2, 3)]
    query = rng.randint(0, rows // 10, rows)
    region = rng.choice(["north", "south", "west"], rows, p=[0.7, 0.29, 0.01])
    columns = {
        "y": y,
        "word": np.where(y, "fraud", "ok"),
        "echo": np.where(y, "fraud", "ok"),
        "signed": 2 * y - 1,
        "nothing": 0 * y,
        "gappy_y": pa.array(y, mask=gaps(0.03)),
        "old": old,
        "new": new,
        "newest": newest,
        "single": new.astype(np.float32),
        "rounded": new.round(1),
        "constant": np.full(rows, 0.5),
        "perfect": (y + new) / 2,
        "weak_in_south": np.where(region == "south", 1 - old, newest),
        "margin": np.where(gaps(0.02), np.where(gaps(0.5), np.inf, -np.inf), 8 * new - 4),
        "huge": 2**62 + (new * 500).astype(np.int64),
        "gappy": pa.array(new, mask=gaps(0.05)),
        "said": (old > 0.5).astype(np.int64),
        "said_too": (new > 0.5).astype(np.int64),
        "said_last": (newest > 0.5).astype(np.int64),
        "answer": np.where(gaps(0.04), rng.choice(["?", "maybe"], rows), np.where(new > 0.5, "fraud", "ok")),
        "w": rng.lognormal(size=rows).round(6) * ~gaps(0.05),
        "tiny_w": rng.lognormal(size=rows).round(6) * 1e-200,
        "n": rng.randint(0, 5, rows),
        "user": user,
        "clinic": np.char.add("c", (user % 6).astype(str)),
        "region": pa.array(region, mask=gaps(0.03)),
        "day": rng.randint(0, 2, rows),
        # Slices of one row, of only positives and of only negatives
        "corner": np.select([np.arange(rows) == 5, gaps(0.03)], ["one", np.where(y, "yes", "no")], "rest"),
        "shop": rng.randint(0, 250, rows),
        "animal": animals[kind],
        "guess": animals[first.argmax(axis=1)],
        "guess_too": animals[second.argmax(axis=1)],
        "wild_guess": np.where(gaps(0.03), "yeti", animals[third.argmax(axis=1)]),
        "gappy_guess": pa.array(animals[first.argmax(axis=1)], mask=gaps(0.05)),
        "kind": kind,
        "kind_guess": first.argmax(axis=1),
        "vector": first.tolist(),
        "vector_too": second.tolist(),
        "tied_vector": third.round(1).tolist(),
        "logits": (6 * third - 2).tolist(),
        **{f"p_{name}": second[:, place] for place, name in enumerate(animals)},
        "query": query,
        "query_w": 1.0 + query % 3,
        "query_n": 1 + query % 2,
        "searcher": query // 3,
        "topic": query % 3,
        "grade": y * rng.randint(1, 4, rows),
    }
    arrays = {
        "tags": tags,
        "tag_sets": as_sets(tags),
        "wild_sets": [
            [*row, "rotten"] if odd else row
            for row, odd in zip(as_sets(tagged[0] > 0.5), gaps(0.03), strict=True)
        ],
        **{f"tag_scores{place}": scores for place, scores in enumerate(tagged)},
        **{f"tag_calls{place}": scores > 0.5 for place, scores in enumerate(tagged)},
    }
    return pa.table(columns), arrays


def column(name, rows=600):
    frame, arrays = table(rows)
    if name in arrays:
        return arrays[name]
    return frame[name] if frame[name].null_count else np.array(frame[name].to_pylist())


def _with_arrays(options):
    """Multi-label cases pass arrays, where the others name the columns of a frame."""

    def loaded(given):
        return column(given) if isinstance(given, str) else {name: column(name) for name in given}

    named = ("y_true", "y_pred", "y_score", "weights", "counts", "cluster", "by")
    return {key: loaded(given) if key in named else given for key, given in options.items()}


def _run(function, options):
    if options["y_true"].startswith("tag"):
        return function(**_with_arrays(options))
    return function(**options, data=table()[0])


def evaluate(y_true="y", **options):
    return partial(_run, ff.evaluate, {"y_true": y_true, **options})


def compare(y_true="y", **options):
    return partial(_run, ff.compare, {"y_true": y_true, **options})


def having(case, **more):
    function, options = case.args
    return partial(_run, function, options | more)


BASES = {
    "binary scores": evaluate(y_score="new"),
    "binary labels": evaluate(y_pred="said"),
    "binary, two models": compare(y_score=["old", "new"]),
    "binary, three sets of labels": compare(y_pred=["said", "said_too", "said_last"]),
    "binary, labels against scores": compare(y_pred=["said"], y_score=["rounded", "weak_in_south"]),
    "class labels": evaluate("animal", y_pred="guess"),
    "class scores": evaluate("kind", y_score="vector"),
    "classes, two sets of labels": compare("animal", y_pred=["guess", "guess_too"]),
    "classes, two models": compare("kind", y_score=["vector", "vector_too"]),
    "classes, labels against scores": compare(
        "kind", y_pred=["kind_guess"], y_score=["vector_too", "tied_vector"]
    ),
    "multi-label labels": evaluate("tags", y_pred="tag_calls0"),
    "multi-label scores": evaluate("tags", y_score="tag_scores0"),
    "multi-label, two models": compare("tags", y_score=["tag_scores0", "tag_scores1"]),
    "multi-label, labels against scores": compare(
        "tags", y_pred=["tag_calls0", "tag_calls1"], y_score=["tag_scores2"]
    ),
    "queries": evaluate(y_score="rounded", query="query"),
    "graded queries": evaluate("grade", y_score="new", query="query", k=3),
    "queries, two models": compare(y_score=["old", "new"], query="query"),
    "graded queries, three models": compare("grade", y_score=["old", "rounded", "newest"], query="query"),
}
PARAMETERS = {
    "binary": {"beta": 2, "prevalence": 0.01},
    "class": {"beta": 0.5},
    "multi-label": {"beta": 2},
    "queries": {"beta": 2, "k": 5},
}


def _crossed():
    for name, base in BASES.items():
        kind = next(kind for kind in PARAMETERS if kind in name)
        options, queries = base.args[1], kind == "queries"
        single, scored = base.args[0] is ff.evaluate, "y_pred" not in options
        weights, counts, cluster = ("query_w", "query_n", "searcher") if queries else ("w", "n", "user")
        designs = {
            "plain": {},
            "weights": {"weights": weights},
            "counts": {"counts": counts},
            "clusters": {"cluster": cluster},
            "whole design": {"weights": weights, "counts": counts, "cluster": cluster},
        }
        if queries:
            del designs["counts"], designs["whole design"]["counts"]
        everything = {"metrics": "all", **PARAMETERS[kind]}
        if scored:
            everything |= {"binary": {"max_fpr": 0.2}, "class": {"k": 2}}.get(kind, {})
        for design, given in designs.items():
            yield f"{name}: {design}", having(base, **given)
            yield f"{name}: {design}, all metrics", having(base, **given, **everything)
            if design in ("plain", "whole design") or kind == "binary":
                yield f"{name}: {design}, by region", having(base, **given, by="region")
        for design in ("plain", "whole design"):
            given = designs[design]
            yield (
                f"{name}: {design}, bootstrap",
                having(base, **given, interval="bootstrap", replicates=20, seed=3),
            )
            if single or (kind == "binary" and design == "plain"):
                yield f"{name}: {design}, tiny slices", having(base, **given, by="corner")
        yield f"{name}: no intervals", having(base, interval=None, by="day")
        yield f"{name}: level 0.8", having(base, level=0.8)
        for interval in ("exact", "delong"):
            yield f"{name}: {interval}", having(base, interval=interval)
        if single:
            yield f"{name}: bootstrap by day", having(base, interval="bootstrap", replicates=10, by="day")
        if kind in ("binary", "queries") or name == "class labels":
            yield f"{name}: two columns of slices", having(base, by=["day", "region"])
        averages = {"class": ["micro", "weighted"], "multi-label": ["micro", "weighted", "samples"]}
        for average in averages.get(kind, []):
            yield f"{name}: {average}", having(base, average=average)
            yield f"{name}: {average}, whole design", having(base, average=average, **designs["whole design"])
            if name in ("class scores", "multi-label scores"):
                yield f"{name}: {average}, by day", having(base, average=average, by="day")


def missed(table):
    return table.fn / (table.fn + table.tp)


def strict_recall(ranking):
    return ranking.at(0.8).recall


def macro_jaccard(table):
    return table.average("macro").jaccard


FEW = {"replicates": 20}
CASES = dict(_crossed()) | {
    "250 slices": evaluate(y_score="new", by="shop", metrics=["roc_auc", "recall"]),
    "250 slices, two models": compare(y_score=["old", "new"], by="shop", metrics=["brier"], weights="w"),
    "250 slices of classes": evaluate("animal", y_pred="guess", by="shop", metrics=["accuracy", "f1"]),
    "a slice that is worse": evaluate(y_score="weak_in_south", by="region"),
    "slices, all metrics": evaluate(y_score="new", by="corner", metrics="all", max_fpr=0.3, beta=2),
    "slices of classes, all metrics": evaluate("kind", y_score="vector", by="corner", metrics="all"),
    "slices that are clusters": evaluate(y_score="new", by="clinic", cluster="clinic"),
    "slices of whole queries": evaluate("grade", y_score="new", query="query", by="topic", metrics="all"),
    "exact in slices": evaluate(y_score="new", interval="exact", counts="n", by="corner"),
    "delong in slices": evaluate(y_score="new", interval="delong", by="corner"),
    "exact with weights": evaluate(y_pred="said", interval="exact", weights="w"),
    "delong with clusters": evaluate(y_score="new", interval="delong", cluster="user"),
    "six clusters": evaluate(y_score="new", cluster="clinic"),
    "six clusters, two models": compare(y_score=["old", "new"], cluster="clinic"),
    "six clusters of classes": evaluate("kind", y_score="vector", cluster="clinic"),
    "ties": evaluate(y_score="rounded", metrics="all", max_fpr=0.1),
    "one score": evaluate(y_score="constant", metrics="all"),
    "perfect scores": evaluate(y_score="perfect", metrics="all"),
    "perfect against imperfect": compare(y_score=["new", "perfect"]),
    "no positives": evaluate("nothing", y_score="new", metrics="all"),
    "nothing called positive": evaluate(y_pred="nothing", metrics="all"),
    "float32 at a threshold": evaluate(y_score="single", threshold=0.7),
    "infinite scores": evaluate(y_score="margin", by="day"),
    "infinite scores at a threshold": evaluate(y_score="margin", threshold=0, weights="w"),
    "int64 scores": evaluate(y_score="huge", threshold=2**62 + 250, cluster="user", by="day"),
    "tiny weights": evaluate(y_score="new", weights="tiny_w", by="day"),
    "labels -1 and 1": evaluate("signed", y_score="new"),
    "labels and scores": evaluate(y_pred="said", y_score="new", by="day"),
    "the other class as positive": evaluate("word", y_score="new", positive="ok"),
    "dropped rows": evaluate("gappy_y", y_score="gappy", missing="drop", weights="w"),
    "invalid answers": evaluate("word", y_pred="answer", positive="fraud", classes=["fraud", "ok"], by="day"),
    "invalid answers, two models": compare(
        "word", y_pred=["answer", "echo"], positive="fraud", classes=["fraud", "ok"], counts="n"
    ),
    "empty answers": evaluate(y_pred="gappy_y", classes=[0, 1], missing="invalid", by="day"),
    "a model against itself": compare(y_score={"a": "new", "b": "new"}),
    "a threshold for each model": compare(y_score=["old", "margin"], threshold={"old": 0.4, "margin": 0}),
    "two classes, averaged": evaluate(y_pred="said", average="macro"),
    "a third label in the predictions": evaluate(y_pred="kind_guess"),
    "invalid classes": evaluate("animal", y_pred="wild_guess", classes=ANIMALS, metrics="all", by="day"),
    "a class that is only predicted": evaluate("animal", y_pred="wild_guess", weights="w"),
    "a class without rows": evaluate("animal", y_pred="guess", classes=[*ANIMALS, "emu"]),
    "empty class answers": evaluate("animal", y_pred="gappy_guess", classes=ANIMALS, missing="invalid"),
    "a column for each class": evaluate("animal", y_score=[f"p_{name}" for name in ANIMALS], k=2),
    "class labels and scores": evaluate("kind", y_pred="kind_guess", y_score="vector_too"),
    "class logits": evaluate("kind", y_score="logits", score_type="higher", metrics="all"),
    "tied class scores": evaluate("kind", y_score="tied_vector", k=2, counts="n"),
    "sets of labels": evaluate("tag_sets", y_pred="wild_sets"),
    "invalid sets of labels": evaluate("tag_sets", y_pred="wild_sets", classes=TAGS, by="day"),
    "multi-label threshold": evaluate("tags", y_score="tag_scores1", threshold=0.7, classes=TAGS),
    "queries with counts": evaluate(y_score="new", query="query", counts="query_n"),
    "queries, equally": evaluate(y_score="new", query="query", weights="w", weight_by="equal", by="day"),
    "queries by positives": evaluate(y_score="margin", query="query", weight_by="positives"),
    "own function of labels": evaluate(y_pred="said", metrics=["f1", missed], by="day", **FEW),
    "own function of scores": evaluate(
        y_score="new", metrics={"strict": strict_recall}, cluster="user", **FEW
    ),
    "own function, two models": compare(
        y_score=["old", "new"], metrics=["roc_auc", strict_recall], weights="w", **FEW
    ),
    "own function of classes": evaluate("animal", y_pred="guess", metrics=["default", macro_jaccard], **FEW),
    "own function, no intervals": evaluate(y_pred="said", metrics=[missed], interval=None),
}

SUMMARIZED = {
    "binary labels": ("y", "y_pred", "said"),
    "binary scores": ("y", "y_score", "rounded"),
    "class labels": ("animal", "y_pred", "guess"),
    "class scores": ("kind", "y_score", "vector"),
    "multi-label labels": ("tags", "y_pred", "tag_calls0"),
    "multi-label scores": ("tags", "y_score", "tag_scores0"),
}
DESIGNS = {
    "plain": {},
    "weights": {"weights": "w"},
    "counts": {"counts": "n"},
    "whole design": {"weights": "w", "counts": "n", "cluster": "user"},
}


def _of_summary(truth, argument, answers, design, **options):
    build = ff.confusion if argument == "y_pred" else ff.ranking
    return ff.evaluate(build(column(truth), column(answers), **_with_arrays(design)), **options)


def _of_accumulator(truth, argument, answers, design):
    seen, columns = ff.Accumulator(), _with_arrays({"y_true": truth, argument: answers, **design})
    for batch in np.array_split(np.arange(600), 4):
        seen.update(**{name: values[batch] for name, values in columns.items()})
    return ff.evaluate(seen)


for name, columns in SUMMARIZED.items():
    for design, given in DESIGNS.items():
        summarized = partial(_of_summary, *columns, given)
        CASES[f"summary of {name}: {design}, all metrics"] = partial(summarized, metrics="all")
        CASES[f"summary of {name}: {design}, bootstrap"] = partial(summarized, interval="bootstrap", **FEW)
        CASES[f"accumulator of {name}: {design}"] = partial(_of_accumulator, *columns, given)


def _choice(**goal):
    return ff.ranking(column("y"), column("new")).choose_threshold(**goal)


def _of_many_scores(weighted):
    rng = np.random.RandomState(1)
    scores, other, weights = rng.rand(3, 320_000)
    truth = rng.rand(len(scores)) < scores**2
    if weighted:
        return ff.compare(truth, y_score={"a": scores, "b": (9 * scores + other) / 10}, weights=weights)
    return ff.evaluate(truth, y_score=scores, metrics="all", max_fpr=0.1)


CASES |= {
    "typed table, all metrics": lambda: ff.evaluate(ff.Confusion(tp=26, fp=14, fn=15, tn=58), metrics="all"),
    "typed fractions": lambda: ff.evaluate(ff.Confusion(tp=2.5, fp=1, fn=0, tn=58)),
    "summary at a threshold": lambda: ff.evaluate(ff.ranking(column("y"), column("new")), threshold=0.3),
    "summary with an average": lambda: ff.evaluate(
        ff.confusion(column("animal"), column("guess")).average("weighted")
    ),
    "choice by F1": partial(_choice, maximize="f1"),
    "choice by cost": partial(_choice, fp_cost=1, fn_cost=5),
    "choice with confidence": partial(_choice, min_recall=0.8, confidence=0.9),
    "choice on its own rows": lambda: evaluate(y_score="new", threshold=_choice(maximize="f1"), by="day")(),
    "choice on other rows": lambda: evaluate(y_score="old", threshold=_choice(maximize="f1"))(),
    "choice in a comparison": lambda: compare(y_score=["old", "new"], threshold={"new": _choice(beta=2)})(),
    "320,000 scores, all metrics": partial(_of_many_scores, weighted=False),
    "320,000 scores, two models": partial(_of_many_scores, weighted=True),
}


def _on_disk(case):
    function, options = case.args
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        pq.write_table(_long_table(), path, row_group_size=50_000)
        result = function(**options, data=path, memory_limit="30MB")
    for model in result.models.values() if function is ff.compare else [result]:
        assert not isinstance(model.ranking, ff.Ranking | ff.ClassRanking), "the rows fitted in memory"
    return result


@cache
def _long_table():
    """The rows 400 times over, in new clusters and queries each time."""
    kept = ["y", "old", "new", "said", "w", "n", "day", "kind", "kind_guess", "vector", "grade"]
    frame, copies = table()[0], np.repeat(np.arange(400), 600)
    long = pa.concat_tables([frame.select(kept)] * 400)
    for name in ("user", "query"):
        long = long.append_column(name, pa.array(np.tile(column(name), 400) + 600 * copies))
    return long


ON_DISK = {
    "scores, all metrics": evaluate(y_score="new", metrics="all", max_fpr=0.2, by="day"),
    "labels against scores": compare(y_pred=["said"], y_score=["old", "new"], cluster="user", weights="w"),
    "class scores": evaluate("kind", y_score="vector", by="day", counts="n"),
    "classes, labels against scores": compare(
        "kind", y_pred=["kind_guess"], y_score=["vector"], cluster="user"
    ),
    "queries": compare("grade", y_score=["old", "new"], query="query", by="day"),
}
CASES |= {f"on disk: {name}": partial(_on_disk, case) for name, case in ON_DISK.items()}


def outcome(name):
    """A case's JSON result without what differs from run to run, or the words that refuse it."""
    try:
        result = json.loads(json.dumps(CASES[name]().to_dict(), allow_nan=False))
    except ff.InputError as error:
        return {"refused": str(error)}
    result.pop("version", None)
    if name.startswith("on disk"):
        del result["input"]["data"]
    return result


def asks_for_all_metrics(name):
    case = CASES[name]
    return "all metrics" in name or (
        getattr(case, "func", None) is _run and case.args[1].get("metrics") == "all"
    )
