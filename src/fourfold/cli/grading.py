"""The flags for graded answers and for tagged tokens."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import click

from fourfold.cli.commands import flag
from fourfold.cli.flags import COLUMNS, ROWS, comma_lists
from fourfold.cli.models import given_twice, split_name
from fourfold.errors import InputError

if TYPE_CHECKING:
    from fourfold.sources import Table


@dataclass
class Grading:
    outcome: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "Pass or fail, or credit from 0 to 1, in place of labels. One for each model."),
    ] = None
    entities: Annotated[
        bool, flag(ROWS, None, "Score whole spans of tags such as B-PER, as conlleval does.")
    ] = False
    strict: Annotated[bool, flag(ROWS, None, "With --entities, leave out ill-formed spans.")] = False

    def options(self, table: "Table") -> dict[str, Any]:
        """With `outcome` among them, there is no truth or answer to name. A harness's log needs no flag for that."""
        from fourfold.reading.logs import logs_in, refuse_scores_as_answers

        if self.strict and not self.entities:
            raise InputError("--strict is for spans of tags. Add --entities, or leave it out.")
        options: dict[str, Any] = (
            {"entities": "strict" if self.strict else self.entities} if self.entities else {}
        )
        typed = click.get_current_context().params
        answers = [*(typed["prediction"] or []), *(typed["score"] or [])]
        refuse_scores_as_answers(table, [name for name in answers if name in table.columns])
        has_labels = bool(answers or typed["label"])
        if self.outcome and has_labels:
            raise InputError(
                "--outcome takes the place of --label, --prediction and --score. Leave those out."
            )
        if self.outcome or (not has_labels and logs_in(table)):
            options["outcome"] = self._outcomes(table)
        return options

    def _outcomes(self, table: "Table") -> str | list[str] | dict[str, str] | None:
        typed = [split_name(table, entry) for entry in self.outcome or []]
        if not any(name for name, _ in typed):
            names = [
                name
                for _, entry in typed
                for name in ([entry] if entry in table.columns else comma_lists([entry]))
            ]
            return names[0] if len(names) == 1 else names or None
        models: dict[str, str] = {}
        for name, column in typed:
            if (name or column) in models:
                raise given_twice(name or column)
            models[name or column] = column
        return models
