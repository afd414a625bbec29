"""The cases that memory, disk and Spark must all answer alike."""

import math
import re

import numpy as np
import pyarrow as pa
import pytest

import fourfold as ff

ROWS = 3000
ANIMALS = ["owl", "cat", "dog", "fox"]


def _with_gaps(values, gaps):
    return pa.array(values, mask=gaps)


def table(rows=ROWS, seed=0):
    """One table with a column for every case."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(np.int64)
    user = rng.integers(0, rows // 8, rows)

    def scores(skill):
        return 1 / (1 + np.exp(-(rng.normal(size=rows) + skill * y - 1 + np.sin(user))))

    def gaps(share):
        return rng.random(rows) < share

    old, new = scores(1.0), scores(1.5)
    animals = np.array(["cat", "dog", "fox", "owl"])
    kind = rng.choice(4, rows, p=[0.5, 0.3, 0.19, 0.01])
    logits = [rng.normal(size=(rows, 4)) + skill * (kind[:, None] == np.arange(4)) for skill in (1, 1.4)]
    first, second = (np.exp(each) / np.exp(each).sum(axis=1, keepdims=True) for each in logits)
    query = rng.integers(0, rows // 12, rows)
    columns = {
        "y": y,
        "word": np.where(y, "fraud", "ok"),
        "perfect": np.where(y, "fraud", "ok"),
        "y_again": y * 1,
        "gappy_y": _with_gaps(y, gaps(0.02)),
        "old": old,
        "new": new,
        "single": new.astype(np.float32),
        "rounded": new.round(1),
        "dominant": np.where(gaps(0.85), 0.25, new),
        "constant": np.full(rows, 0.5),
        "small": new / 10,
        "margin": np.where(gaps(0.01), np.inf, np.log(new / (1 - new))),
        "huge": 2**62 + (new * 500).astype(np.int64),
        "gappy": _with_gaps(new, gaps(0.05)),
        "said": (old > 0.5).astype(np.int64),
        "said_too": (new > 0.5).astype(np.int64),
        "answer": np.where(gaps(0.03), rng.choice(["?", "maybe"], rows), np.where(new > 0.5, "fraud", "ok")),
        "w": rng.lognormal(size=rows) * ~gaps(0.05),
        "tiny_w": rng.lognormal(size=rows) * 1e-200,
        "n": rng.integers(0, 5, rows),
        "user": user,
        "name": np.where(gaps(0.5), "the same one", np.char.add("u", user.astype(str))),
        "region": _with_gaps(rng.choice(["north", "south", "west"], rows, p=[0.8, 0.19, 0.01]), gaps(0.03)),
        "day": rng.integers(0, 3, rows),
        "animal": animals[kind],
        "guess": animals[first.argmax(axis=1)],
        "guess_too": np.where(gaps(0.02), "yeti", animals[second.argmax(axis=1)]),
        "kind": kind,
        "kind_guess": first.argmax(axis=1),
        "vector": first.tolist(),
        "vector_too": second.round(2).tolist(),
        "gappy_vector": pa.array(first.tolist(), mask=np.arange(rows) // 1300 == 1),
        "gappy_guess": _with_gaps(animals[first.argmax(axis=1)], np.arange(rows) < 1300),
        **{f"p_{name}": first[:, place] for place, name in enumerate(animals)},
        "logits": (30 * logits[1]).astype(np.float32).tolist(),
        "sure": first.max(axis=1),
        "sure_of_said": np.maximum(old, 1 - old),
        "pair": np.column_stack([1 - new, new]).tolist(),
        "padded": np.where(np.arange(rows) % 7 == 3, -100, kind),
        "query": query,
        "query_text": np.char.add("q", query.astype(str)),
        "query_w": 1 + query % 3,
        "area": np.char.add("a", (user % 7 * (user > 0) - (user == 0)).astype(str)),
        "market": query // 4 % 5,
        "searcher": query // 4,
        "grade": y * rng.integers(1, 4, rows),
        # Each is wrong somewhere
        "third": np.where(np.arange(rows) % 700 == 650, "unsure", np.where(y, "fraud", "ok")),
        "negative_w": np.where(np.arange(rows) == rows - 7, -1.0, 1.0),
        "zero_w": np.zeros(rows),
        "vast_w": np.full(rows, 1e306),
    }
    return pa.table(columns)


NAMED = ["gini", "recall_at_specificity(0.9)", "recall_at_specificity(0.5)", "fbeta(2)"]
VALIDATION = ["oe_ratio", "scaled_brier", "ici", "specificity_at_recall(0.9)", "precision_at_recall(0.8)"]


def own_metrics():
    """Local functions reach Spark's workers by value, as those of a script or a notebook do."""

    @ff.metric(better="lower", bounds=(0, 10))
    def cost(tp, fp, fn, tn):
        return (10 * fn + fp) / (tp + fp + fn + tn)

    @ff.metric(better="higher", bounds=(0, 1))
    def caught(y_true, y_pred, w, animal):
        return y_true * y_pred * w * (animal != "cat"), y_true * w

    @ff.metric(better="lower", bounds=(0, 1))
    def owls_missed(y_true, y_pred, y_score):
        return (y_true == "owl") * (y_pred != "owl") * (1 - y_score[:, 3])

    return cost, caught, owls_missed


