"""What a reader must be able to learn from the report, in a real browser."""

import re

import numpy as np
import pytest
from command_line import run
from report_cases import BETTER, CHANCES, SCORES, SPECIES, TRUTH, many_classes, result
from sklearn.metrics import roc_auc_score

import fourfold as ff

PHONE, A4 = {"width": 375, "height": 700}, {"width": 688, "height": 1000}
DIAGNOSES = np.array(
    [
        f"Displaced fracture of the shaft of the {side} femur, initial encounter for closed fracture"
        for side in ("left", "right", "unspecified")
    ]
)


def findings(page):
    return page.locator(".findings li").all_inner_texts()


def box(locator):
    return locator.evaluate("e => e.getBoundingClientRect()")


def confused(names, rows=600):
    truth = np.arange(rows) % len(names)
    return ff.evaluate(names[truth], names[np.where(np.arange(rows) % 7, truth, (truth + 1) % len(names))])


def rare_events():
    rng = np.random.default_rng(0)
    truth = np.arange(5000) < 500
    weights, odds = np.where(truth, 1.0, 100.0), rng.normal(size=(2, 5000)) + [[2], [2.4]] * truth
    scores = 1 / (1 + np.exp(11 - 2 * odds))
    models = dict(zip(["old", "new"], scores, strict=True))
    return ff.compare(truth, y_score=models, weights=weights, threshold={"old": 1e-5, "new": 3e-5})


def test_long_labels_are_whole_in_sentences_and_tables_and_distinct_where_cut(show):
    page = show(confused(DIAGNOSES))
    assert sum(name in findings(page)[-1] for name in DIAGNOSES) == 2
    for table in (".grid", ".many", ".plain"):
        assert set(DIAGNOSES) <= set(page.locator(f"table{table} tbody th").all_inner_texts())
    heads = page.locator(".many thead th").all_inner_texts()
    assert [side in head for side, head in zip(("left", "right", "unspec"), heads, strict=True)] == [True] * 3


def test_a_failed_requirement_comes_first(show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.c_[TRUTH, SCORES, BETTER], delimiter=",", header="label,old,new", comments="")
    run(
        "compare rows.csv --label label --score old --score new --require 'recall > 0.9' --html gate.html",
        status=1,
    )
    text = show(tmp_path / "gate.html").locator("main").inner_text()
    assert text.split()[:5] == ["Requirements", "Failed", "1", "of", "1"]
    assert text.index("FAIL recall > 0.9") < text.index("clearly better")


