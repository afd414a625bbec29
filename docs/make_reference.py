"""Writes metrics.md and api.md from the definitions in the source: python docs/make_reference.py"""

import ast
import inspect
import re
import textwrap
import typing
from collections import Counter
from pathlib import Path

import fourfold
from fourfold.errors import joined
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.means import OUTCOME_METRICS
from fourfold.metrics.metric import ALIASES
from fourfold.options import Options
from fourfold.results.evaluation import Checks, Gaps
from fourfold.results.found_slices import FoundSlice, FoundSlices
from fourfold.results.leaderboard import Leaderboard
from fourfold.results.rank_table import RankTable
from fourfold.results.sample import Sample
from fourfold.results.study_plan import StudyPlan

NOTICE = "<!-- Written by make_reference.py. Change the source and run that. -->"
KINDS = {"binary": "Binary", "multiclass": "Many classes", "multilabel": "Many labels", "query": "Queries"}
BETTER = {1: "↑", -1: "↓", 0: ""}
# A page explains these, so the reference gives only their signatures and first paragraphs.
EXPLAINED = {
    "bins": "slices.md",
    "confusion": "binary.md#one-number-summaries-and-curves",
    "find_slices": "slices.md#searching-for-weak-slices",
    "leaderboard": "comparing.md#many-models",
    "merge": "batches.md#merging-and-saving",
    "metric": "own-metrics.md",
    "ranking": "binary.md#one-number-summaries-and-curves",
    "scorer": "scikit-learn.md#searches-and-cross-validation",
    "Accumulator": "batches.md#a-training-loop",
    "FoundSlice": "slices.md#searching-for-weak-slices",
    "Gaps": "slices.md#gaps-between-slices",
    "Leaderboard": "comparing.md#many-models",
    "StudyPlan": "comparing.md#how-many-rows",
    "ThresholdChoice": "thresholds.md#the-result",
}


def formula(metric):
    """The definition's last line, where that is short enough to read as a formula."""
    if not isinstance(metric, CountMetric):
        return ""
    last = ast.parse(textwrap.dedent(inspect.getsource(metric.formula))).body[0].body[-1]
    text = re.sub(r"\.formula\(tp, fp, fn, tn(?:, )?", "(", ast.unparse(last.value)).replace("()", "")
    return "" if "_" in text else f" `{text.replace(' ** 2', '²')}`"


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def table(heads, rows):
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [heads, *rows]]
    head, *body = [f"| {line} |" for line in lines]
    return ["\n".join([head, "|---" * len(heads) + "|", *body])] if rows else []


def bullets(meanings):
    return ["\n".join(f"- `{name}`: {text}" for name, text in meanings.items())] if meanings else []


def metric_name(metric):
    name = f"{metric.name}({metric.parameter.name})" if metric.parameter else metric.name
    return f"**`{name}`**" if metric.main and metric.by_default else f"`{name}`"


def metric_row(metric, with_formula):
    meaning = metric.meaning + (formula(metric) if with_formula else "")
    limits = ", ".join(f"{end:g}".replace("inf", "∞") for end in metric.bounds)
    return metric_name(metric), meaning, f"[{limits}] {BETTER[metric.better]}".strip()


def inherited(metrics, same):
    """Which of the binary metrics another kind of problem has."""
    lacking = [name for name in METRICS_BY_KIND["binary"] if name not in {each.name for each in metrics}]
    shown = [each.name for each in same if each.main and each.by_default and not each.parameter]
    return (
        f"Every binary metric but {listed(lacking)} applies, most as [averages](classes.md#averages).\n"
        f"Where it can, a report shows {listed(shown)}. These are added, or differ:"
    )


def metrics_page():
    lines = [
        "# Metrics",
        NOTICE,
        "A metric has one name: its function, its attribute on a summary, its key in a result and in JSON, and its\n"
        "value for `--metric`. A report's table shows those in bold unless you choose others. The arrow points to\n"
        'better values. A parameter is a function\'s keyword, or goes in the name: `metrics=["fbeta(2)"]`.',
        f"{joined([f'`{name}`' for name in ALIASES])} are other names of "
        f"{joined([f'`{name}`' for name in ALIASES.values()])}.\nA result shows the name that you asked for.",
    ]
    binary = {metric_row(metric, False)[1:] for metric in METRICS_BY_KIND["binary"].values()}
    for kind, title in KINDS.items():
        metrics = METRICS_BY_KIND[kind].values()
        same = [each for each in metrics if kind != "binary" and metric_row(each, False)[1:] in binary]
        lines += [f"## {title}"]
        lines += [inherited(metrics, same)] if same else []
        rows = [metric_row(each, kind == "binary") for each in metrics if each not in same]
        lines += table(["Name", "Meaning", "Range"], rows)
    lines += ["## Graded answers", f"{listed(OUTCOME_METRICS)} have [their own page](outcomes.md)."]
    return "\n\n".join(lines) + "\n"


def parameters(function):
    """Each parameter as it is written in a signature, by name, with shared keyword options spelled out."""
    shown = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            shown["*"] = f"*{name}"
            continue
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            shown.setdefault("*", "*")
        if parameter.kind is parameter.VAR_KEYWORD:
            shared = typing.get_args(eval(str(parameter.annotation), function.__globals__))
            shown |= (
                {key: f"{key}=..." for key in shared[0].__annotations__} if shared else {name: f"**{name}"}
            )
        elif name != "self":
            shown[name] = name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
    return shown


def signature(shown):
    return f"({', '.join(shown).replace('*, **', '**').removesuffix(', *')})"


