"""What every result can do, given its JSON, its sections and its table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias

from fourfold.errors import InputError, option, shown

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from fourfold.output import AnyPath
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry

Format: TypeAlias = Literal["table", "json", "markdown", "csv"]
Style: TypeAlias = Literal["report", "paper"]


class Result(ABC):
    """The views load on first use, since most results are only read for their numbers."""

    @abstractmethod
    def _json(self) -> Json:
        """As `to_dict`, but with NaN, infinity and labels as they are."""

    @abstractmethod
    def _sections(self, medium: Medium) -> list[Section]:
        """What a report says, for the terminal, Markdown, a notebook and the HTML page."""

    @abstractmethod
    def _columns(self) -> Columns:
        """The table for frames and CSV."""

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, with None for a value that is undefined or infinite."""
        from fourfold.views.schema import strict

        return strict(self._json())

    def _paper(self) -> list[Section]:
        from fourfold.views.document import PAPER
        from fourfold.views.paper import for_paper

        return for_paper(self._sections(PAPER))

    def to_markdown(self, *, style: Style = "report") -> str:
        """The printed report as GitHub's Markdown. `style="paper"` sets its tables as a journal does."""
        from fourfold.views.document import TEXT
        from fourfold.views.markup import to_markdown

        return to_markdown(self._paper() if _is_paper(style) else self._sections(TEXT))

    def to_html(self, path: AnyPath | None = None, *, style: Style = "report") -> str:
        """The report as one HTML page that works offline. It is also written to `path`, if there is one.

        `style="paper"` gives plain tables, to paste into a word processor.
        """
        from fourfold.output import PAGE_FILE, check_outputs, write_whole
        from fourfold.views.document import PAGE
        from fourfold.views.html import to_page
        from fourfold.views.markup import to_plain_page

        page = to_plain_page(self._paper()) if _is_paper(style) else to_page(self._sections(PAGE))
        if path is not None:
            check_outputs([(path, PAGE_FILE)])
            write_whole(path, page)
        return page

    def to_pandas(self) -> pd.DataFrame:
        """The table of `--format csv`. A report has a row for each metric of each slice, model and class."""
        from fourfold.views.tidy import to_pandas

        return to_pandas(self._columns())

    def to_polars(self) -> pl.DataFrame:
        """As `to_pandas`, but a Polars frame."""
        from fourfold.views.tidy import to_polars

        return to_polars(self._columns())

    def __str__(self) -> str:
        return formatted(self, "table")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from fourfold.views.document import TEXT
        from fourfold.views.markup import to_notebook

        return to_notebook(self._sections(TEXT))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.to_dict() == other.to_dict()


class LoggableResult(Result):
    """A result whose numbers an experiment tracker can follow from run to run."""

    @abstractmethod
    def _entries(self) -> Iterable[Entry]:
        """Each number, with its place and name."""

    def flat(self, *, prefix: str = "", intervals: bool = False) -> dict[str, float]:
        """Every number as a float, under a key that MLflow and Hugging Face's Trainer accept.

        `prefix` starts each key, and `intervals` adds keys that end in `_low` and `_high`. An undefined value is NaN.

        >>> from fourfold import Confusion, evaluate
        >>> evaluate(Confusion(tp=3, fp=1, fn=1, tn=5), metrics=["fbeta(2)"]).flat(prefix="val/")
        {'val/fbeta_2': 0.75}
        """
        from fourfold.views.tidy import flattened

        return flattened(self._entries(), prefix, intervals)


def _is_paper(style: Style) -> bool:
    if style not in ("report", "paper"):
        raise InputError(f"{option('style')} must be 'report' or 'paper', not {shown(style)}.")
    return style == "paper"


def table_of(result: Result) -> Columns:
    return result._columns()


def heading_of(result: Result) -> list[str]:
    """What was measured, and on which rows."""
    from fourfold.views.document import TEXT, Paragraph

    title, blocks, _ = result._sections(TEXT)[0]
    return [title, *(block.text for block in blocks if isinstance(block, Paragraph))]


def formatted(result: Result, form: str, stream: IO[str] | None = None, style: Style = "report") -> str:
    """A table gets the width and the colours of the `stream` that it is meant for."""
    if form == "json":
        from fourfold.views.schema import to_json

        return to_json(result._json())
    if form == "markdown":
        return result.to_markdown(style=style)
    from fourfold.views.document import TEXT
    from fourfold.views.terminal import to_text

    return to_text(result._sections(TEXT), stream)
