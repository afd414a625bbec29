"""The paragraph for a paper's methods section. It says what one result did, and nothing that it did not do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from fourfold.analysis.details import ClassDetails, Details
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report, StudyDesign
from fourfold.analysis.standings import Standings
from fourfold.errors import counted, joined
from fourfold.inputs.meaning import ScoreType
from fourfold.measure.record import TrainingStatistics
from fourfold.metrics.metric import Metric, parse_name
from fourfold.metrics.own import Own
from fourfold.uncertainty.methods import DUNNETT, HOLM, LUMLEY, METHODS, ORIGINS
from fourfold.version import __version__
from fourfold.views.contents import rows_line
from fourfold.views.document import printable
from fourfold.wording import numbers
from fourfold.wording.labels import label, metric_words

# Each with the words for its metric
Figures: TypeAlias = Sequence[tuple[str, Estimate | Difference]]
Tables: TypeAlias = Iterable[Mapping[str, Estimate | Difference]]

_SCORE_TYPES = {
    ScoreType.LOGIT: "were log odds",
    ScoreType.LOWER: "were lower for positives",
    ScoreType.CONFIDENCE: "were confidences in the predicted label, and were turned into probabilities of a positive",
}
_AVERAGES = {
    "macro": "are unweighted means over the classes (macro averages)",
    "weighted": "are means over the classes, weighted by their sizes",
    "micro": "pool the counts of all classes (micro averages)",
    "samples": "are means over the rows",
}


class MethodsText:
    """Sentences, with references numbered as they are first cited."""

    def __init__(self) -> None:
        self._sentences: list[str] = []
        self._cited: dict[str, int] = {}
        self._is_adapted = False

    def say(self, *sentences: str, references: Iterable[str] = ()) -> None:
        marks = self._marks(references)
        self._sentences += [f"{each.removesuffix('.')} {marks}." if marks else each for each in sentences]

    def cite(self, metrics: Iterable[Metric]) -> None:
        """The origins of those that have one. A user's metric has none, whatever its name."""
        origins = {
            m.name: ORIGINS.get(parse_name(m.name).defined_as) for m in metrics if not isinstance(m, Own)
        }
        if cited := [f"{metric_words(name)} {self._marks([each])}" for name, each in origins.items() if each]:
            self.say(f"We followed the published definitions of {joined(cited)}.")

    def _marks(self, references: Iterable[str]) -> list[int]:
        return sorted({self._cited.setdefault(each, len(self._cited) + 1) for each in references})

    def describe(self, opening: str, figures: Figures, references: Iterable[str] = ()) -> None:
        """One sentence for each method behind these figures. Each figure comes with the words for what it is."""
        users: dict[str, dict[str, None]] = {}
        further: dict[str, dict[str, None]] = {}
        for words, found in figures:
            for place, part in enumerate(found.method.split("+") if found.method else ()):
                (further if place else users).setdefault(part, {})[words] = None
        everything = {words for each in users.values() for words in each}
        if users:
            self.say(opening, references=references)
        for is_further, parts in enumerate((users, further)):
            for part, names in parts.items():
                method = METHODS[part]
                self._is_adapted |= not method.published
                of = "all of these" if is_further and names.keys() == everything else joined(list(names))
                said = f"For {of}: {_continued(method.description).removesuffix('.')}"
                self.say(said + "*" * (not method.published) + ".", references=method.references)

    def __str__(self) -> str:
        adapted = ["Methods marked * are fourfold's adaptations of the cited ones."] * self._is_adapted
        references = [f"[{number}] {reference}" for reference, number in self._cited.items()]
        paragraph = printable(" ".join([*self._sentences, *adapted]))
        return "\n".join([paragraph, *[""] * bool(references), *references])


def _continued(sentence: str) -> str:
    """For use after a colon. Any other first word is someone's name."""
    first = sentence.partition(" ")[0]
    return first.lower() + sentence[len(first) :] if first in ("A", "An", "The", "Each", "In") else sentence


def _column(name: str | None) -> str:
    return "" if name in (None, "an array") else f" ({name})"


