"""Lists what programs can rely on. To add new names to the record: python tests/public_surface.py"""

import inspect
import json
import typing
from collections import defaultdict
from pathlib import Path

import click
from click.testing import CliRunner

import fourfold as ff
from fourfold import compat
from fourfold.cli import app
from fourfold.metrics import curves
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.results.checks import Checks
from fourfold.results.found_slices import FoundSlice, FoundSlices
from fourfold.results.gaps import Gaps
from fourfold.results.leaderboard import Leaderboard
from fourfold.results.rank_table import RankTable
from fourfold.results.study_plan import StudyPlan
from fourfold.views.plots import KINDS as PLOT_KINDS
from fourfold.views.plots import plot_options

RECORDS = Path(__file__).with_name("promises")
EXAMPLES = Path(__file__).parents[1] / "examples"
# Calls return these, and `fourfold` does not export them.
RETURNED = [Checks, FoundSlice, FoundSlices, Gaps, Leaderboard, RankTable, StudyPlan]
CURVES = [kind for name, kind in vars(curves).items() if name.endswith("Curve")]


def parameters(function):
    """Each as `name` or `name=default`, after its position if it has one."""
    for place, each in enumerate(
        p for p in inspect.signature(function).parameters.values() if p.name != "self"
    ):
        if each.kind is each.VAR_KEYWORD:
            shared = typing.get_args(eval(str(each.annotation), function.__globals__))
            yield from (f"{name}=" for name in shared[0].__annotations__) if shared else ["**"]
        else:
            position = (
                ""
                if each.kind is each.KEYWORD_ONLY
                else f"{place}:{'*' * (each.kind is each.VAR_POSITIONAL)}"
            )
            yield position + each.name + ("" if each.default is each.empty else f"={each.default!r}")


def members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fourfold")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    operators = {"__add__", "__radd__", "__getitem__", "__iter__", "__float__", "__bool__"}
    return {name for name in names if not name.startswith("_") or name in operators}


def library():
    found = {"fourfold": ff.__all__, "fourfold.compat": compat.__all__}
    public = {name: getattr(ff, name) for name in ff.__all__} | {kind.__name__: kind for kind in RETURNED}
    public |= {f"compat.{name}": getattr(compat, name) for name in compat.__all__}
    for name, thing in public.items():
        if inspect.isfunction(thing):
            found[f"{name}()"] = parameters(thing)
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            found[name] = [base.__name__ for base in thing.__mro__[1:-3]]
        elif inspect.isclass(thing):
            found[name] = members(thing)
            for member in found[name]:
                if inspect.isfunction(method := getattr(thing, member, None)) and member[0] != "_":
                    found[f"{name}.{member}()"] = parameters(method)
    found |= {f"{kind.__name__}()": parameters(kind) for kind in (ff.Confusion, ff.Accumulator)}
    found |= {kind.__name__: [f"{at}:{name}" for at, name in enumerate(kind._fields)] for kind in CURVES}
    found |= {f"plot({kind!r})": plot_options(kind) for kind in PLOT_KINDS}
    return found | {f"{kind} metrics": list(named) for kind, named in METRICS_BY_KIND.items()}


def command_line():
    def spellings(parameter):
        choices = parameter.type.choices if isinstance(parameter.type, click.Choice) else ()
        return [*parameter.opts, *(f"{parameter.opts[0]}={choice}" for choice in choices)]

    commands = {"fourfold": app} | {f"fourfold {name}": each for name, each in app.commands.items()}
    return {
        name: [text for each in command.params if isinstance(each, click.Option) for text in spellings(each)]
        for name, command in commands.items()
    }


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


SURFACES = {"library": library, "command_line": command_line, "json": json_fields}


def current(surface):
    return {(subject, entry) for subject, entries in SURFACES[surface]().items() for entry in entries}


def recorded(surface):
    lines = (RECORDS / f"{surface}.txt").read_text("utf-8").splitlines()
    return {
        (subject, entry) for subject, *entries in (line.split("  ") for line in lines) for entry in entries
    }


if __name__ == "__main__":
    for surface in SURFACES:
        lines = defaultdict(list)
        for subject, entry in sorted(recorded(surface) | current(surface)):
            lines[subject].append(entry)
        text = "".join("  ".join([subject, *entries]) + "\n" for subject, entries in lines.items())
        (RECORDS / f"{surface}.txt").write_text(text, "utf-8")
