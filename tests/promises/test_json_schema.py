"""JSON of schema 1 has every field in schema1.txt, with its type. To drop or change one takes a new schema."""

import json
from collections import defaultdict
from pathlib import Path

from click.testing import CliRunner

import fourfold as ff
from fourfold.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"


def printed(command, file, flags):
    done = CliRunner().invoke(app, [command, str(EXAMPLES / file), *flags.split(), "--format", "json"])
    return json.loads(done.stdout)


def results():
    cancer, digits = "--label malignant --score simple", "--label digit --prediction bayes"
    gated = "--by size --require recall>0.9 --require-each-slice recall.low>0.5"
    sampled = "--weight id --cluster id --beta 2 --interval bootstrap --replicates 20"
    labels = ff.evaluate([{"a"}, {"a", "b"}], y_score=[[0.9, 0.2], [0.4, 0.8]], classes=["a", "b"])
    trained = {"y_true": [1, 0] * 8, "fold": [0, 0, 1, 1] * 4, "run": [0] * 8 + [1] * 8}
    by_half = {"y_true": [1, 0] * 8, "y_pred": [1, 0, 0, 1] * 4, "by": [0] * 8 + [1] * 8}
    search = printed("find-slices", "breast_cancer.csv", f"{cancer} --features size")
    regressions = printed("find-slices", "breast_cancer.csv", "--label malignant --score full,simple")
    for found in (*search["slices"], *regressions["slices"]):
        found |= {"where": {}, "rest": {}, "evaluation": {}}  # keyed by name, or listed elsewhere
    return [
        ("found_slices", search | {"skipped": {}}),
        ("found_slices", regressions | {"skipped": {}}),
        ("binary", printed("evaluate", "breast_cancer.csv", f"{cancer} {gated}")),
        ("binary", printed("evaluate", "breast_cancer.csv", f"{cancer} {sampled} --threshold 2")),
        ("comparison", printed("compare", "breast_cancer.csv", f"{cancer} --score full {gated}")),
        ("leaderboard", printed("leaderboard", "breast_cancer.csv", f"{cancer} --score full")),
        ("plan", ff.plan("recall", expected=0.9, prevalence=0.1, margin=0.03).to_dict()),
        ("plan", ff.plan("accuracy", expected=0.9, difference=0.03).to_dict()),
        ("gaps", ff.evaluate(**by_half).gaps("recall").to_dict()),
        ("binary", printed("evaluate", "breast_cancer.csv", f"{cancer} --by size --gaps recall")),
        ("rank_table", ff.ranking([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4]).table(2).to_dict()),
        ("query", printed("evaluate", "breast_cancer.csv", f"{cancer} --query size")),
        ("binary", ff.evaluate(**trained, y_pred=[1, 0, 0, 0, 1, 1, 1, 0] * 2).to_dict()),
        (
            "threshold",
            printed("threshold", "breast_cancer.csv", f"{cancer} --min-recall 0.8 --confidence 0.9"),
        ),
        ("multiclass", printed("evaluate", "digits.csv", f"{digits} --score p_*")),
        ("multiclass", ff.evaluate([*"abca"], [*"abcx"], classes=[*"abc"]).to_dict()),
        ("multilabel", labels.to_dict()),
    ]


# The keys of these objects are the names of metrics, models or columns.
KEYED_BY_NAME = {
    "metrics",
    "undefined",
    "skipped_queries",
    "models",
    "differences",
    "verdicts",
    "slice",
    "reference",
}
KINDS = {bool: "bool", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def json_fields():
    found = defaultdict(set)

    def visit(value, path):
        if isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]")
        elif isinstance(value, dict):
            *_, parent, own = ["", *path.split(".")]
            named = (
                own in KEYED_BY_NAME or parent in ("differences", "averages") or own in ("worse", "y_score")
            )
            for key, entry in value.items():
                if entry is not None:
                    found[path].add(f"{'*' if named else key}:{KINDS[type(entry)]}")
                    visit(entry, f"{path}.{'*' if named else key}")

    for kind, result in results():
        visit(result, kind)
    return found


def test_schema_1_keeps_its_fields():
    found, lost = json_fields(), {}
    for line in Path(__file__).with_name("schema1.txt").read_text("utf-8").splitlines():
        path, *fields = line.split()
        if gone := set(fields) - found[path]:
            lost[path] = gone
    assert lost == {}