def _rows(of: Report | Standings, rows: int, details: Details) -> Iterator[str]:
    design, source, settings = of.design, of.design.provenance, of.design.settings
    yield f"The data were {rows_line(of.kind, rows, details)}."
    if settings.get("missing") == "drop":
        yield "Any rows with a missing value had been left out."
    elif settings.get("missing") == "invalid":
        yield "A missing prediction counted as wrong."
    if "ignore" in settings:
        yield f"True labels of {_labels(settings['ignore'])} were left out."
    if "abstain" in settings:
        yield f"A prediction of {_labels(settings['abstain'])} was no answer, and metrics are of the answered rows."
    if source.counts is not None:
        yield f"Each row stood for as many cases as its count{_column(source.counts)}."
    if design.weighted and not design.partly_labelled:
        yield f"Rows had sampling weights{_column(source.weights)}, which were taken as known."


def _labels(given: object) -> str:
    return " or ".join(map(label, given if isinstance(given, tuple | list) else [given]))


def _trainings(found: TrainingStatistics | None) -> Iterator[str]:
    if found and found.has_folds:
        folds = counted(len({each.fold for each in found.trainings}), "fold")
        averaged = "over which each metric was averaged, unless a fold left it undefined"
        how = averaged if found.is_averaged else "which were pooled"
        yield f"Predictions came from {folds} of cross-validation, {how}."
    if found and found.runs > 1:
        yield f"Metrics were averaged over {counted(found.runs, 'training run')}."


def _scores(report: Report) -> Iterator[str]:
    """How each model's scores were read."""
    readings: dict[str, list[str]] = {}
    for name, own in report.binary_models.items():
        if own.score_type in _SCORE_TYPES:
            readings.setdefault(_SCORE_TYPES[own.score_type], []).append(name)
        are_cut = any(not report.metrics[each].of_scores for each in report.whole.models[name].estimates)
        if own.threshold is not None and are_cut:
            rule = f"{'at most' if own.score_type is ScoreType.LOWER else 'at least'} {numbers.exact(own.threshold)}"
            readings.setdefault(f"were called positive if {rule}", []).append(name)
    for reading, names in readings.items():
        yield f"Scores{'' if len(names) == len(report.whole.models) else ' from ' + joined(names)} {reading}."


def _definitions(metrics: Sequence[Metric], details: Details, design: StudyDesign) -> Iterator[str]:
    if design.is_tuned_here:
        yield "The threshold was chosen on these data, so the results at it are optimistic."
    if isinstance(details, ClassDetails):
        if any(metric.name in row.estimates for metric in metrics for row in details.per_class[:1]):
            yield f"Metrics that are defined class by class {_AVERAGES[details.average]}."
            if "background" in design.settings:
                yield f"The class {label(design.settings['background'])} was left out of averages."
        if details.threshold is not None:
            yield f"A label was given at a score of at least {numbers.exact(details.threshold)}."
        elif any(row.threshold is not None for row in details.per_class):
            yield "Each label had a threshold of its own."
    given = {m.parameter.name: m.argument for m in metrics if m.parameter and not m.has_argument_in_name}
    if settings := [f"{name} = {value}" for name, value in given.items() if name != "threshold"]:
        yield f"We set {joined(settings)}."
    yield from dict.fromkeys(metric.fine_print for metric in metrics if metric.fine_print)


def _with_exceptions(usual: Tables, others: Mapping[str, Tables]) -> Figures:
    """Each metric's words, and again with a qualification wherever another method served it."""
    figures: dict[tuple[str, str], tuple[str, Estimate | Difference]] = {}
    for where, tables in {"": usual, **others}.items():
        for name, found in (each for table in tables for each in table.items()):
            if found.method and (name, found.method) not in figures:
                figures[name, found.method] = metric_words(name) + where, found
    return [*figures.values()]


