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
from fourfold.cli.flags import OUTPUT, OutputFile
from fourfold.cli.running import emit, tell
from fourfold.errors import InputError
from fourfold.output import check_outputs, replacing, write_whole
from fourfold.results.result import Format, Result, Style, formatted

FormatOrMethods = Literal[Format, "methods"]


class Attachment(NamedTuple):
    """A file that is written beside the result."""

    path: str
    write: Callable[[Path], object]
    summary: str = ""  # a few words on what it holds


@dataclass
class Delivery:
    format: Annotated[Format, flag(OUTPUT, "FORM", "table, json, markdown or csv.")] = "table"
    output: OutputFile = None
    html: Annotated[str | None, flag(OUTPUT, "FILE", "Also write the report as one page.")] = None
    style: Annotated[
        Style, flag(OUTPUT, "STYLE", "report, or paper for Markdown and HTML tables as a journal sets them.")
    ] = "report"

    def check_paths(self, inputs: list[str], *more_outputs: str | None) -> None:
        if self.style == "paper" and self.format != "markdown" and self.html is None:
            raise InputError("--style paper is for Markdown and HTML. Add --format markdown or --html FILE.")
        check_outputs([path for path in (self.output, self.html, *more_outputs) if path is not None], inputs)

    def deliver(self, result: Result, notes: Sequence[str], attachments: Sequence[Attachment] = ()) -> None:
        files = list(attachments)
        if self.html is not None:
            files.append(Attachment(self.html, partial(result.to_html, style=self.style)))
        # No file takes its place until all are ready, since a chart may yet be refused.
        with ExitStack() as drafts:
            for file in files:
                progress.listener.get()(f"Writing {file.path}", None)
                file.write(drafts.enter_context(replacing(file.path)))
        for file in files:
            tell(f"Wrote {file.path}" + f": {file.summary}" * bool(file.summary))
        put(worded(result, self.format, self.output, self.style), self.output)
        tell_notes(notes, self.format)


@dataclass
class DeliveryWithMethods(Delivery):
    format: Annotated[
        FormatOrMethods,
        flag(OUTPUT, "FORM", "table, json, markdown, csv, or methods for a paragraph with references."),
    ] = "table"  # type: ignore[assignment]


@runtime_checkable
class WithMethods(Protocol):
    def methods(self) -> str: ...


def worded(result: Result, form: FormatOrMethods, output: str | None, style: Style = "report") -> str:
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


def tell_notes(notes: Sequence[str], form: str) -> None:
    """For the formats that have no place for them."""
    for note in notes if form in ("csv", "methods", "value") else ():
        tell(f"Note: {note}")


def forget_plot_backend() -> None:
    """A file needs no backend, and Matplotlib will not load with one that it lacks, such as a notebook's."""
    os.environ.pop("MPLBACKEND", None)
