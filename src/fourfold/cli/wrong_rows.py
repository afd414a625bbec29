"""The flags that export the rows which a model gets wrong."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from fourfold.cli.columns import Chosen, named
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Attachment
from fourfold.errors import InputError, counted
from fourfold.output import WRONG_ROWS_FILE, write_whole

PANEL = "Wrong rows"
USUAL_LIMIT = 100


@dataclass
class WrongRowFlags:
    wrong_rows: Annotated[
        str | None,
        flag(PANEL, "FILE", "Write the most confidently wrong rows to a .csv, .tsv or .xlsx file."),
    ] = None
    wrong_limit: Annotated[int | None, flag(PANEL, "N", f"How many. Default: {USUAL_LIMIT}.")] = None
    id: Annotated[list[str] | None, flag(PANEL, "COL", "A column to copy beside each row. Repeatable.")] = (
        None
    )

    def check(self) -> None:
        if self.wrong_rows is None and (self.wrong_limit is not None or self.id):
            raise InputError(
                "--id and --wrong-limit are for the file of wrong rows. Name it: --wrong-rows FILE."
            )
        if self.wrong_limit is not None and self.wrong_limit < 1:
            raise InputError(f"--wrong-limit must be 1 or more, not {self.wrong_limit}.")

    def attachments(self, kind: str, columns: Chosen, options: dict[str, Any]) -> list[Attachment]:
        """The file, if one is asked for. `options` are those of `evaluate`."""
        if self.wrong_rows is None:
            return []
        from fourfold.api.mistakes import mistakes
        from fourfold.options import Options
        from fourfold.reading.inputs import Model
        from fourfold.views.tidy import table_file

        carried = named(options["data"], self.id or getattr(options["data"], "on", []))
        model, limit = Model("", columns.y_pred, columns.y_score), self.wrong_limit or USUAL_LIMIT
        found = mistakes(
            kind, columns.y_true, model, replace(Options(**options), by=carried or None, by_each=None), limit
        )
        some = f"the {limit:,} most confident of " if columns.y_score else f"the first {limit:,} of "
        summary = some * (limit < found.total) + counted(found.total, "wrong row")
        content = table_file(self.wrong_rows, found.columns, WRONG_ROWS_FILE)
        return [Attachment(self.wrong_rows, lambda path: write_whole(path, content), summary)]