def _intervals(text: MethodsText, figures: Figures, of: Report | Standings) -> None:
    if not figures:
        text.say("No confidence intervals were computed.")
        return
    design = of.design
    units = {"query": "queries", "outcome": "questions", "entity": "entities"}.get(of.kind, "cases")
    if design.clustered:
        units = f"clusters of {units}{_column(design.provenance.cluster)}"
    level = numbers.percent(of.level)
    text.describe(f"Two-sided {level} confidence intervals took {units} as the independent units.", figures)
    if design.partly_labelled:
        text.say(
            "Labelled cases were post-stratified by what was known of all cases, assuming that labelling was random "
            "within each cell. The variance included that of the cells' sizes, where those were estimated.",
            references=[LUMLEY],
        )
    elif design.stratified:
        text.say(
            f"Variances were taken within strata{_column(design.provenance.strata)}, with no finite-population "
            "correction. A stratum of one unit was centred at the mean of the whole sample.",
            references=[LUMLEY],
        )
    if any(str(found.method).startswith("bootstrap") for _, found in figures):
        text.say(f"The bootstrap had {design.replicates:,} replicates.")


def _subgroups(text: MethodsText, report: Report, has_intervals: bool) -> None:
    text.say(
        f"Results were also given for {counted(len(report.slices), 'subgroup')} by {joined(list(report.by))}."
    )
    if has_intervals and (report.slices[1:] or report.challengers):
        text.say(
            "Unless too small, a subgroup was flagged where a model was worse than "
            f"{'the baseline' if report.challengers else 'in the other subgroups'}, by a one-sided test with "
            "Bonferroni's correction. The subgroups' intervals were not corrected."
        )
    changes = [(metric_words(each.metric), each.difference) for each in report.changes or ()]
    text.describe("The periods were searched for a lasting change.", changes)
    gaps = [(metric_words(name), gap.difference) for name, own in report.gaps.items() for gap in own]
    said = "Gaps between subgroups took them as independent, and had p-values adjusted by Holm's method."
    text.describe(said, gaps, [HOLM])


def report_methods(report: Report) -> str:
    text, whole, details = MethodsText(), report.whole, report.first_model.details
    others = report.challengers
    done = f"compared {joined(others)} with {report.baseline}" if others else "evaluated the model"
    done += f" in the subgroup {', '.join(map(label, whole.key))}" * bool(whole.key)
    estimates = [model.estimates for model in whole.models.values()]
    measured = [report.metrics[name] for name in dict.fromkeys(chain(*estimates))]
    text.say(f"We {done}, using fourfold {__version__}.", *_rows(report, whole.rows, details))
    text.say(*_trainings(whole.trainings), *_scores(report), *_definitions(measured, details, report.design))
    text.cite(measured)
    classes = [own for model in whole.models.values() if isinstance(own := model.details, ClassDetails)]
    exceptions: dict[str, Tables] = {
        " (table of averages)": (each for own in classes for each in own.averages.values()),
        " (single classes)": (row.estimates for own in classes for row in own.per_class),
        " (some subgroups)": (model.estimates for part in report.slices for model in part.models.values()),
    }
    figures = _with_exceptions(estimates, exceptions)
    _intervals(text, figures, report)
    in_slices = (each for part in report.slices for each in part.differences.values())
    differences = _with_exceptions(whole.differences.values(), {" (some subgroups)": in_slices})
    text.describe("Differences between models were paired, and tested two-sided.", differences)
    if differences and others[1:]:
        said = f"For each metric, the p-values, and not the intervals, were adjusted for the {len(others)} comparisons"
        text.say(f"{said} by Holm's method.", references=[HOLM])
    if report.slices:
        _subgroups(text, report, bool(figures))
    return str(text)


def leaderboard_methods(board: Standings) -> str:
    text, estimates = MethodsText(), [model.estimates for model in board.models.values()]
    measured = [board.metrics[name] for name in dict.fromkeys(chain(*estimates))]
    done = f"ranked {counted(len(board.models), 'model')} by {metric_words(board.metric)}"
    text.say(f"We {done}, using fourfold {__version__}.", *_rows(board, board.rows, board.details))
    text.say(*_trainings(board.trainings), *_definitions(measured, board.details, board.design))
    text.cite(measured)
    _intervals(text, _with_exceptions(estimates, {}), board)
    said = "A model was ruled out if its paired tests against all the others, taken jointly, showed a better one."
    text.say(said, references=[DUNNETT])
    return str(text)
