"""The look that all figures share, and users' text shown as it was typed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from textwrap import fill
from typing import Any, TypeAlias

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from rich.cells import cell_len

from fourfold.views.document import COLOURS

# From a width and a height in inches, which a new figure takes
AxesFor: TypeAlias = Callable[[float, float], Axes]

MARKERS = "osD^vPXh"
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}  # for a legend
# Axes narrower than this are of one column of a journal, and leave a legend little room.
COLUMN_INCHES = 3.0
LEGEND_LINE = 60  # characters


def colour(style: int) -> str:
    return COLOURS[style % len(COLOURS)]


def marker(style: int) -> str:
    return MARKERS[style % len(MARKERS)]


def styles_taken(ax: Axes) -> int:
    """A second result on the same axes goes on with the next colours."""
    return len({line.get_color() for line in ax.lines if line.get_gid() == "model"})


def inches(labels: Iterable[str]) -> float:
    """Roughly how wide the longest is, so that a new figure leaves room for it."""
    return 0.075 * max((cell_len(each[:LEGEND_LINE]) for each in labels), default=0)


def literal(text: str) -> str:
    """Matplotlib reads $...$ as mathematics, and keeps a label that starts with _ out of the legend."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


@cache
def _families_for(characters: frozenset[str], usual: str) -> list[str]:
    """Installed fonts that have the characters which the usual font lacks, such as Chinese ones."""

    def lacking(path: str, wanted: Iterable[str]) -> set[str]:
        font = FT2Font(path)
        return {character for character in wanted if not font.get_char_index(ord(character))}

    missing, families = lacking(usual, characters), []
    installed = font_manager.fontManager.ttflist
    regular = [font for font in installed if font.style == "normal" and font.weight == 400]
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, font.name)):
        if missing and "Last Resort" not in font.name and (left := lacking(font.fname, missing)) != missing:
            missing = left
            families.append(font.name)
    return families


def as_typed(texts: Iterable[Text]) -> None:
    """For texts that hold the output of `literal`, whatever the user's own settings are."""
    texts = list(texts)
    characters = frozenset(c for text in texts for c in text.get_text() if not c.isascii())
    fallbacks = _families_for(characters, font_manager.findfont(font_manager.FontProperties()))
    for text in texts:
        text.set(usetex=False, parse_math=True, fontfamily=[*rcParams["font.family"], *fallbacks])


def tidy(ax: Axes, grid: Any = "both") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="#e6e8eb", linewidth=0.6)
    ax.set_axisbelow(True)
    as_typed([ax.xaxis.label, ax.yaxis.label])


def add_legend(ax: Axes, **placement: Any) -> None:
    """Of all that is on the axes, with the guides last and named once."""
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    named = {
        label if each.get_gid() == "guide" else id(each): (each, fill(label, LEGEND_LINE))
        for each, label in entries
    }
    if named:
        handles, labels = zip(
            *sorted(named.values(), key=lambda entry: entry[0].get_gid() == "guide"), strict=True
        )
        size = "x-small" if ax.bbox.width / ax.figure.dpi < COLUMN_INCHES else "small"
        legend = ax.legend(handles, labels, fontsize=size, edgecolor="none", framealpha=0.7, **placement)
        as_typed(legend.get_texts())
