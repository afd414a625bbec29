"""The options of `evaluate` and `compare`, checked once."""

import enum
from collections.abc import Callable, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, check_choice, listed, option, shown
from fourfold.inputs.labels import Spelling, declared_classes, one_label
from fourfold.inputs.meaning import PLAIN, Meaning, ScoreTypeName
from fourfold.inputs.numbers import check_number, check_whole

Interval: TypeAlias = Literal["auto", "published", "delong", "exact", "bootstrap"]
Missing: TypeAlias = Literal["error", "drop", "invalid", "unlabelled"]
Entities: TypeAlias = bool | Literal["strict"]
OwnFunction: TypeAlias = Callable[..., Any]  # one that `metric` was applied to, or one of a public summary
MetricChoice: TypeAlias = str | Sequence[str | OwnFunction] | Mapping[str, OwnFunction] | None

ScoreTypes: TypeAlias = ScoreTypeName | Mapping[str, ScoreTypeName] | None  # one, or one for each model
MOST_REPLICATES = 1_000_000


class Use(enum.Flag):
    """What an option is for. Every list of options is made from these, so that a new one is declared once."""

    ROWS = enum.auto()  # it is about rows, so a summary refuses it
    NUMBERS = enum.auto()  # it is a column of numbers
    KEYS = enum.auto()  # it is a column that groups the rows
    SAMPLING = enum.auto()  # that column says how the rows were sampled
    TRAINING = enum.auto()  # that column says which trained model scored each row
    PARAMETER = enum.auto()  # it gives the metrics that take it their argument
    READING = enum.auto()  # it says how to read `data`
    RECORDED = enum.auto()  # a report keeps its value, so that it can be made again
    BOOTSTRAP = enum.auto()  # it matters to the bootstrap alone
    COLUMN = NUMBERS | KEYS