def call(function):
    """The signature. Where it repeats most of the options of `evaluate`, only how it differs."""
    own, options = parameters(function), parameters(fourfold.evaluate)
    options = {name: options[name] for name in inspect.signature(Options).parameters if name in options}
    repeated = [name for name in options if own.get(name) == options[name]]
    if len(repeated) < len(options) / 2:
        return f"`{function.__name__}{signature(own.values())}`"
    shown = [text for name, text in own.items() if name not in repeated]
    lacking = [name for name in options if name not in own]
    but = f", without {listed(lacking)}" if lacking else ""
    return f"`{function.__name__}{signature([*shown, '**options'])}`{but}"


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def members(cls):
    """The public attributes and methods that fourfold gives a class, as they are written in a call."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fourfold")]
    for base in ours:
        yield from entries(inspect.cleandoc(base.__doc__ or "").partition("\n\nAttributes:\n")[2]).items()
    for name in dict.fromkeys(
        name for base in ours for name in [*inspect.get_annotations(base), *vars(base)]
    ):
        member = inspect.getattr_static(cls, name, None)
        if not name.startswith("_"):
            is_field = any(name in inspect.get_annotations(base) for base in ours)
            yield (
                name + (signature(parameters(member).values()) if inspect.isfunction(member) else ""),
                "" if is_field else summary(member),
            )


def documented(thing):
    """A docstring's prose without its examples, and what it says of each argument."""
    text = re.split("\n\n(?:>>>|Attributes:)", inspect.getdoc(thing))[0]
    prose, _, arguments = text.partition("\n\nArgs:\n")
    return prose, entries(arguments)


def entries(section):
    found = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.M)
    return {name: " ".join(text.split()) for name, text in found}


def described(thing):
    """The prose, and the arguments of which it says more than `evaluate` does."""
    if page := EXPLAINED.get(thing.__name__):
        return [f"{summary(thing)} [Details]({page})."]
    prose, arguments = documented(thing)
    if thing is fourfold.evaluate:
        written = parameters(thing)
        return [
            prose,
            *bullets({written[name].removesuffix("=None"): text for name, text in arguments.items()}),
        ]
    said = documented(fourfold.evaluate)[1]
    own = {name: text for name, text in arguments.items() if not said.get(name, "").startswith(text[:-1])}
    return [prose, *bullets(own)]


def one_number(functions):
    """One row for the functions that take the same input and options."""
    taken = {name: parameters(function) for name, function in functions.items()}
    common = [key for key in taken["recall"] if all(key in own for own in taken.values())][2:]
    counted = Counter(key for own in taken.values() for key in own)
    rows = {}
    for name, own in taken.items():
        (_, answers, _), rest = list(own)[:3], [key for key in list(own)[3:] if key not in common]
        particular = [key for key in rest if "=" not in own[key] or counted[key] < 3]
        shown = name + (signature(own[key] for key in particular) if particular else "")
        rows.setdefault((answers, listed(sorted({*rest} - {*particular}))), []).append(shown)
    return [
        "Each returns one [metric](metrics.md) as a float. After `y_true` and the answers, all arguments are\n"
        f"keywords: those in brackets, the row's options, and {listed(common)}.",
        *table(
            ["Functions", "Answers", "Options"],
            [(listed(names), f"`{answers}`", options) for (answers, options), names in rows.items()],
        ),
    ]


def classes(public, metrics):
    """Each class. A member that a page explains is only named, and one of several classes is described once."""
    own = {name: list(members(cls)) for name, cls in sorted(public.items())}
    counted = Counter(member for each in own.values() for member in each)
    lines, shared = [], {}
    for name, each in own.items():
        named, meanings = {"Members": [], "Metrics": [], "[Shared](#shared-members)": []}, {}
        for member, text in each:
            plain = member.partition("(")[0]
            if plain in metrics and text and "*" not in member:
                named["Metrics"].append(member)
            elif text and counted[member, text] > 1:
                named["[Shared](#shared-members)"].append(plain)
                shared[member] = text
            elif not text or name in EXPLAINED:
                named["Members"].append(member)
            else:
                meanings[member] = text
        lines += [f"### {name}", *described(public[name]), *bullets(meanings)]
        if meanings:
            named = {"Also": named.pop("Members"), **named}
        lines += [f"{title}: {listed(names)}." for title, names in named.items() if names]
    return [*lines, "### Shared members", *bullets(shared)]


def api_page():
    public = {name: getattr(fourfold, name) for name in fourfold.__all__ if not name.startswith("_")}
    metrics = {*ALIASES, *(name for named in METRICS_BY_KIND.values() for name in named)}
    lines = [
        "# API",
        NOTICE,
        "These names, and those of [`fourfold.compat`](scikit-learn.md), are the whole public interface. An option\n"
        "means the same wherever it appears, and `**options` stands for the keywords of [`evaluate`](#evaluate).\n"
        "Python's `help` describes every argument and member.",
        "## Functions",
    ]
    for name, function in sorted(public.items(), key=lambda each: each[0] != "evaluate"):
        if inspect.isfunction(function) and name not in metrics:
            lines += [f"### {name}", call(function), *described(function)]
    lines += ["### One number", *one_number({name: public[name] for name in sorted(metrics)})]
    returned = {
        cls.__name__: cls
        for cls in (Checks, FoundSlice, FoundSlices, Gaps, Leaderboard, RankTable, Sample, StudyPlan)
    }
    exported = {name: cls for name, cls in public.items() if inspect.isclass(cls)}
    return "\n\n".join([*lines, "## Classes", *classes(exported | returned, metrics)]) + "\n"


PAGES = {"metrics.md": metrics_page, "api.md": api_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), "utf-8")
