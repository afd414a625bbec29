"""The flags that say where a result, its charts and its wrong rows go, and the code that obeys them."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple, cast

from fourfold import progress
from fourfold.analysis.gaps import named_slice
from fourfold.analysis.gates import parse
from fourfold.cli.flags import Measures, named
from fourfold.cli.parsing import OUTPUT, WRONG_ROWS, Command, flag
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell, tell_notes
from fourfold.errors import InputError, counted, joined, option
from fourfold.measure.memory.mistakes import Wanted, keeps_all
from fourfold.output import (
    CHART_FILE,
    PAGE_FILE,
    RESULT_FILE,
    WRONG_ROWS_FILE,
    FileKind,
    check_outputs,
    replacing,
    suffix_of,
    write_whole,
)
from fourfold.results.evaluation import (
    Comparison,
    Evaluation,
    ReportResult,
    report_in,
    save_plot,
    with_checks,
)
from fourfold.results.found_slices import FoundSlices
from fourfold.results.mistakes import Part, list_mistakes
from fourfold.results.result import Format, Result, Style, formatted, heading_of, table_of
from fourfold.sources.table import Table
from fourfold.views.plots import KINDS, check_plot
from fourfold.views.tidy import check_table_file, table_file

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
_USUAL_LIMIT = 100


class Attachment(NamedTuple):
    """A file that is written beside the result."""

    path: str
    write: Callable[[Path], object]
    summary: str = ""  # a few words on what it holds


class Delivery(Command):
    format: Format | None = flag(OUTPUT, "FORM", f"table, json, markdown or csv. {BY_NAME}")
    output: str | None = flag(
        OUTPUT,
        "FILE",
        "Write the result to a file: .txt, .md, .html, .json, .csv, .tsv or .xlsx.",
        names=("--output", "-o"),
    )
    html: str | None = flag(OUTPUT, "FILE", "Also write the report as one page.")
    style: Style | None = flag(
        OUTPUT, "STYLE", "report (the default), or paper for Markdown and HTML tables as a journal sets them."
    )

    @property
    def form(self) -> str:
        named = _FORMS.get(suffix_of(self.output or ""))
        if self.format and named not in (None, "markdown", self.format):
            raise InputError(
                f"{self.output} is no name for --format {self.format}. Leave out --format, and the name chooses it."
            )
        return self.format or named or "table"

    def outputs(self) -> list[tuple[str | None, FileKind]]:
        return [(self.output, PAGE_FILE if self.form == "html" else RESULT_FILE), (self.html, PAGE_FILE)]

    def check(self) -> None:
        super().check()
        outputs = [(path, kind) for path, kind in self.outputs() if path is not None]
        check_outputs(outputs, self.paths())
        if self.style == "paper" and self.form not in ("markdown", "html") and self.html is None:
            raise InputError("--style paper is for Markdown and HTML. Add --format markdown or --html FILE.")
        for path, _ in outputs:
            check_table_file(path)

    def deliver(self, result: Result, notes: Sequence[str], *files: Attachment) -> None:
        if self.html is not None:
            files += (Attachment(self.html, partial(result.to_html, style=self.style or "report")),)
        # No file takes its place until all are ready, since a chart may yet be refused.
        with ExitStack() as drafts:
            for file in files:
                progress.listener.get()(f"Writing {file.path}", None)
                file.write(drafts.enter_context(replacing(file.path)))
            content = self._content(result, notes)
        for file in files:
            tell(f"Wrote {file.path}" + f": {file.summary}" * bool(file.summary))
        if isinstance(content, str) and content:
            content = content.rstrip("\n") + "\n"
        if self.output is not None:
            # Written even if empty, so that an earlier run's result is not left to be taken for this one's.
            write_whole(self.output, content)
        elif content:
            emit(str(content))
        if self.form in ("csv", "methods", "value"):  # these have no place for them
            tell_notes(notes)

    def _content(self, result: Result, notes: Sequence[str]) -> str | bytes:
        if self.form == "methods":
            return cast("Evaluation", result).methods()
        if self.form == "value":
            return found["printed_threshold"] if (found := result.to_dict())["met"] else ""
        if self.form == "html":
            return result.to_html(style=self.style or "report")
        if self.form in ("csv", "xlsx"):
            about = [*heading_of(result), *notes] if self.form == "xlsx" else []
            return table_file(self.output or "", table_of(result), RESULT_FILE, about)
        return formatted(
            result, self.form, sys.stdout if self.output is None else None, self.style or "report"
        )


class MeasuredDelivery(Delivery, Measures):
    format: Literal[Format, "methods"] | None = flag(  # type: ignore[assignment]
        OUTPUT, "FORM", f"table, json, markdown, csv, or methods for a paragraph with references. {BY_NAME}"
    )


def prepare_matplotlib() -> None:
    import logging

    # A file needs no backend, and Matplotlib will not load with one that it lacks, such as a notebook's.
    os.environ.pop("MPLBACKEND", None)
    # Otherwise Python prints what it logs about its caches, fonts and settings.
    logging.getLogger().addHandler(logging.NullHandler())


class Reporting(MeasuredDelivery):
    plot: list[str] = flag(
        OUTPUT, "FILE", "Also save the chart that the name says, such as roc.png, or KIND=FILE. Repeatable."
    )
    require: list[str] = flag(
        OUTPUT, "EXPR", "Exit with status 1 unless this holds, such as 'recall >= 0.8'. Repeatable."
    )
    require_each_slice: list[str] = flag(OUTPUT, "EXPR", "As --require, for every slice of --by. Repeatable.")

    @cached_property
    def plots(self) -> list[tuple[str, str]]:
        """The kind and path of each chart."""
        plots = []
        for entry in self.plot:
            prepare_matplotlib()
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

    def required_metrics(self) -> list[str]:
        return [parse(text).metric for text in (*self.require, *self.require_each_slice)]

    def outputs(self) -> list[tuple[str | None, FileKind]]:
        return [*super().outputs(), *((path, CHART_FILE) for _, path in self.plots)]

    def conclude(
        self, result: Evaluation | Comparison, *files: Attachment, each_gap: Sequence[str] = ()
    ) -> None:
        """Deliver the result, and end with status 1 if it fails a requirement."""
        shown, failures = result, list[str]()
        if self.require or self.require_each_slice or each_gap:
            shown, failures = with_checks(result, self.require, self.require_each_slice, each_gap)
        charts = [Attachment(path, partial(save_plot, shown, kind)) for kind, path in self.plots]
        self.deliver(shown, [*failures * (self.form == "xlsx"), *result.notes], *charts, *files)
        if failures:
            # A person who reads the table on a terminal has just seen these.
            if self.form != "table" or self.output or not (sys.stdout and sys.stdout.isatty()):
                tell("\n".join(failures))
            sys.exit(REQUIREMENT_FAILED)


class WrongRowFlags(Delivery):
    wrong_rows: str | None = flag(
        WRONG_ROWS, "FILE", "Write the most confidently wrong rows to a .csv, .tsv or .xlsx file."
    )
    wrong_limit: int | None = flag(WRONG_ROWS, "N", f"How many of each slice. Default: {_USUAL_LIMIT}.")
    wrong_true: str | None = flag(WRONG_ROWS, "CLASS", "Only rows of this class.")
    wrong_predicted: str | None = flag(WRONG_ROWS, "CLASS", "Only rows with this answer.")
    wrong_slice: str | None = flag(WRONG_ROWS, "NAME", "Only this slice; a found one goes by its number.")
    id: list[str] = flag(WRONG_ROWS, "COL", "A column to copy beside each row. Repeatable.")

    def outputs(self) -> list[tuple[str | None, FileKind]]:
        return [*super().outputs(), (self.wrong_rows, WRONG_ROWS_FILE)]

    def check(self) -> None:
        for name in self.given(WRONG_ROWS) if self.wrong_rows is None else ():
            raise InputError(f"{option(name)} is for the file of wrong rows. Name it: --wrong-rows FILE.")
        if self.wrong_limit is not None and self.wrong_limit < 1:
            raise InputError(f"--wrong-limit must be 1 or more, not {self.wrong_limit}.")
        keeps_all.set(self.wrong_rows is not None)
        super().check()

    def _parts(self, result: ReportResult | FoundSlices) -> list[Part]:
        if not isinstance(result, ReportResult):
            found = {
                str(n): Part(report_in(own.evaluation), (), {"slice": own.condition})
                for n, own in enumerate(result, 1)
            }
            if self.wrong_slice not in (None, *found):
                raise InputError(f"--wrong-slice takes a slice's number, and the search found {len(found)}.")
            return [part for number, part in found.items() if self.wrong_slice in (None, number)]
        report = report_in(result)
        parts = [Part(report, part.key, report.where(part)) for part in report.slices]
        if self.wrong_slice is not None and not parts:
            raise InputError("--wrong-slice names a slice. Give their column with --by.")
        if self.wrong_slice is not None:
            return [parts[named_slice(report, self.wrong_slice, "wrong_slice")]]
        return parts or [Part(report)]

    def wrong_rows_file(self, result: ReportResult | FoundSlices, table: Table) -> list[Attachment]:
        """The file, if one is asked for. The table must still be open."""
        if self.wrong_rows is None:
            return []
        copied, limit = named(table, self.id or getattr(table, "on", [])), self.wrong_limit or _USUAL_LIMIT
        found = list_mistakes(
            self._parts(result), Wanted(limit, self.wrong_true, self.wrong_predicted, copied)
        )
        count = len(found.columns["row"])
        some = f"the {count:,} most confident of " if "score" in found.columns else f"the first {count:,} of "
        some = some if count <= limit else f"up to {limit:,} for each slice or model, {count:,} of "
        summary = some * (count < found.total) + counted(found.total, "wrong row")
        content = table_file(self.wrong_rows, found.columns, WRONG_ROWS_FILE)
        return [Attachment(self.wrong_rows, lambda path: write_whole(path, content), summary)]
