"""Where a result goes, for the commands that have no requirements to meet."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fourfold.cli.flags import flag
from fourfold.cli.reporting import FORMS, PaperFormat, put, worded
from fourfold.cli.running import tell
from fourfold.output import check_outputs, replacing
from fourfold.results.result import Format, Result

WHERE = "Output"


@dataclass
class Delivery:
    format: Annotated[Format, flag(WHERE, "FORM", "table, json, markdown or csv.")] = "table"
    output: Annotated[
        str | None, flag(WHERE, "FILE", "Write that to a file, not to standard output.", "--output", "-o")
    ] = None
    html: Annotated[str | None, flag(WHERE, "FILE", "Also write it as one page.")] = None

    def check_paths(self, inputs: list[str], *more_outputs: str | None) -> None:
        check_outputs([path for path in (self.output, self.html, *more_outputs) if path is not None], inputs)

    def deliver(
        self, result: Result, notes: Sequence[str], *more: tuple[str | None, Callable[[Path], object]]
    ) -> None:
        """Each of `more` is a path and what writes to one. No file takes its place until all are ready."""
        files = [(path, write) for path, write in (*more, (self.html, result.to_html)) if path is not None]
        with ExitStack() as drafts:
            for path, write in files:
                write(drafts.enter_context(replacing(path)))
        for path, _ in files:
            tell(f"Wrote {path}")
        put(worded(result, self.format, self.output), self.output)
        for note in notes if self.format in ("csv", "methods") else []:
            tell(f"Note: {note}")


@dataclass
class PaperDelivery(Delivery):
    """For a result that has a methods paragraph."""

    format: Annotated[PaperFormat, flag(WHERE, "FORM", FORMS)] = "table"  # type: ignore[assignment]
