"""Retells a report on the rows of spans as one on entities: with the kinds of mistake, and nothing that reads TN."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.analysis.details import ClassDetails, Details
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import GroupReport, Report
from fourfold.analysis.standings import Standings
from fourfold.arrays import Array
from fourfold.caching import altered
from fourfold.errors import InputError, joined, option
from fourfold.inputs.column import Column
from fourfold.measure.plans import own_metrics
from fourfold.measure.record import WrongRows
from fourfold.measure.slices import slice_rows
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.classes import check_average
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric, parse_name
from fourfold.options import Options
from fourfold.reading.entities import Entities
from fourfold.summaries.bundle import Summaries

MISTAKES = ("wrong type", "wrong boundary", "missed", "spurious")
USUAL = ["f1", "precision", "recall"]
OF_SPANS = [*USUAL, "fbeta", "jaccard", "fnr"]


class EntityDetails(ClassDetails):
    """Each class is a type of entity."""

    sentences: int
    mistakes: dict[str, int]


def for_entities(options: Options) -> Options:
    """With the metrics and the average of the field. What is no entity cannot be counted, so nothing may read TN."""
    asked: Any = options.metrics or ["default"]
    if not isinstance(asked, Mapping):
        entries = asked if isinstance(asked, list | tuple) else [asked]
        sets = {"default": USUAL, "all": [name for name in OF_SPANS if name != "fbeta"]}
        asked = [each for entry in entries for each in sets.get(str(entry), [entry])]
    known = METRICS_BY_KIND["multilabel"]
    own = own_metrics(asked, known)
    for entry in asked:
        name = str(getattr(entry, "__name__", entry))
        if not _is_of_spans(own.get(name) or known.get(parse_name(name).defined_as)):
            raise InputError(
                f"{name} cannot be measured on entities. Give {option('metrics')} some of {joined(OF_SPANS)}, or a "
                "formula of tp, fp and fn."
            )
    options.refuse(["prevalence"], "what is no entity cannot be counted")
    average = check_average(options.average or "micro")
    return options.but(metrics=asked, average=average, classes=None)


def _is_of_spans(metric: Metric | None) -> bool:
    if not isinstance(metric, CountMetric):
        return False
    if metric.parameter:
        return metric.parameter.name == "beta"
    return bool(np.isclose(*metric(np.array([[2.0, 3, 5, 7], [2, 3, 5, 700]]))))


def wrong_spans(entities: Entities, model: int) -> WrongRows:
    """A true entity that was not found is one mistake, and so is a predicted one that overlaps no true one."""
    true, said = entities.spans[0], entities.spans[model]
    partners, spurious = said.first_overlapping(true), np.flatnonzero(true.first_overlapping(said) < 0)
    theirs = np.append(entities.rows[model], [-1])[partners]
    kinds = np.where(partners < 0, 2, theirs != entities.rows[0])
    wrong = np.flatnonzero((kinds > 0) | (np.append(said.types, [-1])[partners] != true.types))
    rows = np.concatenate([entities.rows[0][wrong], entities.rows[model][spurious]])
    order = np.argsort(rows)
    kinds = np.append(kinds[wrong], np.full(len(spurious), 3))[order]
    tokens, firsts, places = entities.tokens, entities.firsts[rows[order]], {}
    columns = {"mistake": Column("", kinds, MISTAKES), "sentence": tokens.sentences.take(firsts)}
    types = {}
    sides = (
        ("true", "", true, wrong, np.full(len(spurious), -1)),
        ("predicted", "predicted_", said, partners[wrong], spurious),
    )
    for side, prefix, spans, *parts in sides:
        at = np.concatenate(parts)[order]
        starts, ends, own = (np.append(each, [0])[at] for each in spans)
        types[side] = Column("", own, entities.inputs.classes, at < 0, tokens.truth.take(firsts).place)
        places[prefix + "start"] = Column("", tokens.positions[starts], None, at < 0)
        places[prefix + "end"] = Column("", tokens.positions[ends - 1] + 1, None, at < 0)
    return WrongRows(rows[order], types | columns | places, None, {})


def _without_baselines(estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Guessing among the spans that someone marked is no measure of guessing."""
    return {name: replace(each, no_skill=math.nan) for name, each in estimates.items()}


def _details(details: Details, entities: Entities, wrong: WrongRows, marked: Array) -> EntityDetails:
    assert isinstance(details, ClassDetails)
    per_class = [
        row._replace(
            estimates=_without_baselines(row.estimates),
            confusion=row.confusion and row.confusion._replace(tn=math.nan),
        )
        for row in details.per_class
    ]
    averages = {name: _without_baselines(own) for name, own in details.averages.items() if name != "samples"}
    found = EntityDetails(*details._replace(per_class=per_class, averages=averages))
    found.sentences = len(np.unique(entities.sentences[marked]))
    counts = np.bincount(wrong.columns["mistake"].values[marked[wrong.rows]], minlength=len(MISTAKES))
    found.mistakes = dict(zip(MISTAKES, counts.tolist(), strict=True))
    return found


def entity_report(report: Report, entities: Entities) -> Report:
    """Its rows are the true entities."""
    by, size = entities.inputs.by, len(entities.firsts)
    slicing = slice_rows(by, report.arrangement.each) if by else None
    slices = dict(zip(slicing.keys, slicing.rows(), strict=True)) if slicing else {}
    wrong = {
        name: wrong_spans(entities, at)._replace(slices=slices)
        for at, name in enumerate(report.whole.models, 1)
    }

    def retold(group: GroupReport) -> GroupReport:
        marked = np.zeros(size, bool)
        marked[slices[group.key] if group.key else slice(None)] = True
        rows, models = int(marked[entities.rows[0]].sum()), {}
        for name, own in group.models.items():
            estimates = _without_baselines(own.estimates)
            details = _details(own.details, entities, wrong[name], marked)
            models[name] = altered(
                own, notes=own.notes, rows=rows, estimates=estimates, details=details, summaries=Summaries()
            )
        return altered(group, rows=rows, models=models)

    whole, *parts = map(retold, (report.whole, *report.slices))
    source = report.source and report.source._replace(
        options=report.source.options.but(classes=entities.tokens.classes)
    )
    return replace(report, kind="entity", whole=whole, slices=parts, wrong=wrong, source=source)


def entity_standings(board: Standings, entities: Entities) -> Standings:
    wrong = wrong_spans(entities, 1 + [model.name for model in entities.inputs.models].index(board.best))
    return board._replace(
        kind="entity",
        rows=len(entities.rows[0]),
        details=_details(board.details, entities, wrong, np.ones(len(entities.firsts), bool)),
        models={
            name: own._replace(estimates=_without_baselines(own.estimates))
            for name, own in board.models.items()
        },
    )
