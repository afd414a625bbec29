"""The flags of a full report, its charts and requirements, and the code that obeys them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.commands import flag
from fourfold.cli.delivery import Attachment, DeliveryWithMethods, prepare_matplotlib
from fourfold.cli.flags import OUTPUT
from fourfold.cli.running import REQUIREMENT_FAILED, tell
from fourfold.errors import InputError, joined

if TYPE_CHECKING:
    from fourfold.analysis.conditions import Condition
    from fourfold.results.evaluation import Comparison, Evaluation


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
        from fourfold.analysis.conditions import parse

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
