"""The flags that say where a result, its charts and its wrong rows go, and the code that obeys them."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, cast

from fourfold import progress
from fourfold.cli.commands import flag
from fourfold.cli.flags import OUTPUT
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell
from fourfold.errors import InputError, joined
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

if TYPE_CHECKING:
    from fourfold.analysis.gates import Condition
    from fourfold.results.evaluation import Comparison, Evaluation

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
            return cast("Evaluation", result).methods()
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


def prepare_matplotlib() -> None:
    import logging

    # A file needs no backend, and Matplotlib will not load with one that it lacks, such as a notebook's.
    os.environ.pop("MPLBACKEND", None)
    # Otherwise Python prints what it logs about its caches, fonts and settings.
    logging.getLogger().addHandler(logging.NullHandler())


@dataclass
class Reporting(DeliveryWithMethods):
    plot: Annotated[
        list[str] | None,
        flag(
            OUTPUT,
            "FILE",
            "Also save the chart that the name says, such as roc.png, or KIND=FILE. Repeatable.",
        ),
    ] = None
    require: Annotated[
        list[str] | None,
        flag(OUTPUT, "EXPR", "Exit with status 1 unless this holds, such as 'recall >= 0.8'. Repeatable."),
    ] = None
    require_each_slice: Annotated[
        list[str] | None, flag(OUTPUT, "EXPR", "As --require, for every slice of --by. Repeatable.")
    ] = None

    @cached_property
    def plots(self) -> list[tuple[str, str]]:
        """The kind and path of each chart."""
        if not self.plot:
            return []
        from fourfold.views.plots import KINDS, check_plot

        prepare_matplotlib()
        plots = []
        for entry in self.plot:
            kind, is_named, path = entry.partition("=")
            if not (is_named and kind.isidentifier()):
                kind, path = Path(entry).stem.lower(), entry
                if kind not in KINDS:
                    raise InputError(
                        f"The name {entry} does not say which chart to draw. Write --plot KIND=FILE, such as "
                        f"--plot roc=figure.png. The kinds are {joined(list(KINDS))}."
                    )
            check_plot(kind, path)
            plots.append((kind, path))
        return plots

    @cached_property
    def conditions(self) -> "list[Condition]":
        from fourfold.analysis.gates import parse

        return [parse(text) for text in (*(self.require or []), *(self.require_each_slice or []))]

    def required_metrics(self) -> list[str]:
        return [condition.metric for condition in self.conditions]

    def check_paths(self, inputs: list[str], *charts: str | None, wrong_rows: str | None = None) -> None:
        super().check_paths(inputs, *charts, *(path for _, path in self.plots), wrong_rows=wrong_rows)

    def conclude(
        self,
        result: "Evaluation | Comparison",
        each_gap: Sequence[str] = (),
        attachments: Sequence[Attachment] = (),
    ) -> None:
        """Deliver the result, and end with status 1 if it fails a requirement."""
        from fourfold.results.evaluation import save_plot, with_checks

        shown, failures = result, list[str]()
        if self.conditions or each_gap:
            shown, failures = with_checks(result, self.require or [], self.require_each_slice or [], each_gap)
        charts = [Attachment(path, partial(save_plot, shown, kind)) for kind, path in self.plots]
        self.deliver(shown, [*failures * (self.form == "xlsx"), *result.notes], [*charts, *attachments])
        if failures:
            # A person who reads the table on a terminal has just seen these.
            if self.form != "table" or self.output or not (sys.stdout and sys.stdout.isatty()):
                tell("\n".join(failures))
            sys.exit(REQUIREMENT_FAILED)
