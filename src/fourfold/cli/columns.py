"""Turns what was typed for --label, --score and --prediction into the names of columns."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from fourfold.cli.flags import Source, comma_lists
from fourfold.cli.running import tell
from fourfold.errors import InputError, listed, option, shown

if TYPE_CHECKING:
    from fourfold.sources import Table

Names = str | list[str] | None
MOST_INSPECTED = 30


class Chosen(NamedTuple):
    """As `evaluate` takes them."""

    y_true: Names
    y_pred: Names
    y_score: Names


def is_column(table: Table, typed: str) -> bool:
    from fourfold.sources.names import loose

    return typed in table.columns or loose(typed) in map(loose, table.columns)


def named(table: Table, typed: list[str] | None) -> list[str]:
    """Each entry is a column, else a comma list of columns, in which `*` stands for any text."""
    names = []
    for entry in typed or []:
        for name in [entry] if is_column(table, entry) or "," not in entry else comma_lists([entry]):
            names += (
                _matching(table, name)
                if "*" in name and not is_column(table, name)
                else [table.resolve(name)]
            )
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"The column {shown(twice[0])} is named twice. Name it once.")
    return names


def _matching(table: Table, pattern: str) -> list[str]:
    from fnmatch import fnmatchcase

    only_stars = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    if found := [column for column in table.columns if fnmatchcase(column.casefold(), only_stars)]:
        return found
    raise InputError(f"No column of {table.name} matches {shown(pattern)}. {_columns_of(table)}")


def one_or_many(names: list[str]) -> Names:
    return names[0] if len(names) == 1 else names or None


def choose_columns(
    table: Table,
    source: Source,
    label: list[str] | None,
    prediction: list[str] | None,
    score: list[str] | None,
    *,
    command: str = "evaluate",
    scores_only: bool = False,
) -> Chosen:
    """The columns that were named. Those that were not are taken if their names leave no doubt."""
    from fourfold.sources import guess_columns

    given = {
        "y_true": named(table, label),
        "y_pred": named(table, prediction),
        "y_score": named(table, score),
    }
    guess = guess_columns(c for c in table.columns if not any(c in names for names in given.values()))
    guessed = {} if label else {"y_true": guess.truth}
    if not (prediction or score):
        guessed |= {"y_pred": None if scores_only else guess.prediction, "y_score": guess.score}
    found = given | {role: [name] for role, name in guessed.items() if name}
    if not found["y_true"] or not (found["y_pred"] or found["y_score"]):
        raise _unknown_columns(table, source, command, found)
    if chosen := [option(role, name) for role, name in guessed.items() if name]:
        tell(f"Going by the column names: {' '.join(chosen)}")
    return Chosen(**{role: one_or_many(names) for role, names in found.items()})


def choose_truth(
    table: Table,
    source: Source,
    label: list[str] | None,
    predictions: dict[str, Names],
    scores: dict[str, Names],
) -> Names:
    """For a comparison, whose models are never guessed: their order says which is the baseline."""
    from fourfold.sources import guess_columns

    truth = named(table, label)
    if not truth and (guess := guess_columns(table.columns).truth):
        truth = [guess]
    if not truth or not (predictions or scores):
        found = {"y_true": truth, "y_pred": _as_typed(predictions), "y_score": _as_typed(scores)}
        raise _unknown_columns(table, source, "compare", found)
    if not label:
        tell(f"Going by the column names: {option('y_true', truth)}")
    return one_or_many(truth)


def _as_typed(models: dict[str, Names]) -> list[str]:
    return [
        name
        if name == columns
        else f"{name}={columns if isinstance(columns, str) else ','.join(columns or [])}"
        for name, columns in models.items()
    ]


def _unknown_columns(table: Table, source: Source, command: str, found: dict[str, list[str]]) -> InputError:
    lacks_answers = not (found["y_pred"] or found["y_score"])
    wanted = ["the true labels (--label)"] * (not found["y_true"])
    or_labels = "" if command == "threshold" else " or predicted labels (--prediction)"
    wanted += [f"the scores (--score){or_labels}"] * lacks_answers
    example = _example(table, found, models=2 if command == "compare" else 1)
    reading = [option(name, value) for name, value in source.flags().items()]
    words = ["fourfold", command, *map(shlex.quote, source.files), *reading]
    words += [option(role, names) for role, names in example.items() if names]
    words += ["-o summary.ffs"] * (command == "summarize")
    return InputError(
        f"Say which column holds {', and which '.join(wanted)}.\n{_columns_of(table)}\n"
        f"For example:\n  {' '.join(words)}"
    )


def _example(table: Table, found: dict[str, list[str]], models: int) -> dict[str, list[str]]:
    """Fills the gaps with columns whose values look the part. It is only ever shown, never acted on."""
    unused = [c for c in table.columns if not any(c in names for names in found.values())]
    looks = {column: _look(table, column) for column in unused[:MOST_INSPECTED]}
    # The likeliest truth has the fewest classes, and the likeliest scores are probabilities.
    labels = sorted((c for c in looks if looks[c].classes), key=lambda c: len(looks[c].classes))
    scores = sorted((c for c in looks if looks[c].fractional), key=lambda c: not looks[c].probabilities)
    example = found | {"y_true": found["y_true"] or [labels.pop(0) if labels else "COLUMN"]}
    if found["y_pred"] or found["y_score"]:
        return example
    # Three or more columns of scores with one prefix are likely a score for each class.
    prefixes = Counter(re.sub(r"[^\W_]+$", "", column) for column in scores)
    if (
        patterns := [f"{prefix}*" for prefix, size in prefixes.items() if prefix and size > 2]
    ) and models == 1:
        return example | {"y_score": patterns[:1]}
    classes = _look(table, example["y_true"][0]).classes
    answers = [column for column in looks if column in labels and looks[column].classes & classes]
    if len(answers) >= models and (len(scores) < models or len(classes) > 2):
        return example | {"y_pred": answers[:models]}
    return example | {"y_score": [*scores, *["COLUMN"] * models][:models]}


class _Look(NamedTuple):
    classes: frozenset[object] = frozenset()  # its values, if they are few enough to be labels
    fractional: bool = False
    probabilities: bool = False


def _look(table: Table, column: str) -> _Look:
    import numpy as np

    from fourfold.sources.levels import as_text, present, with_levels

    try:
        read = with_levels(table.opening(10_000).read(keys=[column]).keys[column])
    except InputError:
        return _Look()
    codes, levels = present(read)[:10_000], read.levels or ()
    texts = [as_text(levels[code]) for code in np.unique(codes).tolist()]
    if fractions := [text for text in texts if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*%?", text)]:
        return _Look(fractional=True, probabilities=all(re.match(r"0?[.,]|.*%", text) for text in fractions))
    return _Look(frozenset(texts) if 2 <= len(texts) <= max(len(codes) // 2, 2) else frozenset())


def _columns_of(table: Table) -> str:
    return f"The columns are {listed(table.columns, 40)}."
