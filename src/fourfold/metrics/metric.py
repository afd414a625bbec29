"""What every metric declares about itself, and how its name is read. A name may hold a parameter: `fbeta(2)`."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar

from fourfold.arrays import Array
from fourfold.caching import altered
from fourfold.errors import InputError, joined, one_of, option, shown
from fourfold.inputs.numbers import check_number, check_whole

_WITH_ARGUMENT = re.compile(r"\s*(\w+)\s*\(\s*['\"]?([^()'\"]*?)['\"]?\s*\)\s*")
# What other fields call some metrics. A result shows the name that was asked for.
ALIASES = {"sensitivity": "recall", "ppv": "precision", "dice": "f1", "iou": "jaccard"}
_OTHER_SPELLINGS = {
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "tpr": "recall",
    "tnr": "specificity",
    "ap": "average_precision",
    "auprc": "average_precision",
    "pr_auc": "average_precision",
    "ece": "calibration_error",
    "lr+": "positive_likelihood_ratio",
    "lr-": "negative_likelihood_ratio",
}


class MetricName(NamedTuple):
    base: str
    argument: float | str | None = None

    @property
    def defined_as(self) -> str:
        """Its name in the catalog."""
        return ALIASES.get(self.base, self.base)

    def __str__(self) -> str:
        return self.base if self.argument is None else f"{self.base}({self.argument})"


def parse_name(text: str) -> MetricName:
    if not (found := _WITH_ARGUMENT.fullmatch(text)):
        return MetricName(text)
    with suppress(ValueError):
        number = float(found[2])
        return MetricName(found[1], int(number) if number.is_integer() and abs(number) < 2**53 else number)
    return MetricName(found[1], found[2])


def canonical(text: str) -> str:
    """The one spelling that results use.

    >>> canonical("fbeta( 2.0 )"), canonical("recall_at_specificity(.90)"), canonical("f1")
    ('fbeta(2)', 'recall_at_specificity(0.9)', 'f1')
    """
    return str(parse_name(text))


def measured_name(asked: str, measured: Collection[str], fault: type[Exception] = InputError) -> str:
    """The spelling under which a result holds a metric. If it holds none, `fault` is raised."""
    asked = getattr(asked, "__name__", asked)
    if (name := asked if asked in measured else canonical(str(asked))) not in measured:
        raise fault(
            f"{shown(asked)} was not measured.{did_you_mean(str(asked), list(measured))} "
            f"This result has {joined(list(measured))}. Add others to {option('metrics')}."
        )
    return name


def did_you_mean(name: str, names: Sequence[str]) -> str:
    import difflib

    spellings = _OTHER_SPELLINGS | ALIASES
    close = difflib.get_close_matches(spellings.get(name.lower(), name.lower()), names, 1, 0.7)
    return f" Did you mean {close[0]}?" if close else ""


HIGHER, LOWER, NEITHER = 1, -1, 0


class Family(Enum):
    """What sets a metric's interval apart. See `uncertainty/intervals.py`."""

    GENERAL = auto()  # nothing: its influence and its bounds say all
    PROPORTION = auto()
    # The sizes of gaps, which noise raises
    WIDEST_GAP = auto()
    BINNED_GAP = auto()
    SMOOTH_GAP = auto()
    NONE = auto()  # no formula is known to hold, as for a mean over classes of a biased metric
    BOOTSTRAP = auto()  # nothing is known of it, so it is always drawn

    @property
    def is_noisy(self) -> bool:
        return self in (Family.WIDEST_GAP, Family.BINNED_GAP, Family.SMOOTH_GAP)


# The paired test: McNemar's needs the share of some fixed rows that are right, and DeLong's an AUC.
Test: TypeAlias = Literal["influence", "delong", "mcnemar"]


class Parameter(NamedTuple):
    """What a metric is given: a number in a range, or one of some words."""

    name: str  # also that of the option, if there is one
    low: float = -math.inf
    high: float = math.inf
    ends: str = "()"  # as brackets do, it says which limits are allowed
    whole: bool = False
    words: tuple[str, ...] = ()
    example: str = ""  # a value to suggest in the metric's name; empty if it cannot go there
    adds_metrics: bool = False  # giving the option is asking for its metrics

    @property
    def allowed(self) -> str:
        if self.words:
            return one_of(self.words)
        if self.whole:
            return f"a whole number from {self.low:,} to {self.high:,}"
        return f"a number in {self.ends[0]}{self.low:g}, {self.high:g}{self.ends[1]}"

    def checked(self, argument: object) -> float | str:
        if self.whole:
            return check_whole(self.name, argument, int(self.low), int(self.high))
        if not self.words:
            return check_number(self.name, argument, self.low, self.high, ends=self.ends)
        if not isinstance(argument, str) or argument not in self.words:
            raise InputError(f"{option(self.name)} must be {self.allowed}, not {shown(argument)}.")
        return argument


AnyMetric = TypeVar("AnyMetric", bound="Metric")


class Metric:
    name: str
    meaning: str  # one line, for a reader who has not met the metric
    fine_print: str = ""  # a choice in its definition that a paper must state
    family = Family.GENERAL
    test: Test = "influence"
    bounds: tuple[float, float] = (0.0, 1.0)
    better: int = HIGHER
    chance: float = math.nan  # what no skill scores, where that is one number
    # Of calibration: what to judge it by, since no skill can be well calibrated too
    ideal: float | None = None
    main: bool = False  # shown in a report unless other metrics are asked for
    by_default: bool = True  # a report computes it without being asked
    over_classes: bool = False  # so does a report on many classes, as an average over them
    of_model: bool = True  # False if it describes the rows alone
    of_scores: bool = False  # it reads scores, and not predicted labels
    of_probabilities: bool = False  # it needs scores in [0, 1]
    flatters: bool = False  # it comes out too high on few rows
    by_student: bool = False  # it is a mean of independent values, whose variance divides by n - 1
    needs: tuple[str, ...] = ()  # the counts that leave it undefined when they are zero
    undefined_when: str = "it is 0/0 on these rows"  # if none of those is
    infinite_when: str | None = None
    parameter: Parameter | None = None
    argument: Any = None  # that parameter's value

    @property
    def of_labels(self) -> bool:
        """Whether it reads predicted labels."""
        return self.of_model and not self.of_scores

    @property
    def has_argument_in_name(self) -> bool:
        return parse_name(self.name).argument is not None

    def variant(self, **declared: object) -> Self:
        """A copy that differs in some declarations."""
        return altered(self, **declared)

    def called(self, name: str) -> Self:
        """The metric under its own name or an alias."""
        return self if name == self.name else self.variant(name=name)

    def given(self, argument: object) -> Self:
        """The metric with its parameter set."""
        assert self.parameter is not None
        if argument is None:
            raise InputError(f"{self.name} needs {option(self.parameter.name)}.")
        return self.variant(argument=self.parameter.checked(argument))

    def no_skill(self, prevalence: Array) -> Array | float:
        """What a classifier with no skill scores, given the share of positives or, of many classes, of each."""
        return self.chance

    def extremes(self, value: Array) -> tuple[Array | float, Array | float]:
        """The least and the most that one row is likely to score, where the mean of all is `value`."""
        return self.bounds

    def why_undefined(self, margins: Mapping[str, float]) -> str:
        empty = [f"no {name}" for name in self.needs if margins.get(name) == 0]
        return "there are " + joined(empty) if empty else self.undefined_when

    def __repr__(self) -> str:
        return f"<metric {self.name}>"


def by_name(*metrics: AnyMetric) -> dict[str, AnyMetric]:
    return {metric.name: metric for metric in metrics}
