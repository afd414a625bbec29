"""The flags that write a result's wrong rows to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.columns import named
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Attachment
from fourfold.errors import InputError, counted, option
from fourfold.output import WRONG_ROWS_FILE, write_whole

if TYPE_CHECKING:
    from fourfold.results.evaluation import ReportResult
    from fourfold.results.found_slices import FoundSlices
    from fourfold.results.mistakes import Part
    from fourfold.sources import Table

WRONG_ROWS, USUAL_LIMIT = "Wrong rows", 100


@dataclass
class WrongRowFlags:
    wrong_rows: Annotated[
        str | None,
        flag(WRONG_ROWS, "FILE", "Write the most confidently wrong rows to a .csv, .tsv or .xlsx file."),
    ] = None
    wrong_limit: Annotated[
        int | None, flag(WRONG_ROWS, "N", f"How many of each slice. Default: {USUAL_LIMIT}.")
    ] = None
    wrong_true: Annotated[str | None, flag(WRONG_ROWS, "CLASS", "Only rows of this class.")] = None
    wrong_predicted: Annotated[str | None, flag(WRONG_ROWS, "CLASS", "Only rows with this answer.")] = None
    wrong_slice: Annotated[
        str | None, flag(WRONG_ROWS, "NAME", "Only this slice; a found one goes by its number.")
    ] = None
    id: Annotated[
        list[str] | None, flag(WRONG_ROWS, "COL", "A column to copy beside each row. Repeatable.")
    ] = None

    def check(self) -> None:
        for name, value in vars(self).items():
            if self.wrong_rows is None and value not in (None, [], ()):
                raise InputError(f"{option(name)} is for the file of wrong rows. Name it: --wrong-rows FILE.")
        if self.wrong_limit is not None and self.wrong_limit < 1:
            raise InputError(f"--wrong-limit must be 1 or more, not {self.wrong_limit}.")

    @contextmanager
    def kept(self) -> Iterator[None]:
        """What is measured within keeps every wrong row, if they are to be written."""
        from fourfold.measure.memory.mistakes import keeps_all

        token = keeps_all.set(self.wrong_rows is not None)
        try:
            yield
        finally:
            keeps_all.reset(token)

    def _parts(self, result: "ReportResult | FoundSlices") -> "list[Part]":
        from fourfold.analysis.gaps import named_slice
        from fourfold.results.evaluation import ReportResult, report_in
        from fourfold.results.mistakes import Part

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

    def attachments(self, result: "ReportResult | FoundSlices", table: "Table") -> list[Attachment]:
        """The file, if one is asked for. The table must still be open."""
        if self.wrong_rows is None:
            return []
        from fourfold.results.mistakes import Wanted, list_mistakes
        from fourfold.views.tidy import table_file

        copied, limit = named(table, self.id or getattr(table, "on", [])), self.wrong_limit or USUAL_LIMIT
        found = list_mistakes(
            self._parts(result), Wanted(limit, self.wrong_true, self.wrong_predicted, copied)
        )
        count = len(found.columns["row"])
        some = f"the {count:,} most confident of " if "score" in found.columns else f"the first {count:,} of "
        some = some if count <= limit else f"up to {limit:,} for each slice or model, {count:,} of "
        summary = some * (count < found.total) + counted(found.total, "wrong row")
        content = table_file(self.wrong_rows, found.columns, WRONG_ROWS_FILE)
        return [Attachment(self.wrong_rows, lambda path: write_whole(path, content), summary)]