def test_findings_on_queries_have_baselines_and_say_nothing_empty(show):
    place = np.arange(500) % 10
    said = findings(
        show(ff.evaluate(place < 3, y_score=place, query=np.arange(500) // 10, score_type="higher"))
    )
    assert len(said) == 2
    assert not any("holds" in finding for finding in said)
    assert "Guessing would manage 50%" in said[0]
    assert "A random order of the same rows would earn" in said[1]


def test_findings_on_label_sets_are_measured_against_giving_none(show):
    truth = np.zeros((200, 3), bool)
    truth[np.arange(20), np.arange(20) % 3] = True
    assert findings(show(ff.evaluate(truth, truth & False))) == ["The model gives no label to any row."]
    said = findings(show(ff.evaluate(truth, truth & (np.arange(200) < 4)[:, None])))
    assert "right on 92.0% of rows" in said[0]
    assert "Giving no label at all would get 90.0%" in said[0]


def test_the_finding_on_the_auc_is_true_with_ties(show):
    assert "counting a tie as half" in findings(show(result("constant")))[0]


def test_rare_events_have_one_precision_to_a_row_and_their_prevalence_in_the_header(show):
    page = show(rare_events())
    row = page.locator(".differences tr", has=page.get_by_text("precision", exact=True)).first
    decimals = re.findall(r"\.(\d+)", " ".join(row.locator("td.figure").all_inner_texts()))
    assert len(decimals) == 9
    assert len(set(map(len, decimals))) == 1
    assert len(decimals[0]) >= 4
    header = page.locator("header").inner_text()
    assert "Prevalence 0.111%, by weight. Threshold 1e-05 for old and 3e-05 for new" in header


def test_the_slider_shows_that_a_round_figure_is_missed(show):
    scores = np.append(np.where(np.arange(1250) < 1187, 0.9, 0.1), np.full(100, 0.2))
    page = show(ff.evaluate(np.arange(1350) < 1250, y_score=scores))
    assert page.locator('[data-text="recall"]').inner_text() == "0.9496"


def test_of_many_classes_the_worst_are_listed_and_a_tie_names_the_largest(show):
    truth = np.append(np.repeat(np.arange(2, 62), 100), [0, 1, 1, 1])
    answers = np.where((np.arange(len(truth)) % 5 == 0) | (truth < 2), 2 + (truth + 1) % 60, truth)
    page = show(ff.evaluate(truth, answers))
    assert page.locator(".grid tbody th").all_inner_texts()[:2] == ["1", "0"]
    assert "Recall is lowest for “1”" in findings(page)[1]


@pytest.mark.parametrize(("count", "is_printed"), [(10, True), (10**6, False)])
def test_a_printed_matrix_is_whole_or_gives_way_to_the_pairs(show, count, is_printed):
    true, predicted = np.divmod(np.arange(625), 25)
    names = np.array([f"a class with the long name {n:02}" for n in range(25)])
    counts = np.where(true == predicted, 90 * count, count)
    page = show(ff.evaluate(names[true], names[predicted], counts=counts), viewport=A4)
    page.emulate_media(media="print")
    assert page.locator(".many").is_visible() == is_printed
    assert page.get_by_text("too wide for paper").is_visible() != is_printed
    assert page.get_by_text("Most confused", exact=True).is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= A4["width"]


def test_on_a_phone_no_threshold_breaks(show):
    models = {"gradient boosting, tuned": SCORES, "new": BETTER}
    page = show(ff.compare(TRUTH, y_score=models, threshold=0.1 + 0.2), viewport=PHONE)
    lines = page.locator('[data-text="threshold"]').evaluate_all(
        "all => all.map(e => e.getClientRects().length)"
    )
    assert lines == [1] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_on_a_phone_the_matrix_keeps_its_row_names(show):
    page = show(many_classes(25, 2000), viewport=PHONE)
    page.locator(".scrolls").evaluate("e => e.scrollLeft = 500")
    assert box(page.locator(".many tbody td").first)["right"] < 0
    assert 0 <= box(page.locator(".many tbody th").first)["left"] < 30


def test_chinese_column_heads_are_upright(show):
    head = (
        show(confused(np.array([f"心肌梗死{n}" for n in "甲乙丙丁戊己庚辛"])))
        .locator(".many thead th span")
        .first
    )
    style = "e => ['writingMode', 'rotate', 'transform'].map(name => getComputedStyle(e)[name])"
    assert head.evaluate(style) == ["vertical-rl", "none", "none"]


def luminance(locator, part):
    """As the WCAG define it. A canvas reads a colour in any notation."""
    read = """(e, part) => {
      const canvas = document.createElement("canvas").getContext("2d");
      canvas.fillStyle = getComputedStyle(e)[part];
      canvas.fillRect(0, 0, 1, 1);
      return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
    }"""
    return ((np.array(locator.first.evaluate(read, part)) / 255 + 0.055) / 1.055) ** 2.4 @ [
        0.2126,
        0.7152,
        0.0722,
    ]


@pytest.mark.parametrize("forced", ["none", "active"])
def test_dark_mode_has_a_dark_page_with_legible_axes(show, forced):
    page = show(result("classes"), color_scheme="dark", forced_colors=forced)
    paper = luminance(page.locator("html"), "backgroundColor")
    assert paper < 0.02
    for selector, part in [
        ("h1", "color"),
        (".chart text", "fill"),
        (".chart .name", "fill"),
        (".chart .line", "stroke"),
    ]:
        assert (luminance(page.locator(selector), part) + 0.05) / (paper + 0.05) > 4.5


def test_an_undefined_slice_says_why(show):
    page = show(ff.evaluate(TRUTH, y_score=SCORES, by=np.where((TRUTH == 0) & (SCORES < 0.2), "low", "rest")))
    assert "Undefined in low: there are no positives." in page.locator("#slices").inner_text()


def test_the_class_table_has_the_averages_of_the_areas(show):
    page = show(ff.evaluate(SPECIES, y_score=CHANCES, metrics=["roc_auc"]))
    expected = [roc_auc_score(SPECIES, CHANCES, multi_class="ovr", average=a) for a in ("macro", "weighted")]
    assert page.locator(".grid .totals b").all_inner_texts() == [f"{area:.3f}" for area in expected]


def test_rare_events_have_a_log_axis_for_false_alarms(show):
    ticks = show(rare_events()).locator("#chart-roc .chart text:not(.side)")
    places = {text.text_content(): box(text)["left"] + box(text)["width"] / 2 for text in ticks.all()}
    assert places["0.01"] - places["0.001"] == pytest.approx(places["1"] - places["0.1"], abs=1)
    assert "False positive rate (log scale)" in places
