"""What `sample` returns."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fourfold.errors import InputError, counted, on_command_line, option, shown
from fourfold.output import SAMPLE_FILE, AnyPath, check_outputs, replacing, suffix_of, write_whole
from fourfold.results.result import Result
from fourfold.views.document import Medium, Paragraph, Section, TextTable
from fourfold.views.schema import Json, stamped
from fourfold.views.tidy import Columns, check_table_file, table_file, to_csv

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Margins(NamedTuple):
    metrics: list[str]
    chosen: list[float]
    at_random: list[float]  # with as many rows
    title: str


def check_sample_file(path: AnyPath) -> None:
    if os.path.isfile(os.path.expanduser(path)) and os.path.getsize(os.path.expanduser(path)):
        raise InputError(
            f"{os.fspath(path)} exists, and may hold labels. Choose another name, or delete it first."
        )
    check_outputs([(path, SAMPLE_FILE)])
    check_table_file(path)


class Sample(Result):
    """The rows to label, in random order, with their `stratum` and `weight`. It prints what to expect of them.

    Attributes:
        arguments: What `evaluate` or `compare` needs beside `data`, once the truth is filled in.
        notes: What was done to the table's rows and columns.
    """

    def __init__(
        self, rows: Columns, expect: Callable[[], Margins], arguments: Json, notes: list[str]
    ) -> None:
        self._rows, self._expect, self._arguments, self.notes = rows, expect, arguments, notes
        self.arguments: dict[str, Any] = dict(arguments)
        self._function = (
            "compare" if any(isinstance(each, dict) for each in arguments.values()) else "evaluate"
        )

    @cached_property
    def _margins(self) -> Margins:
        return self._expect()

    @property
    def margins(self) -> dict[str, float]:
        """The half-width to expect of each 95% interval. It is a rough guess, made without labels."""
        return dict(zip(self._margins.metrics, self._margins.chosen, strict=True))

    def to_pandas(self) -> pd.DataFrame:
        """The chosen rows."""
        import pandas as pd

        # An ID beside a gap must not become a float.
        whole = {name for name, cells in self._rows.items() if {*map(type, cells)} == {int, type(None)}}
        return pd.DataFrame(
            {name: pd.array(cells) if name in whole else cells for name, cells in self._rows.items()}
        )

    def to_polars(self) -> pl.DataFrame:
        """The same, as a Polars frame."""
        import polars as pl

        return pl.DataFrame(self._rows, strict=False)

    def save(self, path: AnyPath) -> None:
        """Write the rows to a new .csv, .tsv, .parquet or .xlsx file."""
        check_sample_file(path)
        if suffix_of(path) == ".parquet":
            from fourfold.sources.parquet import write_parquet

            with replacing(path) as draft:
                write_parquet(draft, self._rows)
            return
        predicted: Any = self._arguments.get("y_pred", {})
        for name in [predicted] if isinstance(predicted, str) else predicted.values():
            labels: Columns = {name: [str(cell).lstrip("'") for cell in self._rows[name]]}
            if suffix_of(path) != ".xlsx" and "\n'" in to_csv(labels):
                raise InputError(
                    f"A spreadsheet would take labels in {shown(name)} for formulas. Write .xlsx or .parquet."
                )
        write_whole(path, table_file(path, self._rows, SAMPLE_FILE))

    def command(self, path: AnyPath) -> str:
        """The shell command that evaluates the saved file, once the truth is filled in."""

        def typed(value: Any) -> list[str]:
            if not isinstance(value, dict):
                return [",".join(value) if isinstance(value, list) else str(value)]
            return [name if name == own else f"{name}={typed(own)[0]}" for name, own in value.items()]

        before = on_command_line.set(True)
        flags = [option(name, typed(value)) for name, value in self._arguments.items()]
        on_command_line.reset(before)
        return " ".join(["fourfold", self._function, shlex.quote(os.fspath(path)), *flags])

    def _columns(self) -> Columns:
        return self._rows

    def _json(self) -> Json:
        body: Json = {"rows": len(self._rows["weight"]), "level": 0.95, "margins": self.margins}
        return stamped("sample", body | {"arguments": self._arguments, "notes": self.notes})

    def _sections(self, medium: Medium) -> list[Section]:
        weights, strata = np.array(self._rows["weight"]), len({*self._rows["stratum"]})
        drawn = (
            f"{len(weights):,} of {weights.sum():,.0f} rows, from {counted(strata, 'stratum', 'strata')}. "
            f"The heaviest stands for {weights.max():,.0f}."
        )
        rows = [
            [name, *(f"±{each:.3f}" if np.isfinite(each) else "undefined" for each in own)]
            for name, *own in zip(*self._margins[:3], strict=True)
        ]
        call = ", ".join(f"{name}={value!r}" for name, value in self._arguments.items())
        code = (
            [] if on_command_line.get() else [Paragraph(f"fourfold.{self._function}({call}, data=labelled)")]
        )
        truth = shown(next(iter(self._arguments.values())))
        return [
            Section("Rows to label", [Paragraph(drawn)]),
            Section(self._margins.title, [TextTable(["metric", "these rows", "random rows"], rows, "lrr")]),
            *Section.of_notes(self.notes),
            Section(f"Fill in the column {truth} from the top, and run:", code),
        ]