COST, CAUGHT, OWLS_MISSED = own_metrics()


def evaluate(y_true="y", **options):
    return ff.evaluate, {"y_true": y_true, **options}


def compare(y_true="y", **options):
    return ff.compare, {"y_true": y_true, **options}


CASES = {
    "plain": evaluate(y_score="new"),
    "all metrics": evaluate(y_score="new", metrics="all", max_fpr=0.2, beta=2, prevalence=0.01, by="day"),
    "no intervals": evaluate(y_score="new", interval=None, cluster="user", by="day"),
    "parameters in names": evaluate(y_score="new", metrics=NAMED, weights="w", by="day"),
    "compared with parameters in names": compare(y_score=["old", "new"], metrics=NAMED, cluster="user"),
    "a validation": evaluate(y_score="new", metrics=VALIDATION, weights="w", by="day"),
    "a compared validation": compare(y_score=["old", "new"], metrics=VALIDATION, cluster="user"),
    "count metrics alone": evaluate(y_score="new", metrics=["f1"], interval="exact", cluster="user"),
    "float32 at a threshold": evaluate(y_score="single", threshold=0.7, interval="delong"),
    "few scores": evaluate(y_score="rounded", weights="w", counts="n"),
    "dominant score": evaluate(y_score="dominant", by="region"),
    "one score": evaluate(y_score="constant"),
    "small scores": evaluate(y_score="small"),
    "small scores in clusters": evaluate(y_score="small", cluster="user", counts="n"),
    "infinite margins": evaluate(y_score="margin"),
    "large integers": evaluate(y_score="huge", threshold=2**62 + 250, cluster="user"),
    "tiny weights": evaluate(y_score="dominant", weights="tiny_w"),
    "dropped rows": evaluate("gappy_y", y_score="gappy", missing="drop", weights="w"),
    "labels": evaluate(y_pred="said", weights="w", by=["region", "day"]),
    "invalid answers": evaluate("word", y_pred="answer", positive="fraud", classes=["fraud", "ok"]),
    "empty binary answers": evaluate(y_pred="gappy_y", classes=[0, 1], missing="invalid", by="day"),
    "labels and scores": evaluate("word", y_pred="perfect", y_score="new", positive="ok"),
    "clusters": evaluate(y_score="dominant", cluster="name", weights="w", by="region"),
    "paired": compare(y_score=["old", "dominant", "single"], counts="n", by="day"),
    "paired clusters": compare(y_score=["old", "new"], cluster="user", weights="w"),
    "own metrics": evaluate(y_score="new", metrics=[COST, CAUGHT], counts="n", by="region"),
    "own metrics, paired": compare(y_score=["old", "new"], metrics=[CAUGHT, COST], cluster="user", by="day"),
    "own metrics of classes": evaluate(
        "animal",
        y_score="vector",
        classes=["cat", "dog", "fox", "owl"],
        metrics=[OWLS_MISSED, COST],
        weights="w",
    ),
    "strata": evaluate(y_score="new", strata="area", weights="w", by="day", metrics=["default", CAUGHT]),
    "paired strata of clusters": compare(y_score=["old", "new"], strata="area", cluster="user", by="day"),
    "classes in strata": compare(
        "kind", y_score=["vector", "vector_too"], strata="day", weights="w", by="region"
    ),
    "classes in strata of clusters": evaluate("kind", y_score="vector", strata="area", cluster="user"),
    "queries in strata": compare(y_score=["old", "new"], query="query_text", strata="market"),
    "slices of one cluster": compare(y_score=["old", "new"], cluster="day", by="day"),
    "paired labels": compare(y_pred=["said", "said_too"], by="region"),
    "labels against scores": compare(y_pred=["said"], y_score=["old", "margin"], threshold={"margin": 0}),
    "a model against itself": compare(y_score={"a": "new", "b": "new"}),
    "classes": evaluate("animal", y_pred="guess", by="region", beta=2),
    "invalid classes": evaluate("animal", y_pred="guess_too", classes=ANIMALS, weights="w", metrics="all"),
    "class scores": evaluate("animal", y_score=[f"p_{name}" for name in ANIMALS], by="region", k=2),
    "class vectors": evaluate("kind", y_score="vector_too", average="weighted", weights="w", counts="n"),
    "classes without intervals": evaluate("kind", y_score="vector", interval=None),
    "batches of gaps": evaluate("kind", y_score="gappy_vector", missing="drop", metrics=["log_loss"]),
    "empty answers": evaluate("animal", y_pred="gappy_guess", classes=ANIMALS, missing="invalid"),
    "class clusters": evaluate("kind", y_score="vector", cluster="name", weights="w", by="day"),
    "paired classes": compare("animal", y_pred=["guess", "guess_too"], by="region", counts="n"),
    "paired micro": compare("kind", y_score=["vector", "vector_too"], average="micro", counts="n"),
    "paired class clusters": compare(
        "kind", y_pred=["kind_guess"], y_score=["vector", "vector_too"], cluster="user", average="weighted"
    ),
    "queries": evaluate(y_score="rounded", query="query_text", k=3, by="region"),
    "graded queries": evaluate("grade", y_score="new", query="query", weights="query_w", metrics="all"),
    "queries with something to find": evaluate(
        y_score="new", query="query", skip_empty_queries=True, by="day"
    ),
    "uneven queries": evaluate(y_score="new", query="query", weights="w", weight_by="equal", by="day"),
    "logit": evaluate(y_score="margin", score_type="logit", weights="w", by="day"),
    "low is positive": evaluate(y_score="rounded", score_type="lower", threshold=0.3, cluster="user"),
    "a type for each model": compare(y_score=["old", "huge"], score_type={"huge": "lower"}),
    "binary confidence": evaluate(y_pred="said", y_score="sure_of_said", score_type="confidence"),
    "two columns": evaluate("word", y_score="pair", positive="ok"),
    "padded logits": evaluate("padded", y_score="logits", score_type="logit", ignore=-100, by="day"),
    "ignored gaps": evaluate("gappy_y", y_score="gappy", ignore=math.nan, missing="drop", weights="w"),
    "class confidence": evaluate(
        "animal", y_pred="guess", y_score="sure", score_type="confidence", cluster="user"
    ),
    "paired top labels": compare(
        "kind", y_score=["vector", "logits"], score_type={"vector": "probability", "logits": "logit"}
    ),
    "background": evaluate("kind", y_score="vector", background=0, average="weighted", cluster="user"),
    "refusals": evaluate(
        "word", y_pred="answer", positive="fraud", abstain=["?", "maybe"], by="region", weights="w"
    ),
    "paired refusals": compare(
        "animal", y_pred=["guess_too", "gappy_guess"], abstain=["yeti", None], cluster="user"
    ),
    "refusals beside scores": compare(
        "word", y_pred=["answer"], y_score=["new"], positive="fraud", abstain=["?", "maybe"]
    ),
    "queries by rank": evaluate(y_score="rounded", query="query", score_type="lower"),
    "each column apart": evaluate(y_score="new", by_each=["day", "region"], cluster="user"),
    "classes by each column": compare(
        "animal", y_pred=["guess", "guess_too"], by_each=["region", "day"], weights="w"
    ),
    "queries by each column": evaluate(y_score="new", query="query", by_each=["day", "region"]),
    "paired queries": compare(y_score=["old", "single"], query="query", cluster="searcher", by="day"),
}

