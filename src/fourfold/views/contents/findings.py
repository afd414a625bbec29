"""Says a report's main figures in plain words: beside what no skill would give, and where they are weakest."""

import math
from collections.abc import Iterator, Mapping

from fourfold.analysis.changes import LastingChange
from fourfold.analysis.details import BinaryDetails, ClassDetails, QueryDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import GroupReport, Report
from fourfold.arrays import Label
from fourfold.errors import counted
from fourfold.metrics.classes import support
from fourfold.metrics.counts import FP, TP, CountMetric
from fourfold.metrics.metric import NEITHER
from fourfold.summaries.classes.tallies import LabelTally
from fourfold.views.contents.confusion import weakest_first
from fourfold.views.contents.pieces import reads_table, reference, row_noun, watched_first
from fourfold.views.contents.slices import chosen_slices
from fourfold.views.document import PAGE, Figure, short
from fourfold.wording import numbers
from fourfold.wording.labels import label, metric_title, metric_words, row_nouns, slice_name

_TIES = "counting a tie as half. Guessing would manage 50%."
# The words before a share, and what it is a share of
_BINARY = {
    "roc_auc": ("a positive outscores a negative in", "pairs"),
    "recall": ("it finds", "positives"),
    "specificity": ("it clears", "negatives"),
}
# What the probabilities are, where a metric lies clearly below its ideal, and clearly above
_MISCALIBRATED = {
    "oe_ratio": ("too high", "too low"),
    "calibration_intercept": ("too high", "too low"),
    "calibration_slope": ("too extreme", "too timid"),
}
_TRADED_FOR = {"recall": "specificity", "specificity": "recall"}


def findings(report: Report) -> list[str]:
    """Lasting changes and a slice that is clearly worse lead an evaluation. Verdicts lead a comparison."""
    general = [*report.whole.verdicts.values()] or _of_all_rows(report)
    if len(report.slices) < 2:
        return general
    slices = counted(len(report.slices), "period" if report.is_over_time else "slice")
    caveat = ", but some or all were too small to test" * report.has_untested_slices
    for model in report.challengers:
        challenger, first = short(model, 100), short(report.baseline, 100)
        if worst := _worst(report, model, slices):
            general.append(f"{challenger} falls furthest behind {first} in {worst}")
        elif report.has_intervals:
            general.append(f"{challenger} is not clearly worse than {first} in any of the {slices}{caveat}.")
    if report.challengers:
        return general
    leading = changes(report)
    if worst := _worst(report, "", slices):
        leading.append(f"The model is weakest in {worst}")
    alike = f"Of the {slices}, none is clearly worse than the rest{caveat}. " * report.has_intervals
    return [*leading, *general] if leading else [*general, *(alike + said for said in _lowest(report))]


def changes(report: Report) -> list[str]:
    return [_changed(report, each) for each in report.changes or ()]


def _changed(report: Report, change: LastingChange) -> str:
    found, metric = change.difference, report.metrics[change.metric]
    figures = change.before, change.after, *sorted([abs(found.low), abs(found.high)])
    places = numbers.places_between(0, figures[2], numbers.places_between(change.before, change.after, 2))
    if (isinstance(metric, CountMetric) and metric.among) or metric.name == "accuracy":
        before, after, least, most = (f"{100 * each:.{places - 2}f}" for each in figures)
        before, after, most = f"{before}%", f"{after}%", f"{most} points"
    else:
        before, after, least, most = (numbers.number(each, max(places, 3)) for each in figures)
    moved = f"{short(metric_title(metric.name))} {'rose' if found.value > 0 else 'fell'}"
    when = f"from about {_period(report, change.since)}" if change.shape == "step" else "gradually"
    return f"{moved} from {before} to {after} (plausibly by {least} to {most}), {when}."


def _period(report: Report, start: Label) -> str:
    timing = report.arrangement.timing
    return f"the {timing.unit} of {start}" if timing and timing.unit in ("hour", "week") else short(start)


def _of_all_rows(report: Report) -> list[str]:
    model = report.first_model
    known = {name: found for name, found in model.estimates.items() if not math.isnan(found.value)}
    if isinstance(model.details, BinaryDetails):
        said = _of_two_classes(model.details, known, reads_table(report), row_noun(report))
    elif isinstance(model.details, ClassDetails):
        said = _of_classes(model, model.details, known, row_noun(report))
    else:
        said = _of_queries(model.details, known)
    calibration = {
        name: _beside_ideal(name, known[name], ideal)
        for name in report.main
        if name in known and (ideal := report.metrics[name].ideal) is not None
    }
    others = [_stands(report, name) for name in report.main[:2] if name not in calibration]
    return [*(list(said) or others), *calibration.values()]


