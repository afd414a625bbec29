"""Writes metrics.md and api.md from the definitions in the source: python docs/make_reference.py"""

import ast
import inspect
import re
import textwrap
import typing
from pathlib import Path

import fourfold
from fourfold.errors import joined
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.names import ALIASES
from fourfold.results.checks import Checks
from fourfold.results.found_slices import FoundSlice, FoundSlices
from fourfold.results.gaps import Gaps

NOTICE = "<!-- Written by make_reference.py. Change the source and run that. -->"
KINDS = {"binary": "Binary", "multiclass": "Many classes", "multilabel": "Many labels", "query": "Queries"}
BETTER = {1: "higher", -1: "lower", 0: ""}


def formula(metric):
    """The definition's last line, where that is short enough to read as a formula."""
    if not isinstance(metric, CountMetric):
        return ""
    last = ast.parse(textwrap.dedent(inspect.getsource(metric.formula))).body[0].body[-1]
    text = re.sub(r"\.formula\(tp, fp, fn, tn(?:, )?", "(", ast.unparse(last.value)).replace("()", "")
    return "" if "_" in text else f" `{text.replace(' ** 2', '²')}`"


def metrics_page():
    lines = [
        "# Metrics",
        NOTICE,
        "A metric has one name: its function, its attribute on a summary, its key in a result and in JSON, and its\n"
        "value for `--metric`. A report's table shows those in bold unless you choose others. For many classes or\n"
        "labels, a metric of one class is [averaged](classes.md).",
        f"{joined([f'`{name}`' for name in ALIASES])} are other names of "
        f"{joined([f'`{name}`' for name in ALIASES.values()])}.\nA result shows the name that you asked for.",
    ]
    for kind, title in KINDS.items():
        table = ["| Name | Meaning | Range | Better | Takes |", "|---|---|---|---|---|"]
        for name, metric in METRICS_BY_KIND[kind].items():
            shown = f"**`{name}`**" if metric.main and metric.by_default else f"`{name}`"
            meaning = metric.meaning + (formula(metric) if kind == "binary" else "")
            limits = " to ".join(f"{end:g}".replace("inf", "∞") for end in metric.bounds)
            takes = f"`{metric.parameter.name}=`" if metric.parameter else ""
            if metric.parameter and metric.parameter.example:
                takes += f", or `{metric.name}({metric.parameter.example})`"
            table.append(f"| {shown} | {meaning} | {limits} | {BETTER[metric.better]} | {takes} |")
        lines += [f"## {title}", "\n".join(table)]
    return "\n\n".join(lines) + "\n"


def signature(function):
    """The parameters without their types, and with shared keyword options spelled out."""
    shown = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) and not any(
            "*" in s for s in shown
        ):
            shown.append("*")
        if parameter.kind is parameter.VAR_KEYWORD:
            shared = typing.get_args(eval(str(parameter.annotation), function.__globals__))
            shown += [f"{option}=..." for option in shared[0].__annotations__] if shared else [f"**{name}"]
        elif parameter.kind is parameter.VAR_POSITIONAL:
            shown.append(f"*{name}")
        elif name != "self":
            shown.append(name if parameter.default is parameter.empty else f"{name}={parameter.default!r}")
    return f"({', '.join(shown).replace('*, **', '**')})"


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def members(cls):
    """The public attributes and methods that fourfold gives a class, as they are written in a call."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fourfold")]
    for name in dict.fromkeys(
        name for base in ours for name in [*inspect.get_annotations(base), *vars(base)]
    ):
        member = inspect.getattr_static(cls, name, None)
        if not name.startswith("_"):
            is_field = any(name in inspect.get_annotations(base) for base in ours)
            yield (
                name + (signature(member) if inspect.isfunction(member) else ""),
                "" if is_field else summary(member),
            )


def described(thing):
    """A docstring without its examples, and with its arguments as a table."""
    prose, _, arguments = inspect.getdoc(thing).partition("\n\n>>>")[0].partition("\n\nArgs:\n")
    rows = [
        f"| `{name}` | {' '.join(text.split())} |"
        for name, text in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.M)
    ]
    return "\n".join([prose, *(["", "| Argument | Meaning |", "|---|---|", *rows] if rows else [])])


def api_page():
    public = {name: getattr(fourfold, name) for name in fourfold.__all__ if not name.startswith("_")}
    metrics = {*ALIASES, *(name for named in METRICS_BY_KIND.values() for name in named)}
    lines = [
        "# API",
        NOTICE,
        "These names, and those of [`fourfold.compat`](scikit-learn.md), are the whole public interface. Every other\n"
        "module is internal. An option means the same wherever it appears; `evaluate` describes them all.",
        "## Functions",
    ]
    for name, function in public.items():
        if inspect.isfunction(function) and name not in metrics:
            lines += [f"### {name}", f"`{name}{signature(function)}`", described(function)]
    by_signature = {}
    for name in sorted(metrics & public.keys()):
        by_signature.setdefault(signature(public[name]), []).append(f"`{name}`")
    table = [f"| {', '.join(names)} | `{shown}` |" for shown, names in by_signature.items()]
    lines += ["### One number", "Each returns one [metric](metrics.md) as a float."]
    lines += ["\n".join(["| Functions | Arguments |", "|---|---|", *table]), "## Classes"]
    for name, cls in sorted(
        (
            public | {"Checks": Checks, "FoundSlice": FoundSlice, "FoundSlices": FoundSlices, "Gaps": Gaps}
        ).items()
    ):
        if inspect.isclass(cls):
            rows = [f"| `{member}` | {text} |" for member, text in members(cls) if text]
            fields = [f"`{member}`" for member, text in members(cls) if not text]
            lines += [f"### {name}", described(cls), *([f"Fields: {', '.join(fields)}."] if fields else [])]
            lines += ["\n".join(["| Member | Meaning |", "|---|---|", *rows])] if rows else []
    return "\n\n".join(lines) + "\n"


PAGES = {"metrics.md": metrics_page, "api.md": api_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), "utf-8")
