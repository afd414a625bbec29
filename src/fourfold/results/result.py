"""What every result can do, given its JSON, its sections and its table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

from fourfold import views
from fourfold.errors import check_choice

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from fourfold.output import AnyPath
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry

Format: TypeAlias = Literal["table", "json", "markdown", "csv"]
Style: TypeAlias = Literal["report", "paper"]
Key = TypeVar("Key")
Found = TypeVar("Found")


class Result(ABC):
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
        return views.schema.strict(self._json())

    def _paper(self, style: Style) -> list[Section] | None:
        """None unless that is the style."""
        check_choice("style", style, get_args(Style))
        return views.text.for_paper(self._sections(views.document.PAPER)) if style == "paper" else None

    def to_markdown(self, *, style: Style = "report") -> str:
        """The printed report as GitHub's Markdown. `style="paper"` sets its tables as a journal does."""
        return views.text.to_markdown(self._paper(style) or self._sections(views.document.TEXT))

    def to_html(self, path: AnyPath | None = None, *, style: Style = "report") -> str:
        """The report as one HTML page that works offline. It is also written to `path`, if there is one.

        `style="paper"` gives plain tables, to paste into a word processor.
        """
        from fourfold.output import PAGE_FILE, check_outputs, write_whole

        if paper := self._paper(style):
            page = views.text.to_plain_page(paper)
        else:
            page = views.html.to_page(self._sections(views.document.PAGE))
        if path is not None:
            check_outputs([(path, PAGE_FILE)])
            write_whole(path, page)
        return page

    def to_pandas(self) -> pd.DataFrame:
        """The table of `--format csv`. A report has a row for each metric of each slice, model and class."""
        return views.tidy.to_pandas(self._columns())

    def to_polars(self) -> pl.DataFrame:
        """As `to_pandas`, but a Polars frame."""
        return views.tidy.to_polars(self._columns())

    def __str__(self) -> str:
        return formatted(self, "table")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return views.text.to_notebook(self._sections(views.document.TEXT))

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
        return views.tidy.flattened(self._entries(), prefix, intervals)


def table_of(result: Result) -> Columns:
    return result._columns()


def heading_of(result: Result) -> list[str]:
    """What was measured, and on which rows."""
    title, blocks, _ = result._sections(views.document.TEXT)[0]
    return [title, *(block.text for block in blocks if isinstance(block, views.document.Paragraph))]


def formatted(result: Result, form: str, stream: IO[str] | None = None, style: Style = "report") -> str:
    """A table gets the width and the colours of the `stream` that it is meant for."""
    if form == "json":
        return views.schema.to_json(result._json())
    if form == "markdown":
        return result.to_markdown(style=style)
    return views.text.to_text(result._sections(views.document.TEXT), stream)


class ByKey(Mapping[Key, Found]):
    """A result that is looked up as a dict is."""

    @property
    @abstractmethod
    def _found(self) -> Mapping[Key, Found]: ...

    def __iter__(self) -> Iterator[Key]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def _ipython_key_completions_(self) -> list[Key]:
        return list(self)