def _beside_ideal(name: str, found: Estimate, ideal: float) -> str:
    figures = _plausibly(found, 2 if name in _MISCALIBRATED else 3)
    said = f"The {metric_words(name)} is {figures}, where {ideal} is ideal"
    if not (found.high < ideal or found.low > ideal):
        return said + ": it is not clearly off" * (not math.isnan(found.low)) + "."
    return f"{said}: the probabilities are {_MISCALIBRATED.get(name, ('off', 'off'))[found.low > ideal]}."


def _of_two_classes(
    details: BinaryDetails, known: Mapping[str, Estimate], with_table: bool, rows: str
) -> Iterator[str]:
    if auc := known.get("roc_auc"):
        yield f"A positive outscores a negative in {_share_of(auc, 'pairs')}, {_TIES}"
    if with_table and (cells := details.confusion):
        found = f"{numbers.count(cells.tp)} of {numbers.count(details.positives)} positives"
        flagged = f"{numbers.count(cells.fp)} of {numbers.count(details.negatives)} negatives"
        opening = "The" if (at := details.threshold) is None else f"At the threshold {numbers.exact(at)}, the"
        weighted = "" if isinstance(details.positives, int) else ", by weight"
        by_chance = (cells.tp + cells.fp) / (sum(cells) or 1) * details.positives
        chance = numbers.count(float(f"{by_chance:.2g}") if by_chance < 10 else round(by_chance))
        said = f"{opening} model finds {found}, and wrongly flags {flagged}{weighted}."
        yield said + f" Flagging as many at random would find about {chance}." * (by_chance > 0)
    if accuracy := known.get("accuracy"):
        yield f"It {_is_right(accuracy, rows)}"


def _of_classes(
    model: ModelReport, details: ClassDetails, known: Mapping[str, Estimate], rows: str
) -> Iterator[str]:
    tally = model.summaries.confusion
    if isinstance(tally, LabelTally) and not tally.cells[:, [TP, FP]].any():
        yield "The model gives no label to any row."
        return
    if (accuracy := known.get("accuracy")) and isinstance(tally, LabelTally):
        unlabelled = float(tally.masses[support(tally.row_cells) == 0].sum() / tally.masses.sum())
        yield (
            f"The model gets every label right on {_share_of(accuracy, rows)}. "
            f"Giving no label at all would get {_percent_beside(unlabelled, accuracy)}."
        )
    elif accuracy:
        yield f"The model {_is_right(accuracy, rows)}"
    for weakest in weakest_first(details.per_class, "recall")[:1]:
        recall = weakest.estimates["recall"]
        said = f"Recall is lowest for “{short(label(weakest.label))}”"
        chance = _against(recall, "Giving that answer as often at random would find") * (recall.no_skill > 0)
        yield f"{said}: the model finds {_share_of(recall, f'its {rows}')}.{chance}"
    for true, predicted, mass in details.most_confused[:1]:
        whole = next(row.support for row in details.per_class if row.label == true)
        yield (
            f"Its commonest mistake is to answer “{short(label(predicted))}” when the truth is "
            f"“{short(label(true))}” ({numbers.count(mass)} of {numbers.count(whole)} such {rows})."
        )


def _of_queries(details: QueryDetails, known: Mapping[str, Estimate]) -> Iterator[str]:
    if auc := known.get("grouped_auc"):
        yield f"Within a query, a relevant row outscores an irrelevant one in {_share_of(auc, 'pairs')}, {_TIES}"
    # Where no list is longer than k, every order has the same top k.
    if (recall := known.get("recall_at_k")) and not math.isclose(recall.value, recall.no_skill):
        said = f"On average, a query's top {details.k} holds {_share_of(recall, 'its relevant rows')}."
        yield said + _against(recall, "With the same rows in a random order it would hold")
    if (ndcg := known.get("ndcg_at_k")) and not math.isclose(ndcg.no_skill, 1):
        said = f"The top {details.k} earns {_share_of(ndcg, 'what the best order would')}."
        yield said + _against(ndcg, "A random order of the same rows would earn")


def _is_right(accuracy: Estimate, rows: str) -> str:
    said = f"is right on {_share_of(accuracy, rows)}."
    return said + _against(accuracy, "Always answering the commonest class would get")