@dataclass(eq=False, repr=False)
class Options:
    """In the order in which a report lists them."""

    outcome: Annotated[Values, Use.ROWS] = None  # True for whichever score a harness's log has
    entities: Annotated[Entities, Use.ROWS | Use.RECORDED] = False
    positive: Annotated[Label | None, Use.ROWS] = None
    classes: Annotated[Values, Use.ROWS] = None
    threshold: Any = None  # a number or a chosen threshold, or one for each model or label
    score_type: Annotated[ScoreTypes, Use.ROWS] = None
    ignore: Annotated[Values, Use.ROWS] = None
    abstain: Annotated[Values, Use.ROWS] = None
    background: Annotated[Label | None, Use.ROWS] = None
    flatten: Annotated[bool, Use.ROWS] = False
    class_axis: Annotated[int | None, Use.ROWS] = None
    weights: Annotated[Values, Use.ROWS | Use.NUMBERS | Use.SAMPLING] = None
    counts: Annotated[Values, Use.ROWS | Use.NUMBERS | Use.SAMPLING] = None
    cluster: Annotated[Values, Use.ROWS | Use.KEYS | Use.SAMPLING] = None
    strata: Annotated[Values, Use.ROWS | Use.KEYS | Use.SAMPLING] = None
    judge: Annotated[Values, Use.ROWS] = None  # one, or one for each model
    by: Annotated[Values, Use.ROWS] = None
    by_each: Annotated[Values, Use.ROWS] = None
    query: Annotated[Values, Use.ROWS | Use.KEYS] = None
    skip_empty_queries: Annotated[bool, Use.ROWS | Use.RECORDED] = False
    fold: Annotated[Values, Use.ROWS | Use.KEYS | Use.TRAINING] = None
    run: Annotated[Values, Use.ROWS | Use.KEYS | Use.TRAINING] = None
    metrics: MetricChoice = None
    average: Annotated[str | None, Use.RECORDED] = None
    beta: Annotated[float | None, Use.PARAMETER | Use.RECORDED] = None
    k: Annotated[int | None, Use.PARAMETER | Use.RECORDED] = None
    weight_by: Annotated[str | None, Use.PARAMETER | Use.RECORDED] = None
    max_fpr: Annotated[float | None, Use.PARAMETER | Use.RECORDED] = None
    prevalence: Annotated[float | None, Use.PARAMETER | Use.RECORDED] = None
    missing: Annotated[Missing, Use.RECORDED] = "error"
    level: float = 0.95
    interval: Annotated[Interval | None, Use.RECORDED] = "auto"
    data: Annotated[Any, Use.ROWS] = None
    join: Annotated[Any, Use.READING] = None
    on: Annotated[str | Sequence[str] | None, Use.READING] = None
    model: Annotated[str | None, Use.READING | Use.RECORDED] = None
    encoding: Annotated[str | None, Use.READING | Use.RECORDED] = None
    fold_case: Annotated[bool, Use.ROWS | Use.RECORDED] = False
    memory_limit: Annotated[str | int | None, Use.READING] = None
    replicates: Annotated[int, Use.BOOTSTRAP | Use.RECORDED] = 1000
    seed: Annotated[int, Use.BOOTSTRAP | Use.RECORDED] = 0
    columns: Mapping[str, Values] | None = None  # the values of those that metrics read, once they are found
    present: Any = None  # makes a group's `Summaries` into the public summary that a plain function takes

    @classmethod
    def of_call(cls, y_true: Values, **given: Any) -> Self:
        """Beside answers in memory, `data` can only hold the columns that metrics read."""
        options = cls(**given | {"outcome": True} if y_true is given.get("outcome") is None else given)
        if (
            (data := options.data) is None
            or not (names := options.metric_columns)
            or y_true is None
            or _are_names(y_true)
        ):
            return options
        try:
            return options.but(data=None, columns={name: data[name] for name in names})
        except (LookupError, TypeError):
            raise InputError(f"{option('data')} must be a frame or dict that has {listed(names)}.") from None

    @property
    def metric_columns(self) -> list[str]:
        """The names of those that users' metrics read."""
        given = self.metrics.values() if isinstance(self.metrics, Mapping) else self.metrics
        entries: Any = given if isinstance(given, list | tuple | ValuesView) else [given]
        return [
            *{name: 0 for each in entries if hasattr(each, "definition") for name in each.definition.columns}
        ]

    @classmethod
    def of_rows(cls, given: Mapping[str, Any]) -> Self:
        """With only options that the reader checks. The checks of the others would cost more than a small sort."""
        options = cls.__new__(cls)
        vars(options).update(given)
        if options.entities is not False or options.missing != "error":
            options._check_for_rows()
        return options

    def but(self, **changes: Any) -> Self:
        """As `replace`, for values that need no check."""
        return self.of_rows(vars(self) | changes)

    def __post_init__(self) -> None:
        self.level = check_number("level", self.level, 0, 1, ends="()")
        self.replicates = check_whole("replicates", self.replicates, 2, MOST_REPLICATES)
        self.seed = check_whole("seed", self.seed, 0, 2**64 - 1)
        check_choice("interval", self.interval, [*get_args(Interval), None])
        self._check_for_rows()
        if self.judge is not None and self.missing in ("error", "unlabelled"):
            self.missing = "unlabelled"
        elif self.judge is not None:
            self.refuse(["missing"], f"with {option('judge')}, the rows that have no truth still count")
        if self.missing == "unlabelled" and self.interval == "bootstrap":
            self.refuse(["interval"], "the bootstrap would not draw the unlabelled rows")
        if self.by is not None and self.by_each is not None:
            raise InputError(
                f"{option('by')} crosses its columns, and {option('by_each')} takes each apart. Give one of them."
            )
        for name in self.given(Use.READING) if self.data is None else ():
            raise InputError(f"{option(name)} applies to a file or frame. Pass one as {option('data')}.")

    def _check_for_rows(self) -> None:
        if not isinstance(self.entities, bool) and str(self.entities) != "strict":
            raise InputError(f"{option('entities')} must be True or 'strict', not {shown(self.entities)}.")
        check_choice("missing", self.missing, get_args(Missing))
        if self.missing == "invalid" and self.classes is self.outcome is None and not self.entities:
            raise InputError(
                f"{option('missing', 'invalid')} counts an empty prediction as an answer outside the classes. "
                f"List them as {option('classes')}."
            )

    @property
    def meaning(self) -> Meaning:
        """Without the type of the scores, which is each model's own."""
        if (
            self.ignore is self.abstain is self.background is self.class_axis is None
            and self.flatten is False
        ):
            return PLAIN
        return Meaning.of(self.ignore, self.abstain, self.background, self.flatten, self.class_axis)

    @property
    def spelling(self) -> Spelling:
        meaning = self.meaning
        named = (one_label(self.positive), meaning.background, *meaning.ignore, *meaning.abstain)
        return Spelling(declared_classes(self.classes) or (), named, self.fold_case)

    def given(self, use: Use) -> dict[str, Any]:
        """Those of some use that are set."""
        names = options_for(use)
        return {
            name: value for name in names if (value := getattr(self, name)) is not None and value is not False
        }

    def refuse(self, names: Sequence[str], because: str) -> None:
        """An option is never accepted and then ignored."""
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                raise InputError(f"{option(name)} does not apply here: {because}. Leave it out.")

    def recorded(self) -> dict[str, object]:
        idle = () if self.interval == "bootstrap" else options_for(Use.BOOTSTRAP)
        found = {name: value for name, value in self.given(Use.RECORDED).items() if name not in idle}
        meaning = self.meaning._asdict() | {"score_type": self.score_type}
        return found | {
            name: value for name, value in meaning.items() if value not in (None, ()) and value is not False
        }


def _are_names(given: Values) -> bool:
    """Of columns. Labels in a list repeat."""
    return isinstance(given, str) or (
        isinstance(given, list | tuple)
        and all(isinstance(each, str) for each in given)
        and len({*given}) == len(given)
    )


@cache
def options_for(use: Use) -> tuple[str, ...]:
    """The names of the options that have any of these uses."""
    hints = Options.__annotations__.items()
    return tuple(name for name, hint in hints if any(own & use for own in getattr(hint, "__metadata__", ())))
