"""The report in real Chromium."""

import re

import numpy as np
import pytest
from report_cases import BETTER, CASES, CHANCES, MARGINS, SCORE_KINDS, SCORES, SPECIES, TRUTH, result

import fourfold as ff

PHONE = {"width": 320, "height": 640}
SIDEWAYS = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
EVERY_STOP = """number => {
  const input = document.getElementById(`slider-${number}`), found = [];
  const parts = document.querySelectorAll(`[data-slider="${number}"][data-text]`);
  for (let stop = 0; stop <= input.max; stop++) {
    input.value = stop;
    input.dispatchEvent(new Event("input"));
    found.push(Object.fromEntries([...parts].map((part) => [part.dataset.text, part.textContent])));
  }
  return found;
}"""


def test_every_report_opens_quietly_and_fits_a_phone(show):
    page, too_wide = None, {}
    for case in CASES.keys() - SCORE_KINDS.keys() | {"huge", "big integers", "infinite"}:
        page = show(result(case), page, viewport=PHONE)
        too_wide |= {case: excess} if (excess := page.evaluate(SIDEWAYS)) else {}
    assert too_wide == {}


@pytest.mark.parametrize(
    ("case", "slider", "scores"),
    [
        ("probabilities", 0, SCORES),
        ("float32", 0, SCORE_KINDS["float32"]),
        ("infinite", 0, SCORE_KINDS["infinite"]),
        ("mixed comparison", 1, MARGINS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::fourfold.UndefinedMetricWarning")
def test_every_stop_shows_the_librarys_values(show, case, slider, scores):
    stops, ranking = show(result(case)).evaluate(EVERY_STOP, slider), ff.ranking(TRUTH, scores)
    thresholds = [float(stop["threshold"]) for stop in stops]
    assert len(stops) > 100
    assert thresholds == sorted(thresholds)
    for threshold, stop in zip(thresholds, stops, strict=True):
        table = ranking.at(threshold)
        assert ff.Confusion(**{cell: int(stop[cell]) for cell in ("tp", "fp", "fn", "tn")}) == table
        for name in ("accuracy", "precision", "recall", "f1", "specificity", "npv", "mcc"):
            shown = float(stop[name].replace("undefined", "nan"))
            assert shown == pytest.approx(getattr(table, name), abs=0.000501, nan_ok=True)
    recall = ff.evaluate(ranking, threshold=thresholds[70])["recall"]
    places = len(stops[70]["recall"]) - 2
    assert stops[70]["recall.interval"] == f"[{recall.low:.{places}f}, {recall.high:.{places}f}]"


def point_on(page, chart):
    """Where the threshold's point is drawn, read off the chart's own grid lines at 0 and 1."""
    lines = [
        line.evaluate("e => e.getBoundingClientRect()")
        for line in page.locator(f"#chart-{chart} .grid").all()
    ]
    point = page.locator(f"#chart-{chart} .cursor").evaluate("e => e.getBoundingClientRect()")
    left, right, bottom, top = lines[0]["x"], lines[5]["x"], lines[6]["y"], lines[11]["y"]
    x, y = point["x"] + point["width"] / 2, point["y"] + point["height"] / 2
    return (x - left) / (right - left), (bottom - y) / (bottom - top)


def test_the_keyboard_moves_the_point_on_each_curve_and_resets_it(show):
    page = show(result("probabilities"))
    slider, reading = page.get_by_label("Threshold", exact=True), page.locator(".reading")
    for _ in range(page.locator("nav a").count() + 1):
        page.keyboard.press("Tab")
    assert reading.inner_text() == "0.5"
    for key in ("PageDown", "PageDown", "ArrowLeft"):
        page.keyboard.press(key)
    threshold = float(reading.inner_text())
    table = ff.ranking(TRUTH, SCORES).at(threshold)
    assert threshold < 0.45
    assert slider.get_attribute("aria-valuetext").startswith(f"{threshold}: {table.fp} false positives")
    assert point_on(page, "roc") == pytest.approx((table.fpr, table.recall), abs=0.004)
    assert point_on(page, "pr") == pytest.approx((table.recall, table.precision), abs=0.004)
    assert point_on(page, "gain") == pytest.approx(((threshold <= SCORES).mean(), table.recall), abs=0.004)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert reading.inner_text() == "0.5"


def test_without_scripts_only_the_slider_is_missing(show):
    page, table = show(result("probabilities"), java_script_enabled=False), result("probabilities").confusion
    assert not page.locator("input").is_visible()
    assert page.locator(".fourfold b").all_inner_texts() == [
        str(n) for n in (table.tp, table.fn, table.fp, table.tn)
    ]
    assert page.locator("svg.chart:visible").count() == 6


def test_markup_in_labels_is_shown_as_text(show):
    yes, no, group = "<img src=x onerror=alert(1)>", "</script><u>no</u>", '"><u>{{ 7 * 7 }} &amp; 中文'
    old, new, column = "<u>old</u>", '"/></svg><u>new', "</title><u>by"
    truth, by = np.where(TRUTH, yes, no), {column: np.where(MARGINS > 0, group, "w" * 500)}
    page = show(ff.compare(truth, y_score={old: SCORES, new: BETTER}, positive=yes, by=by), viewport=PHONE)
    text = page.locator("body").inner_text()
    assert [label for label in (yes, no, group, old, new, column) if label not in text] == []
    assert old in page.title()
    assert page.locator("img, u").count() == 0
    assert page.evaluate(SIDEWAYS) == 0


def test_markup_in_classes_and_answers_is_shown_as_text(show):
    names = np.array(["<u>a</u>", "</svg><u>b", "' onload='c", "<u>d", "e" * 300])
    answers = np.where(TRUTH, "<img src=x>", names[SPECIES])
    page = show(ff.evaluate(names[SPECIES], answers, CHANCES, classes=names), viewport=PHONE)
    text = page.locator("#classes").inner_text()
    assert [label for label in (*names[:4], "<img src=x>") if label not in text] == []
    assert page.locator("img, u").count() == 0
    assert page.evaluate(SIDEWAYS) == 0


def test_it_prints_on_a_few_pages_without_its_controls(show):
    page = show(result("slices"))
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
    page.emulate_media(media="print")
    assert page.locator("input:visible, button:visible").count() == 0
    assert page.locator(".reading").is_visible()
