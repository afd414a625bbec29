"""The flags that say where a result goes, and the code that obeys them."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Protocol, runtime_checkable

from fourfold import progress
from fourfold.cli.commands import flag
from fourfold.cli.flags import OUTPUT
from fourfold.cli.running import emit, tell
from fourfold.errors import InputError
from fourfold.output import (
    CHART_FILE,
    PAGE_FILE,
    RESULT_FILE,
    WRONG_ROWS_FILE,
    check_outputs,
    replacing,
    suffix_of,
    write_whole,
)
from fourfold.results.result import Format, Result, Style, formatted, heading_of, table_of

# What the name of an output asks for. Any other name, and Markdown's, may hold any text.
_FORMS = {
    ".json": "json",
    ".md": "markdown",
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "xlsx",
    ".html": "html",
    ".htm": "html",
}
BY_NAME = "Default: as the name of --output says, or table."


class Attachment(NamedTuple):
    """A file that is written beside the result."""

    path: str
    write: Callable[[Path], object]
    summary: str = ""  # a few words on what it holds


@dataclass
class Delivery:
    format: Annotated[Format | None, flag(OUTPUT, "FORM", f"table, json, markdown or csv. {BY_NAME}")] = None
    output: Annotated[
        str | None,
        flag(
            OUTPUT,
            "FILE",
            "Write the result to a file: .txt, .md, .html, .json, .csv, .tsv or .xlsx.",
            "--output",
            "-o",
        ),
    ] = None
    html: Annotated[str | None, flag(OUTPUT, "FILE", "Also write the report as one page.")] = None
    style: Annotated[
        Style, flag(OUTPUT, "STYLE", "report, or paper for Markdown and HTML tables as a journal sets them.")
    ] = "report"

    @property
    def form(self) -> str:
        named = _FORMS.get(suffix_of(self.output or ""))
        if self.format and named not in (None, "markdown", self.format):
            raise InputError(
                f"{self.output} is no name for --format {self.format}. Leave out --format, and the name chooses it."
            )
        return self.format or named or "table"

    def check_paths(self, inputs: list[str], *charts: str | None, wrong_rows: str | None = None) -> None:
        from fourfold.views.tidy import check_table_file

        outputs = [(self.output, PAGE_FILE if self.form == "html" else RESULT_FILE), (self.html, PAGE_FILE)]
        outputs += [(wrong_rows, WRONG_ROWS_FILE), *((path, CHART_FILE) for path in charts)]
        check_outputs([(path, kind) for path, kind in outputs if path is not None], inputs)
        if self.style == "paper" and self.form not in ("markdown", "html") and self.html is None:
            raise InputError("--style paper is for Markdown and HTML. Add --format markdown or --html FILE.")
        for path in filter(None, [self.output, wrong_rows]):
            check_table_file(path)

    def deliver(self, result: Result, notes: Sequence[str], attachments: Sequence[Attachment] = ()) -> None:
        files = list(attachments)
        if self.html is not None:
            files.append(Attachment(self.html, partial(result.to_html, style=self.style)))
        # No file takes its place until all are ready, since a chart may yet be refused.
        with ExitStack() as drafts:
            for file in files:
                progress.listener.get()(f"Writing {file.path}", None)
                file.write(drafts.enter_context(replacing(file.path)))
            content = self.content(result, notes)
        for file in files:
            tell(f"Wrote {file.path}" + f": {file.summary}" * bool(file.summary))
        if isinstance(content, str) and content:
            content = content.rstrip("\n") + "\n"
        if self.output is not None:
            # Written even if empty, so that an earlier run's result is not left to be taken for this one's.
            write_whole(self.output, content)
        elif content:
            emit(str(content))
        # These formats have no place for them.
        for note in notes if self.form in ("csv", "methods", "value") else ():
            tell(f"Note: {note}")

    def content(self, result: Result, notes: Sequence[str]) -> str | bytes:
        from fourfold.views.tidy import table_file

        if self.form == "methods":
            assert isinstance(result, WithMethods)
            return result.methods()
        if self.form == "html":
            return result.to_html(style=self.style)
        if self.form in ("csv", "xlsx"):
            about = [*heading_of(result), *notes] if self.form == "xlsx" else []
            return table_file(self.output or "", table_of(result), RESULT_FILE, about)
        return formatted(result, self.form, sys.stdout if self.output is None else None, self.style)


@dataclass
class DeliveryWithMethods(Delivery):
    format: Annotated[
        Literal[Format, "methods"] | None,
        flag(
            OUTPUT,
            "FORM",
            f"table, json, markdown, csv, or methods for a paragraph with references. {BY_NAME}",
        ),
    ] = None  # type: ignore[assignment]


@runtime_checkable
class WithMethods(Protocol):
    def methods(self) -> str: ...


def prepare_matplotlib() -> None:
    import logging

    # A file needs no backend, and Matplotlib will not load with one that it lacks, such as a notebook's.
    os.environ.pop("MPLBACKEND", None)
    # Otherwise Python prints what it logs about its caches, fonts and settings.
    logging.getLogger().addHandler(logging.NullHandler())
