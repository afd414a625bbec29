"""Matplotlib figures. Matplotlib itself loads only when one is drawn."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from fourfold.analysis.charts import Pictures, top_label_pictures
from fourfold.analysis.report import Report
from fourfold.errors import InputError, InputWarning, joined, shown, warn
from fourfold.output import AnyPath, suffix_of, write_whole
from fourfold.views.charts.curves import CURVES, TOP_LABEL_CHARTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.views.plots.style import Prepared

PlotKind: TypeAlias = Literal[
    "roc",
    "pr",
    "det",
    "gain",
    "lift",
    "scores",
    "calibration",
    "net_benefit",
    "answered",
    "top_calibration",
    "confusion",
    "slices",
]
KINDS: tuple[str, ...] = get_args(PlotKind)
# Without its date, a file depends on the result alone.
FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def check_plot(kind: str, path: AnyPath | None = None) -> None:
    """Refuse, before any work, a plot that could not be drawn or saved."""
    if kind not in KINDS:
        raise InputError(f"There is no plot {shown(kind)}. The plots are {joined(list(KINDS))}.")
    check_drawing(path)


def check_drawing(path: AnyPath | None = None) -> None:
    if path is not None and suffix_of(path)[1:] not in FORMATS:
        raise InputError(f"Cannot tell the format of {path}. End its name with .png, .svg or .pdf.")
    if find_spec("matplotlib") is None:
        raise InputError("Plots need Matplotlib. Install it with: pip install 'fourfold[plot]'")


def _keywords(function: Callable[..., object]) -> list[str]:
    return list(function.__kwdefaults__ or ())


def _prepared(
    kind: str, report: Report, pictures: Callable[[], Pictures], label: str | None = None, /, **options: Any
) -> Prepared:
    """A refusal comes first, and leaves no empty figure."""
    from fourfold.views.plots import curves, forests, matrices

    others: dict[str, Callable[..., Prepared]] = {"confusion": matrices.prepare, "slices": forests.of_slices}
    of_chart = _keywords(CURVES[kind]) if kind in CURVES else []
    known = [*of_chart, *_keywords(others.get(kind, curves.prepare))]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"The plot {kind!r} has no option {shown(unknown[0])}. It takes {joined(known)}.")
    if kind in others:
        return others[kind](report, label, **options)
    if of_answers := TOP_LABEL_CHARTS.get(kind):
        return curves.prepare(of_answers(top_label_pictures(report)), report, label, **options)
    own = {name: options.pop(name) for name in of_chart if name in options}
    return curves.prepare(CURVES[kind](report, pictures(), **own), report, label, **options)


def draw_plot(
    kind: str,
    report: Report,
    pictures: Callable[[], Pictures],
    ax: Axes | None,
    label: str | None,
    options: Mapping[str, object],
) -> Axes:
    check_plot(kind)
    return drawn(_prepared(kind, report, pictures, label, **options), ax)


def drawn(prepared: Prepared, ax: Axes | None) -> Axes:
    size, draw = prepared
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    draw(ax)
    return ax


def save_plot(kind: str, report: Report, pictures: Callable[[], Pictures], path: AnyPath) -> None:
    check_plot(kind, path)
    save_drawing(_prepared(kind, report, pictures), path)


def save_drawing(prepared: Prepared, path: AnyPath) -> None:
    """As PNG, SVG or PDF, by the path's suffix. It needs no display."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    (size, draw), format = prepared, suffix_of(path)[1:]
    figure, image = Figure(figsize=size, layout="constrained"), io.BytesIO()
    # Journals refuse Type 3 fonts, which are Matplotlib's default. LaTeX may be absent, and reads % as a comment.
    with (
        rc_context({"pdf.fonttype": 42, "svg.hashsalt": "fourfold", "text.usetex": False}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph|Matplotlib currently does not support")
        draw(figure.add_subplot())
        figure.savefig(image, format=format, dpi=300, metadata=FORMATS[format], bbox_inches="tight")
    if any(str(each.message).startswith("Glyph") for each in caught):
        warn("Some names are drawn as boxes. Install a font for them, such as Noto Sans CJK.", InputWarning)
    write_whole(path, image.getvalue())
