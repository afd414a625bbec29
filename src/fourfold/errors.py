"""What fourfold raises and warns, and how its messages spell an option."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from itertools import islice


class InputError(ValueError):
    """The input cannot be evaluated. The message names the cause and the fix."""


class UnmatchedScoresError(InputError):
    """Columns of scores cannot be matched with the classes. They may be several models."""


class UnnamedPositiveError(InputError):
    """There are two labels, and nothing says which is positive."""


class InputWarning(UserWarning):
    """A call that has no notes says what became of its input, such as how many rows `missing="drop"` left out."""


class UndefinedMetricWarning(UserWarning):
    """A metric is 0/0 on these rows, so its value is NaN."""


class UnmetGoalWarning(UserWarning):
    """No threshold keeps the constraints that were asked for, so the threshold is NaN."""


on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)

_FLAGS = {
    "y_true": "label",
    "y_pred": "prediction",
    "y_score": "score",
    "weights": "weight",
    "counts": "count",
    "metrics": "metric",
}
_NO_VALUE = object()


def flag_of(name: str) -> str:
    return "--" + _FLAGS.get(name, name).replace("_", "-")


def option(name: str, value: object = _NO_VALUE) -> str:
    """Spell an option as the reader would type it: `positive='fraud'` or `--positive fraud`."""
    if not on_command_line.get():
        return f"{name}=" if value is _NO_VALUE else f"{name}={value!r}"
    flag = flag_of(name)
    if value is _NO_VALUE or value is True:
        return flag
    import shlex

    values = value if isinstance(value, list) else [value]
    # Around SQL, double quotes are easier to read than what shlex makes of its single ones.
    words = (
        f'"{text}"' if "'" in text and not {*text} & {*'"$`!\\'} else shlex.quote(text)
        for text in map(str, values)
    )
    return " ".join(f"{flag} {word}" for word in words)


def blank(name: str, placeholder: str) -> str:
    """An option whose value the reader must fill in: `positive=LABEL` or `--positive LABEL`."""
    return f"{option(name)}{' ' * on_command_line.get()}{placeholder}"


def shown(value: object, limit: int = 60) -> str:
    """A user's value, quoted and cut to a length that fits in a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(values: Iterable[object], limit: int = 8, longest: int = 60) -> str:
    """Users' values in prose: `'a', 'b' and 'c'`."""
    rest = iter(values)
    words = [shown(value, longest) for value in islice(rest, limit)]
    if more := sum(1 for _ in rest):
        words.append(f"{more:,} more")
    return joined(words)


def one_of(choices: Iterable[object]) -> str:
    """What an option may be: `'a', 'b' or 'c'`."""
    return joined([*map(shown, choices)], "or")


def joined(words: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some_classes(labels: Sequence[object]) -> str:
    # The noun keeps a label such as 2 from reading as a count.
    return f"{'classes' if labels[1:] else 'class'} {listed(labels, longest=200)}"


def warn_undefined(message: str) -> None:
    warn(message, UndefinedMetricWarning)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into fourfold, however deep the cause lies."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "fourfold":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{option(name)} must be {one_of(choices)}, not {shown(value)}.")
