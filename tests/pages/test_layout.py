"""Every kind of page, with names as long as real ones, in two browsers, on three screens and on paper."""

import base64
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from firefox import find_firefox, running_firefox
from report_cases import BETTER, CHANCES, CLUSTERS, ROWS, SCORES, SPECIES, TAGS, TRUTH, WEIGHTS, result

import fourfold as ff
from fourfold.results.evaluation import with_checks

FAULTS = (Path(__file__).parent / "layout_faults.js").read_text("utf-8")
# A4 is 210 mm wide, less the style sheet's margins of 14 mm.
WIDTHS = {"phone": 375, "tablet": 768, "laptop": 1366, "A4": round(182 / 25.4 * 96)}

PLACES = np.array(["Mecklenburg-Western Pomerania", "Saarland", "WOLVERHAMPTON", "内蒙古自治区呼和浩特市"])
BY = {"customer_home_region": PLACES[CLUSTERS % 4]}
KINDS = ["card_payment_wrong_exchange_rate", "card_payment_not_recognised_by_exchange_rate", "other"]
KINDS += [f"Fracture of the {bone} bone, first visit" for bone in ("upper arm", "lower leg")]
MODELS = {
    "gradient_boosting_depth8_lr0.05_seed1": SCORES,
    "Logistic regression with interactions": BETTER,
    "forest": (SCORES + BETTER) / 2,
}
METRICS = ["roc_auc", "average_precision", "recall", "precision", "specificity", "balanced_accuracy"]
MORE = [*METRICS, "negative_likelihood_ratio", "recall_at_specificity(0.9)", "log_loss", "calibration_slope"]
FLAWED = np.where(CLUSTERS % 4 == 0, 1 - BETTER, BETTER)
DAYS = np.datetime64("2026-01-05") + np.arange(ROWS) // 5
FOLDS = np.arange(ROWS) % 5


def sliced(**options):
    return ff.evaluate(TRUTH, y_score=FLAWED, by=BY, **options)