_SCORES = ["old", "new", "rounded", "single"]
LEADERBOARDS = {
    "scores": {"y_true": "y", "y_score": _SCORES},
    "clusters and weights": {"y_true": "y", "y_score": _SCORES, "cluster": "user", "weights": "w"},
    "counts first": {
        "y_true": "y",
        "y_score": _SCORES[:3],
        "metrics": ["accuracy", "roc_auc"],
        "interval": None,
    },
    "a mean of one's own": {"y_true": "y", "y_score": _SCORES[:3], "metrics": [CAUGHT]},
    "classes": {"y_true": "animal", "y_pred": {"a": "guess", "b": "guess_too", "c": "guess"}},
    "queries": {"y_true": "y", "y_score": _SCORES, "query": "query"},
}

BAD_INPUT = {
    "gap in the labels": evaluate("gappy_y", y_score="gappy"),
    "gap in the scores": evaluate(y_score="gappy", weights="w"),
    "no positive": evaluate("word", y_score="new"),
    "third label": evaluate("third", y_score="new", positive="fraud"),
    "third answer": evaluate("word", y_pred="answer", positive="fraud"),
    "scores as labels": evaluate(y_pred="new"),
    "text against numbers": evaluate(y_pred="word"),
    "text as scores": evaluate(y_score="word"),
    "negative weight": evaluate(y_score="new", weights="negative_w"),
    "fractional count": evaluate(y_score="new", counts="w"),
    "no weight": evaluate(y_score="new", weights="zero_w"),
    "too much weight": evaluate(y_score="new", weights="vast_w"),
    "not probabilities": evaluate(y_score="margin", metrics=["brier"]),
    "undeclared class": evaluate("animal", y_pred="guess", classes=["cat", "dog", "fox"]),
    "columns of other classes": evaluate("animal", y_score=["p_cat", "p_dog"]),
    "stated probabilities": evaluate(y_score="margin", score_type="probability"),
    "query in two clusters": evaluate(y_score="new", query="query", cluster="user"),
}

