"""Matplotlib figures. Matplotlib itself loads only when one is drawn."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from fourfold.analysis.charts import Pictures, top_label_pictures
from fourfold.analysis.report import Report
from fourfold.errors import InputError, InputWarning, joined, shown, warn
from fourfold.output import AnyPath, suffix_of, write_whole
from fourfold.views.charts import CURVES, OF_TOP_LABEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.analysis.standings import Standings

# Draws on the axes that it gets for a width and a height in inches. It refuses before it asks, so leaves no figure.
Drawing: TypeAlias = Callable[[Callable[[float, float], "Axes"]], "Axes"]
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
        raise InputError('Plots need Matplotlib. Install it with: pip install "fourfold[plot]"')


def of_report(
    kind: str, report: Report, pictures: Callable[[], Pictures], label: str | None = None, /, **options: Any
) -> Drawing:
    check_plot(kind)
    from fourfold.views.plots.drawing import draw_curves, draw_matrices, draw_slices

    others: dict[str, Callable[..., Axes]] = {"confusion": draw_matrices, "slices": draw_slices}
    draw = others.get(kind, draw_curves)
    of_chart = [*(CURVES[kind].__kwdefaults__ or ())] if kind in CURVES else []
    known = [*of_chart, *(draw.__kwdefaults__ or ())]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"The plot {kind!r} has no option {shown(unknown[0])}. It takes {joined(known)}.")
    if kind in CURVES:
        own = {name: options.pop(name) for name in of_chart if name in options}
        drawn = top_label_pictures(report) if kind in OF_TOP_LABEL else pictures()
        draw = partial(draw, CURVES[kind](report, drawn, **own))
    return partial(draw, report, label, **options)


def of_leaderboard(board: Standings) -> Drawing:
    check_drawing()
    from fourfold.views.plots.drawing import draw_leaderboard

    return partial(draw_leaderboard, board)


def show(drawing: Drawing, ax: Axes | None) -> Axes:
    if ax is not None:
        return drawing(lambda *size: ax)
    from matplotlib import pyplot

    return drawing(lambda *size: pyplot.subplots(figsize=size, layout="constrained")[1])


def save(drawing: Drawing, path: AnyPath) -> None:
    """As PNG, SVG or PDF, by the path's suffix. It needs no display."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    def axes(width: float, height: float) -> Axes:
        figure.set_size_inches(width, height)
        return figure.add_subplot()

    check_drawing(path)
    figure, image, format = Figure(layout="constrained"), io.BytesIO(), suffix_of(path)[1:]
    # Journals refuse Type 3 fonts, which are Matplotlib's default. LaTeX may be absent, and reads % as a comment.
    with (
        rc_context({"pdf.fonttype": 42, "svg.hashsalt": "fourfold", "text.usetex": False}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph|Matplotlib currently does not support")
        drawing(axes)
        figure.savefig(image, format=format, dpi=300, metadata=FORMATS[format], bbox_inches="tight")
    if any(str(each.message).startswith("Glyph") for each in caught):
        warn("Some names are drawn as boxes. Install a font for them, such as Noto Sans CJK.", InputWarning)
    write_whole(path, image.getvalue())
