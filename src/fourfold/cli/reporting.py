"""The flags that say where a result goes and what it must meet, and the code that obeys them."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fourfold.cli.flags import OUTPUT, flag
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell
from fourfold.views.output import check_outputs, write_whole

if TYPE_CHECKING:
    from fourfold.evaluation.conditions import Condition
    from fourfold.evaluation.results import Comparison, Evaluation

Format = Literal["table", "json", "markdown", "csv"]


@dataclass
class Report:
    format: Annotated[Format, flag(OUTPUT, "FORM", "table, json, markdown or csv.")] = "table"
    output: Annotated[
        str | None, flag(OUTPUT, "FILE", "Write that to a file, not to standard output.", "--output", "-o")
    ] = None
    require: Annotated[
        list[str] | None,
        flag(OUTPUT, "EXPR", "Exit with status 1 unless this holds, such as 'recall >= 0.8'. Repeatable."),
    ] = None
    require_each_slice: Annotated[
        list[str] | None, flag(OUTPUT, "EXPR", "The same, for every slice of --by. Repeatable.")
    ] = None

    @cached_property
    def conditions(self) -> "list[Condition]":
        from fourfold.evaluation.conditions import parse

        return [parse(text) for text in (*(self.require or []), *(self.require_each_slice or []))]

    def required_metrics(self) -> list[str]:
        return [condition.metric for condition in self.conditions]

    def check_paths(self, inputs: list[str], *more_outputs: str | None) -> None:
        check_outputs([path for path in (self.output, *more_outputs) if path is not None], inputs)

    def deliver(self, result: "Evaluation | Comparison") -> None:
        """Print or write the result, and end with status 1 if it fails a requirement."""
        from fourfold.views.contents.checks import failure_lines

        data = result._data()
        if self.conditions:
            checks = result.check(*(self.require or []), each_slice=self.require_each_slice or [])
            data |= {"passed": checks.passed, "checks": checks._entries}
        text = _formatted(data, self.format, on_screen=self.output is None)
        if self.output is None:
            emit(text)
        else:
            write_whole(self.output, text.rstrip("\n") + "\n")
        for note in data["notes"] if self.format == "csv" else []:
            tell(f"Note: {note}")
        if not data.get("passed", True):
            # A person who reads the table on a terminal has just seen these.
            if self.format != "table" or self.output or not (sys.stdout and sys.stdout.isatty()):
                tell("\n".join(failure_lines(data["checks"])))
            sys.exit(REQUIREMENT_FAILED)


def as_json(data: dict[str, Any]) -> str:
    import json
    import re

    from fourfold.evaluation.results import strict

    text = json.dumps(strict(data), indent=2, ensure_ascii=False, allow_nan=False)
    # JSON lets these control codes through, and a terminal would act on them.
    return re.sub("[\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _formatted(data: dict[str, Any], form: Format, *, on_screen: bool) -> str:
    if form == "json":
        return as_json(data)
    if form == "csv":
        from fourfold.views.tidy import tidy_columns, to_csv

        return to_csv(tidy_columns(data))
    from fourfold.views.contents import sections_of

    if form == "markdown":
        from fourfold.views.markup import to_markdown

        return to_markdown(sections_of(data))
    from fourfold.views.terminal import to_text

    return to_text(sections_of(data), sys.stdout if on_screen else None)
