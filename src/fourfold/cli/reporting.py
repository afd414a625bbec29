"""The flags that say where a result goes and what it must meet, and the code that obeys them."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Protocol, runtime_checkable

from fourfold import progress
from fourfold.cli.flags import OUTPUT, flag
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell
from fourfold.errors import InputError, joined
from fourfold.output import check_outputs, replacing, write_whole
from fourfold.results.result import Format, Result, Style, formatted

if TYPE_CHECKING:
    from fourfold.analysis.conditions import Condition
    from fourfold.results.evaluation import Comparison, Evaluation


PaperFormat = Literal[Format, "methods"]
FORMS = "table, json, markdown, csv, or methods for a paragraph with references."


@dataclass
class Reporting:
    format: Annotated[PaperFormat, flag(OUTPUT, "FORM", FORMS)] = "table"
    output: Annotated[
        str | None, flag(OUTPUT, "FILE", "Write that to a file, not to standard output.", "--output", "-o")
    ] = None
    html: Annotated[str | None, flag(OUTPUT, "FILE", "Also write a report with charts, as one page.")] = None
    style: Annotated[
        Style, flag(OUTPUT, "STYLE", "report, or paper for Markdown and HTML tables as a journal sets them.")
    ] = "report"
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
        list[str] | None, flag(OUTPUT, "EXPR", "The same, for every slice of --by. Repeatable.")
    ] = None

    def __post_init__(self) -> None:
        self._attached: list[tuple[str, str, str]] = []

    @cached_property
    def plots(self) -> list[tuple[str, str]]:
        """The kind and path of each chart."""
        if not self.plot:
            return []
        from fourfold.views.plots import KINDS, check_plot

        # A file needs no backend, and Matplotlib will not load with one that it lacks, such as a notebook's.
        os.environ.pop("MPLBACKEND", None)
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
        from fourfold.analysis.conditions import parse

        return [parse(text) for text in (*(self.require or []), *(self.require_each_slice or []))]

    def required_metrics(self) -> list[str]:
        return [condition.metric for condition in self.conditions]

    def check_paths(self, inputs: list[str], *more_outputs: str | None) -> None:
        if self.style == "paper" and self.format != "markdown" and self.html is None:
            raise InputError("--style paper is for Markdown and HTML. Add --format markdown or --html FILE.")
        outputs = [self.output, self.html, *(path for _, path in self.plots), *more_outputs]
        check_outputs([path for path in outputs if path is not None], inputs)

    def attach(self, path: str, text: str, summary: str) -> None:
        """Have `deliver` write one more file, so that none is written for a run that is then refused."""
        self._attached.append((path, text, summary))

    def _write_files(self, result: "Evaluation | Comparison") -> None:
        """None takes its place until all are ready: a chart may yet be refused."""
        from fourfold.results.evaluation import save_plot

        with ExitStack() as drafts:
            for kind, path in self.plots:
                progress.listener.get()(f"Drawing {path}", None)
                save_plot(result, kind, drafts.enter_context(replacing(path)))
            if self.html is not None:
                progress.listener.get()(f"Writing {self.html}", None)
                result.to_html(drafts.enter_context(replacing(self.html)), style=self.style)
            for path, text, _ in self._attached:
                write_whole(drafts.enter_context(replacing(path)), text)
        for written in filter(None, [*(path for _, path in self.plots), self.html]):
            tell(f"Wrote {written}")
        for path, _, summary in self._attached:
            tell(f"Wrote {path}: {summary}")

    def deliver(self, result: "Evaluation | Comparison", each_gap: Sequence[str] = ()) -> None:
        """Print or write the result, and end with status 1 if it fails a requirement."""
        from fourfold.results.evaluation import with_checks

        shown, failures = result, list[str]()
        if self.conditions or each_gap:
            shown, failures = with_checks(result, self.require or [], self.require_each_slice or [], each_gap)
        self._write_files(shown)
        put(worded(shown, self.format, self.output, self.style), self.output)
        for note in result.notes if self.format in ("csv", "methods") else []:
            tell(f"Note: {note}")
        if failures:
            # A person who reads the table on a terminal has just seen these.
            if self.format != "table" or self.output or not (sys.stdout and sys.stdout.isatty()):
                tell("\n".join(failures))
            sys.exit(REQUIREMENT_FAILED)


@runtime_checkable
class WithMethods(Protocol):
    def methods(self) -> str: ...


def worded(result: Result, form: PaperFormat, output: str | None, style: Style = "report") -> str:
    if form == "methods":
        assert isinstance(result, WithMethods)
        return result.methods()
    return formatted(result, form, sys.stdout if output is None else None, style)


def put(text: str, output: str | None) -> None:
    """Into the file, if one is named, and otherwise on standard output."""
    if output is not None:
        # Written even if empty, so that an earlier run's result is not left to be taken for this one's.
        write_whole(output, text and text.rstrip("\n") + "\n")
    elif text:
        emit(text)