PAGES = {
    "slices": sliced,
    "slices on six metrics": lambda: sliced(metrics=METRICS, weights=WEIGHTS),
    "one slice": lambda: sliced().slices[PLACES[0]],
    "gaps": lambda: sliced().gaps("average_precision"),
    "gate": lambda: with_checks(sliced(), ["recall >= 0.99", "roc_auc > 0.1"], ["recall > 0.5"], [])[0],
    "calibration": lambda: ff.evaluate(TRUTH, y_score=SCORES, metrics="all", cluster=CLUSTERS),
    "periods": lambda: ff.evaluate(TRUTH, y_score=SCORES, by=ff.period(DAYS, "week")),
    "a change": lambda: ff.evaluate(
        TRUTH,
        y_score=np.where(np.sort(DAYS)[ROWS // 2] < DAYS, 1 - BETTER, BETTER),
        by=ff.period(DAYS, "week"),
    ),
    "folds": lambda: ff.evaluate(TRUTH, y_score=SCORES, fold=FOLDS, metrics=METRICS[:5]),
    "runs": lambda: ff.compare(np.tile(TRUTH[:80], 5), y_score=MODELS, run=np.arange(ROWS) // 80),
    "huge counts": lambda: ff.evaluate(ff.Confusion(tp=2_600_000, fp=140_000, fn=15_000, tn=58_000_000)),
    "classes": lambda: ff.evaluate(np.array(KINDS)[SPECIES], y_score=CHANCES, classes=KINDS, by=BY),
    "25 classes": lambda: result("25 classes"),
    "labels": lambda: ff.evaluate(TAGS, y_score=CHANCES, classes=KINDS, average="samples"),
    "queries": lambda: result("queries"),
    "graded answers": lambda: ff.evaluate(outcome=TRUTH, query=CLUSTERS, by=BY),
    "entities": lambda: ff.evaluate(
        [["B-PER", "O", "B-LOC"]] * 9, [["B-PER", "B-LOC", "O"]] * 9, entities=True
    ),
    "comparison": lambda: ff.compare(TRUTH, y_score=MODELS, by=BY),
    "leaderboard": lambda: ff.leaderboard(TRUTH, y_score=MODELS, metrics=METRICS[:3]),
    "leaderboard on ten metrics": lambda: ff.leaderboard(TRUTH, y_score=MODELS, metrics=MORE),
    "weak slices": lambda: ff.find_slices(TRUTH, y_score=FLAWED, features=BY),
    "regressions": lambda: ff.find_slices(TRUTH, y_score={"old": BETTER, "new": FLAWED}, features=BY),
    "threshold": lambda: ff.ranking(TRUTH, SCORES).choose_threshold(min_recall=0.9),
    "bins": lambda: ff.ranking(TRUTH, SCORES).table(bins=10),
    "thresholds": lambda: ff.ranking(TRUTH, SCORES).table(at=[0.05, 0.1, 0.5]),
    "plan": lambda: ff.plan("roc_auc", margin=0.02, expected=0.8, prevalence=0.1),
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    paths = {name: folder / f"{name}.html" for name in PAGES}
    for name, make in PAGES.items():
        make().to_html(paths[name])
    return paths


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if find_firefox() is None:
        pytest.skip("This test needs Firefox on the PATH.")
    with running_firefox(tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.mark.parametrize("medium", WIDTHS)
def test_nothing_is_squeezed_or_cut_in_chromium(browser, pages, medium):
    with browser.new_page(offline=True, viewport={"width": WIDTHS[medium], "height": 900}) as page:
        faults = {}
        for name, path in pages.items():
            page.goto(path.as_uri())
            faults[name] = page.evaluate(FAULTS, medium == "A4")
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.browser
@pytest.mark.parametrize("medium", WIDTHS)
def test_nothing_is_squeezed_or_cut_in_firefox(firefox, pages, medium):
    faults = {}
    for name, path in pages.items():
        firefox.open(path, WIDTHS[medium])
        faults[name] = firefox.evaluate(FAULTS, medium == "A4")
    assert {name: found for name, found in faults.items() if found} == {}


def lost_in_print(path, pdf):
    """The figures of a page's tables that its print lacks."""
    if shutil.which("pdftotext") is None:
        pytest.skip("This test needs Poppler's pdftotext on the PATH.")
    printed = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout
    tables = "".join(re.findall(r'<table class="lined.*?</table>', path.read_text("utf-8"), re.DOTALL))
    shown = Counter(re.findall(r"\d\.\d+", re.sub("<[^>]*>", " ", tables)))
    return [figure for figure, count in shown.items() if printed.count(figure.encode()) < count]


def test_both_browsers_print_every_figure(browser, firefox, pages):
    lost = {}
    with browser.new_page(offline=True) as page:
        for name, path in pages.items():
            page.goto(path.as_uri())
            firefox.call("Navigate", url=path.as_uri())
            pdf = base64.b64decode(firefox.call("Print", page={"width": 21, "height": 29.7})["value"])
            lost[name, "Firefox"] = lost_in_print(path, pdf)
            lost[name, "Chromium"] = lost_in_print(path, page.pdf(format="A4"))
    assert {name: figures for name, figures in lost.items() if figures} == {}


@pytest.mark.parametrize(
    ("medium", "colours", "names"),
    [("laptop", "light", PAGES), ("phone", "dark", ["gate", "periods", "classes", "leaderboard"])],
)
def test_axe_finds_no_barrier(browser, pages, medium, colours, names):
    viewport, barriers = {"width": WIDTHS[medium], "height": 900}, []
    with browser.new_page(offline=True, viewport=viewport, color_scheme=colours) as page:
        for name in names:
            page.goto(pages[name].as_uri())
            found = Axe().run(page).response["violations"]
            barriers += [(name, each["id"], each["nodes"][0]["html"]) for each in found]
    assert barriers == []


def test_a_failed_requirement_looks_unlike_a_passed_one(show):
    page = show(PAGES["gate"]())
    lines = [page.get_by_text(words).first for words in ("FAIL recall", "pass roc_auc")]
    for quality in ("color", "fontWeight"):
        failed, passed = (line.evaluate(f"e => getComputedStyle(e).{quality}") for line in lines)
        assert failed != passed


def test_a_page_on_one_slice_names_it():
    for part in (PAGES["one slice"](), PAGES["weak slices"]()[0].evaluation):
        assert PLACES[0] in re.search("<h1>(.*)</h1>", part.to_html())[1]
