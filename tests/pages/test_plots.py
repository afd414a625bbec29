"""The Matplotlib figures."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from report_cases import (
    ANIMALS,
    BETTER,
    CASES,
    CHANCES,
    GROUPS,
    MARGINS,
    SCORE_KINDS,
    SCORES,
    SPECIES,
    TRUTH,
    result,
)
from sklearn import calibration, metrics

import fourfold as ff
from fourfold.results.evaluation import save_plot
from fourfold.views.plots import KINDS

pytestmark = pytest.mark.slow

matplotlib.use("agg")


def drawn(shown, kind, ax=None, **options):
    ax = ax or Figure().add_subplot()
    assert shown.plot(kind, ax=ax, **options) is ax
    return ax


def models_on(ax):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == "model"]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def svg_of(ax, tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(tmp_path / "figure.svg")
    return (tmp_path / "figure.svg").read_text("utf-8")


def test_curves_are_scikit_learns():
    scores, shown = SCORES.round(1), result("ties")
    fpr, tpr, _ = metrics.roc_curve(TRUTH, scores, drop_intermediate=False)
    assert np.unique(models_on(drawn(shown, "roc"))[0], axis=0) == pytest.approx(np.c_[fpr, tpr])
    assert np.unique(models_on(drawn(shown, "det"))[0], axis=0) == pytest.approx(
        np.unique(np.c_[fpr, 1 - tpr], axis=0)
    )
    recall, precision = models_on(drawn(shown, "pr"))[0].T
    assert np.trapezoid(precision, recall) == pytest.approx(metrics.average_precision_score(TRUTH, scores))
    observed, predicted = calibration.calibration_curve(TRUTH, SCORES, n_bins=10)
    assert models_on(drawn(result("probabilities"), "calibration", smooth=False))[0] == pytest.approx(
        np.c_[predicted, observed]
    )


def test_many_classes_have_a_curve_each_and_scikit_learns_matrix():
    ax = drawn(result("classes"), "roc")
    areas = [np.trapezoid(line[:, 1], line[:, 0]) for line in models_on(ax)]
    expected = metrics.roc_auc_score(SPECIES, CHANCES, multi_class="ovr", average=None)
    assert areas == pytest.approx(expected, abs=1e-3)
    assert [words.partition(":")[0] for words in legend_of(ax)[:5]] == list(ANIMALS)
    counts = [int(text.get_text()) for text in drawn(result("classes"), "confusion").texts]
    assert counts == metrics.confusion_matrix(SPECIES, CHANCES.argmax(axis=1)).ravel().tolist()


def test_gain_lift_and_net_benefit_by_hand():
    shown = ff.evaluate([1, 0, 1, 0], y_score=[0.9, 0.6, 0.4, 0.1])
    assert models_on(drawn(shown, "gain"))[0][-4:].tolist() == [[0.25, 0.5], [0.5, 0.5], [0.75, 1], [1, 1]]
    assert models_on(drawn(shown, "lift"))[0][:, 1] == pytest.approx([2, 1, 4 / 3, 1])
    assert models_on(drawn(shown, "net_benefit"))[0][19] == pytest.approx([0.2, (2 - 1 / 4) / 4])


def test_the_confusion_matrix_has_the_truth_in_rows():
    ax = drawn(ff.evaluate(ff.Confusion(tp=26, fp=14, fn=15, tn=58)), "confusion")
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0.5, 0.5): "26", (1.5, 0.5): "15", (0.5, 1.5): "14", (1.5, 1.5): "58"}
    assert [label.get_text() for label in ax.get_yticklabels()] == ["positive", "negative"]
    assert ax.get_ylabel() == "True"


def test_slices_show_each_value_and_interval():
    shown = ff.evaluate(TRUTH, y_score=SCORES, by=GROUPS, metrics=["recall"])
    ax, estimates = drawn(shown, "slices"), [part["recall"] for part in (*shown.slices.values(), shown)]
    assert models_on(ax)[0][:, 0].tolist() == [each.value for each in estimates[:-1]]
    assert [list(ends[:, 0]) for ends in ax.collections[0].get_segments()] == [
        [e.low, e.high] for e in estimates
    ]
    assert [label.get_text() for label in ax.get_yticklabels()] == [*shown.slices, "All rows"]


def test_a_plot_takes_the_options_of_its_chart():
    ax = drawn(result("probabilities"), "roc", log=True, xlim=(0.01, 0.5), bands=False)
    assert (ax.get_xscale(), ax.get_xlim(), len(ax.collections)) == ("log", (0.01, 0.5), 0)
    ax = drawn(ff.evaluate(ff.Confusion(tp=1, fp=2, fn=3, tn=8)), "confusion", shares=True)
    assert [text.get_text() for text in ax.texts] == ["25%", "75%", "20%", "80%"]
    shown = ff.evaluate(TRUTH, y_score=SCORES, by=GROUPS)
    values = models_on(drawn(shown, "slices", metric="npv"))[0][:, 0]
    assert values.tolist() == [part["npv"].value for part in shown.slices.values()]
    for kind, options, reason in [
        ("pr", {"log": True}, "no option 'log'. It takes xlim, ylim and bands"),
        ("pr", {"xlim": 0.3}, "two numbers"),
        ("pr", {"ylim": (0.3, 0.1)}, "ylim"),
        ("roc", {"log": True, "xlim": (0, 1)}, "xlim"),
        ("slices", {"metric": "gini"}, "not measured"),
    ]:
        with pytest.raises(ff.InputError, match=reason):
            shown.plot(kind, **options)


def test_a_comparison_overlays_its_models_with_bands():
    ax = drawn(result("comparison"), "roc")
    assert len(models_on(ax)) == len(ax.collections) == 2
    assert legend_of(ax)[1].startswith(f"new: AUC {metrics.roc_auc_score(TRUTH, BETTER):.3f} [")
    assert "Pointwise 95% interval" in legend_of(ax)
    assert len(drawn(result("comparison without intervals"), "roc").collections) == 0


def test_results_share_axes_in_different_colours():
    ax = drawn(result("ties"), "gain", drawn(result("probabilities"), "gain", label="train"), label="test")
    assert legend_of(ax) == ["train", "test", "No skill", "Pointwise 95% interval"]
    assert len({line.get_color() for line in ax.lines if line.get_gid() == "model"}) == 2


@pytest.mark.parametrize("case", CASES)
def test_every_result_is_drawn_or_refused_with_a_reason(case):
    ax = Figure().add_subplot()
    # Only these axes depend on the scores' values.
    for kind in ("scores", "det") if case in SCORE_KINDS else KINDS:
        try:
            result(case).plot(kind, ax=ax)
        except ff.InputError:
            assert not ax.has_data()
        else:
            assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()
            ax.clear()


@pytest.mark.parametrize(
    ("case", "kind", "reason"),
    [
        ("labels", "roc", "needs scores .y_score=."),
        ("no positives", "roc", "both positive and negative rows"),
        ("margins", "calibration", "needs probabilities"),
        ("margins", "confusion", "need threshold="),
        ("probabilities", "slices", "with by="),
        ("class comparison", "roc", "one model with many classes"),
        ("labels of a row", "confusion", "one class to a row"),
        ("probabilities", "auc", "The plots are roc, pr"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_no_figure(case, kind, reason):
    with pytest.raises(ff.InputError, match=reason):
        result(case).plot(kind)
    assert pyplot.get_fignums() == []


def test_without_axes_it_makes_a_figure():
    figure = result("ties").plot("roc").figure
    assert pyplot.get_fignums() == [figure.number]
    pyplot.close(figure)


@pytest.mark.parametrize("kind", ["roc", "confusion", "slices"])
def test_labels_are_text_not_mathematics(kind, tmp_path):
    names, truth = ["_hidden", r"$5 to $\x{"], np.where(TRUTH, "$a^$", "b")
    by = {"$_$": np.where(MARGINS > 0, "$1-$2", "_")}
    shown = ff.compare(truth, y_score=dict(zip(names, [SCORES, BETTER], strict=True)), positive="$a^$", by=by)
    picture = svg_of(drawn(shown, kind), tmp_path)
    more = {"roc": [], "confusion": ["$a^$"], "slices": ["$1-$2", "$_$"]}[kind]
    assert [text for text in [*names, *more] if text not in picture] == []


@pytest.mark.parametrize("name", ["\N{MATHEMATICAL SCRIPT CAPITAL A}", "猫和狗"])
def test_a_font_is_found_for_other_scripts(name, tmp_path):
    fonts = [font.fname for font in fontManager.ttflist if "Last Resort" not in font.name]
    if not any(FT2Font(path).get_char_index(ord(name[0])) for path in fonts):
        pytest.skip("No Chinese font is installed.")
    # Matplotlib warns of each glyph that it cannot find and of labels with no room, and a warning fails the test.
    long = name * 20
    truth = np.where(TRUTH, long, "b")
    shown = ff.compare(truth, y_score={long: SCORES, "b": BETTER}, positive=long, by=truth)
    for kind in ("roc", "confusion", "slices"):
        save_plot(shown, kind, tmp_path / f"{kind}.pdf")
        assert name in svg_of(drawn(shown, kind), tmp_path)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_saving_gives_the_same_file_each_time(suffix, start, tmp_path):
    paths = [tmp_path / f"{name}.{suffix}" for name in ("first", "second")]
    for path in paths:
        save_plot(result("comparison"), "det", path)
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_another_format_is_refused(tmp_path):
    with pytest.raises(ff.InputError, match=r"\.png, \.svg or \.pdf"):
        save_plot(result("ties"), "roc", tmp_path / "roc.gif")
    assert list(tmp_path.iterdir()) == []


def test_without_matplotlib_the_report_works_and_a_plot_says_what_to_install():
    program = (
        "import sys; sys.modules['matplotlib'] = None; import fourfold as ff; "
        "found = ff.evaluate([1, 0], y_score=[0.9, 0.2]); print(found.to_html()[:15]); found.plot('roc')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "<!doctype html>"
    assert 'InputError: Plots need Matplotlib. Install it with: pip install "fourfold[plot]"' in done.stderr


def test_one_towering_bar_does_not_flatten_the_other_class():
    scores = np.append(np.full(1000, 0.001), np.linspace(0, 1, 100))
    ax = ff.evaluate(np.arange(1100) >= 1000, y_score=scores).plot("scores", ax=Figure().subplots())
    assert max(ax.get_ylim()) < 0.1
    assert ax.get_ylabel().endswith("(cut)")


@pytest.mark.parametrize(("threshold", "marks"), [(None, 0), (0.5, 2), ({"old": 0.4}, 1)])
def test_only_a_threshold_that_was_given_is_marked(threshold, marks):
    found = ff.compare(TRUTH, y_score={"old": SCORES, "new": SCORES**2}, threshold=threshold)
    ax = found.plot("roc", ax=Figure().subplots())
    assert sum(line.get_gid() == "threshold" for line in ax.lines) == marks
    assert any("hreshold" in words for words in legend_of(ax)) == bool(marks)