# By the words that open the refusal
REFUSED = {
    "interval='bootstrap'": evaluate(y_score="new", interval="bootstrap", replicates=100),
    "A function of your own": evaluate(y_pred="said", metrics=[lambda table: table.tp], replicates=100),
    "Multi-label input": evaluate(["y", "said"], y_pred=["said_too", "y_again"], classes=["a", "b"]),
    "flatten=True": evaluate("kind", y_pred="kind_guess", flatten=True),
    "A micro average": evaluate("kind", y_score="vector", background=0, average="micro"),
    "roc_auc_ovo": evaluate("kind", y_score="vector", metrics=["roc_auc_ovo"]),
}


def run(case, data, **more):
    function, options = case
    return function(**options, data=data, **more)


def message_of(case, data):
    with pytest.raises(ff.InputError) as caught:
        run(case, data)
    return str(caught.value)


def differences(found, expected, path="", close=1e-12):
    """Where two results differ: counts and text at all, and other numbers by more than `close`."""
    if isinstance(expected, dict) and isinstance(found, dict) and list(found) == list(expected):
        return [
            each
            for key in expected
            for each in differences(found[key], expected[key], f"{path}/{key}", close)
        ]
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        pairs = enumerate(zip(found, expected, strict=True))
        return [each for at, pair in pairs for each in differences(*pair, f"{path}/{at}", close)]
    if isinstance(expected, float) and isinstance(found, float):
        # The bands of clustered charts come from a running sum over all thresholds, which rounds more.
        close = 1e-9 if path.startswith("/charts") else close
        # That of a calibration curve's coefficients comes from inverting a matrix.
        close = 1e-7 if "/curve/covariances/" in path else close
        # The slopes of a user's formula come from differences.
        close = 1e-10 if "/cost/" in path else close
        alike = (
            math.isclose(found, expected, rel_tol=close, abs_tol=close) or np.isnan([found, expected]).all()
        )
    else:
        alike = type(found) is type(expected) and found == expected
    return [] if alike else [f"{path}: {found!r:.300} is not {expected!r:.300}"]


def plain(value):
    """Chart data as lists and dicts."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def everything(result):
    """All that a result shows, apart from the name of its input."""
    shown = result.to_dict()
    del shown["input"]["data"]
    return shown | {"charts": plain(result._pictures)}


def page_words(result):
    """The HTML report's text. Its digits are left to `everything`, since rounding can turn the last one."""
    text = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", result.to_html(), flags=re.DOTALL)
    return re.findall(r"[^\W\d]+", text.replace(result.to_dict()["input"]["data"][0], ""))


def assert_alike(found, expected):
    unlike = differences(everything(found), everything(expected))
    assert not unlike, unlike[:10]
    assert page_words(found) == page_words(expected)