def _against(estimate: Estimate, baseline: str) -> str:
    if math.isnan(estimate.no_skill):
        return ""
    return f" {baseline} {_percent_beside(estimate.no_skill, estimate)}."


def _percent_beside(share: float, estimate: Estimate) -> str:
    """To the interval's digits, or closer where that would read as none or all."""
    gap, places = min(share, 1 - share), numbers.places_between(estimate.low, estimate.high, 3) - 2
    places = max(places, -1 - math.floor(math.log10(gap))) if gap > 0 else 0
    return f"{share:.{min(places, 14)}%}"


def _share_of(estimate: Estimate, of: str) -> str:
    said = f"{_percent_beside(estimate.value, estimate)} of {of}"
    if math.isnan(estimate.low):
        return said
    return f"{said} (plausibly {_percent_beside(estimate.low, estimate)} to {_percent_beside(estimate.high, estimate)})"


def _plausibly(found: Estimate | Difference, places: int = 3) -> str:
    value, limits = Figure(found, places=places).texts
    return value + f" (plausibly {limits[1:-1].replace(', ', ' to ')})" * bool(limits)


def _stands(report: Report, name: str) -> str:
    estimate = report.first_model.estimates[name]
    words, mark = reference(report.metrics[name], estimate)
    against = (
        "" if words == "ideal" or math.isnan(mark) else f", against {numbers.number(mark, 3)} with no skill"
    )
    return f"The model's {short(name)} is {_plausibly(estimate)}{against}."


def _worst(report: Report, model: str, slices: str) -> str:
    """The flagged slice that lies furthest behind, if there is one, with its three worst metrics."""
    flagged = [(part, report.shortfalls(part, model)) for part in report.slices if part.worse_on(model)]
    if not flagged:
        return ""
    part, found = max(flagged, key=lambda each: max(each[1].values()))
    names, more = sorted(found, key=lambda name: -found[name])[:3], len(flagged) - 1
    said = "; ".join(_against_all(report, part, name, model) for name in names)
    trade = "" if report.challengers else _trade(report, part, names[0])
    others = f" {more:,} more of the {slices} {'is' if more == 1 else 'are'} clearly worse too."
    return f"{_place(report, part)}: {said}.{trade}{others * (more > 0)}"


def _place(report: Report, part: GroupReport) -> str:
    name, timing = slice_name(report.where(part)), report.arrangement.timing
    if timing and report.is_over_time and (start := part.key[timing.place]) is not None:
        name = _period(report, start) if timing.unit in ("hour", "week") else name
    return f"{short(name, 200)} ({counted(part.rows, *row_nouns(report.kind))})"


def _against_all(report: Report, part: GroupReport, name: str, model: str = "") -> str:
    found, overall = (group.figure(model, name) for group in (part, report.whole))
    shares = {"accuracy": ("it is right on", row_noun(report))} | (_BINARY if report.kind == "binary" else {})
    if (words := shares.get(name)) and isinstance(found, Estimate) and math.isfinite(overall.value):
        return f"{words[0]} {_share_of(found, words[1])}, against {_percent_beside(overall.value, found)} overall"
    signed = isinstance(found, Difference)
    subject = f"the difference in {short(name)}" if signed else f"its {short(name)}"
    whole = numbers.number(overall.value, 3, signed=signed)
    return f"{subject} is {_plausibly(found)}, against {whole} overall"


def _trade(report: Report, part: GroupReport, name: str) -> str:
    """At one threshold, a slice whose scores all run low or high trades recall for specificity."""
    own, overall = part.figures_of(""), report.whole.figures_of("")
    other = _TRADED_FOR.get(name, "")
    if report.kind != "binary" or other not in own or not own[other].low > overall[other].value:
        return ""
    return f" In return {_against_all(report, part, other)}."


def _lowest(report: Report) -> Iterator[str]:
    names = [name for name in watched_first(report, report.main) if report.metrics[name].better != NEITHER]
    parts = chosen_slices(report, [""], PAGE.slices, every_period=True)
    for name in names[:1]:
        goodness = [report.metrics[name].better * part.figures_of("")[name].value for part in parts]
        known = [at for at, value in enumerate(goodness) if not math.isnan(value)]
        if len({goodness[at] for at in known}) < 2:
            break
        part = parts[min(known, key=goodness.__getitem__)]
        said = "No lasting change over time is clear. " * (report.changes is not None)
        said += f"Of the {len(parts)} largest, the model" if len(parts) < len(report.slices) else "The model"
        figures = _against_all(report, part, name)
        yield f"{said} does least well in {_place(report, part)}: {figures}. That may be chance."
