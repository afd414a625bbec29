"""Reports on any subset of the rows, under the threshold, classes and metrics that were chosen for all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.parts import first_model
from fourfold.analysis.report import Report
from fourfold.analysis.reporting import report_of
from fourfold.api.studies import call_own
from fourfold.arrays import Array
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.study import study_part
from fourfold.measure.search.losses import only, with_calibration
from fourfold.options import Options
from fourfold.reading.inputs import Inputs


class Subsets:
    """Each is given as a mask."""

    def __init__(self, inputs: Inputs, options: Options) -> None:
        self._inputs, self._options = inputs, options
        names = (model.name for model in inputs.models)
        self.models = dict(zip(names, map(with_calibration, read_answers(inputs, options)), strict=True))

    def full_report(self, marked: Array) -> Report:
        """What `evaluate` or `compare` would say."""
        study = study_part(self.models, np.flatnonzero(marked), self._options, call_own, self._inputs)
        return report_of(study, self._options)

    def report(
        self,
        marked: Array | None,
        metrics: Sequence[str],
        level: float | None = None,
        models: dict[str, Answers] | None = None,
    ) -> Report:
        """Without a level there are no intervals."""
        models = {name: only(model, metrics) for name, model in (models or self.models).items()}
        options = replace(self._options, level=level) if level else replace(self._options, interval=None)
        rows = None if marked is None else np.flatnonzero(marked)
        return report_of(study_part(models, rows, options, call_own, None), options)

    def values(self, marked: Array, metrics: Sequence[str]) -> dict[str, dict[str, float]]:
        """By model and metric."""
        models = self.report(marked, metrics).whole.models
        return {
            key: {name: each.value for name, each in own.estimates.items()} for key, own in models.items()
        }

    def figure(self, marked: Array, metric: str, level: float) -> Estimate | Difference:
        """The one model's metric, or the challenger's minus the baseline's."""
        whole = self.report(marked, [metric], level).whole
        if whole.differences:
            return next(iter(whole.differences.values()))[metric]
        return whole.models[""].estimates[metric]

    def at_mix_of(self, marked: Array, classes: Array, metric: str) -> float:
        """The metric of the other rows, with their classes reweighted to the shares that the marked rows have."""
        model = self.models[""]
        sampling, size, masses = model.sampling, int(classes.max()) + 1, model.sampling.masses
        own, rest = (
            np.bincount(classes[each], None if masses is None else masses[each], size)
            for each in (marked, ~marked)
        )
        # A class that only the slice has must stand for itself.
        factors = np.where(rest > 0, own / np.where(rest > 0, rest, 1), 1)
        kept = np.where(marked, (rest == 0)[classes], (own > 0)[classes])
        weights = factors[classes] if sampling.weights is None else factors[classes] * sampling.weights
        sampling = sampling._replace(weights=weights, clusters=None, cluster_names=None)
        report = self.report(kept, [metric], models={"": replace(model, sampling=sampling)})
        return first_model(report).estimates[metric].value
