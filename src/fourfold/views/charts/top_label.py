"""The charts of how well a model of many classes knows when it is right."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fourfold.analysis.charts import Pictures
from fourfold.errors import option
from fourfold.views.charts.curves import MOST_BANDS, Unavailable
from fourfold.views.charts.shapes import Axis, Band, Chart, Line, guide
from fourfold.views.document import short_names


def _names(pictures: Pictures) -> dict[str, str]:
    if not pictures:
        raise Unavailable(
            f"This plot needs calibration_error among the metrics, and many classes: their probabilities, or "
            f"scores that {option('score_type')} says are logits or a confidence."
        )
    return {name: shown or "Model" for name, shown in short_names(pictures, 30).items()}


def answered(pictures: Pictures) -> Chart:
    names, lines = _names(pictures), []
    for style, (name, picture) in enumerate(pictures.items()):
        share, (accuracy, low, high) = picture.series["share"].value, picture.series["precision"]
        some = share > 0
        has_band = picture.level and len(pictures) <= MOST_BANDS
        band = Band(share[some], low[some], high[some]) if has_band else None
        lines.append(Line(names[name], style, share[some], accuracy[some], band, dotted=some.sum() <= 10))
    bottom = max(0.0, float(np.floor(10 * min(line.y.min() for line in lines) - 0.5)) / 10)
    overall = [guide("Answering at random", [0, 1], [each.prevalence] * 2) for each in pictures.values()]
    x, y = Axis("Share of rows answered, most confident first"), Axis("Accuracy of those answers", bottom, 1)
    caption = "What is gained by answering only where the model is confident. The right end is all the rows."
    return Chart("Accuracy by share answered", caption, x, y, lines, overall[:1] * (len(lines) == 1), [])


def top_calibration(pictures: Pictures) -> Chart:
    names, lines = _names(pictures), []
    for style, (name, picture) in enumerate(pictures.items()):
        assert picture.reliability is not None
        confidence, accuracy, low, high, _ = picture.reliability
        band = Band(confidence, low, high) if picture.level and len(pictures) <= MOST_BANDS else None
        lines.append(Line(names[name], style, confidence, accuracy, band, dotted=True))
    x, y = Axis("Confidence in the answer"), Axis("Share of answers that are right")
    caption = (
        "Whether answers given with 80% confidence are right that often. Below the diagonal is too sure."
    )
    return Chart("Calibration of the top label", caption, x, y, lines, [guide("Perfect", [0, 1], [0, 1])], [])


TOP_LABEL_CHARTS: dict[str, Callable[[Pictures], Chart]] = {
    "answered": answered,
    "top_calibration": top_calibration,
}
