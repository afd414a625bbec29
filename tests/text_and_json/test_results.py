"""What every result can do, and how little of a report it reads."""

import pickle
from collections import defaultdict
from dataclasses import replace
from types import FunctionType

import numpy as np
import pytest

import fourfold as ff
from fourfold.caching import altered

TRUTH, SCORES = [1, 0, 1, 0, 1, 1, 0], [0.9, 0.2, 0.7, 0.6, 0.4, 0.8, 0.1]
SITES = list("aabbaab")


def choice():
    return ff.ranking(TRUTH, SCORES).choose_threshold(min_recall=0.7)


RESULTS = {
    "evaluation": lambda: ff.evaluate(TRUTH, y_score=SCORES, by=SITES),
    "slice": lambda: ff.evaluate(TRUTH, y_score=SCORES, by=SITES).slices["a"],
    "own metric": lambda: ff.evaluate(
        TRUTH, TRUTH, metrics={"recall2": lambda table: table.tp}, interval=None
    ),
    "comparison": lambda: ff.compare(TRUTH, y_score={"old": SCORES[::-1], "new": SCORES}, by=SITES),
    "model": lambda: ff.compare(TRUTH, y_score={"old": SCORES[::-1], "new": SCORES}).models["new"],
    "threshold": choice,
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_every_view_and_keeps_them_when_pickled(name):
    result = RESULTS[name]()
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result != ff.evaluate([1, 0], [1, 1])
    title = str(result).splitlines()[0]
    for view in ("__str__", "to_markdown", "_repr_html_", "to_html"):
        text = getattr(result, view)()
        assert title in text
        assert "recall" in text
        assert getattr(copy, view)() == text
    assert result.to_pandas().shape == result.to_polars().shape


def test_a_threshold_choice_reports_on_itself():
    # The three highest scores are positives, and 3 of 4 is the first recall to reach 0.7.
    assert "Threshold: 0.7\n" in str(choice())
    row = choice().to_polars().row(0, named=True)
    assert [row[name] for name in ("threshold", "tp", "fp", "fn", "tn", "recall")] == [0.7, 3, 0, 1, 3, 0.75]


class Watched:
    """Counts the reads of a slice's members, and of its models'."""

    def __init__(self, part, reads):
        self._part, self._reads = part, reads

    def __getattr__(self, name):
        # A method's own reads count too.
        if isinstance(method := getattr(type(self._part), name, None), FunctionType | property):
            return method.__get__(self)
        self._reads[name].add(id(self._part))
        value = getattr(self._part, name)
        return (
            {key: Watched(model, self._reads) for key, model in value.items()} if name == "models" else value
        )


@pytest.mark.parametrize("models", [1, 2])
@pytest.mark.parametrize(("view", "shown"), [("__str__", 20), ("to_markdown", 20), ("to_html", 50)])
@pytest.mark.slow
def test_a_report_reads_only_the_slices_that_it_shows(models, view, shown):
    rng = np.random.default_rng(0)
    truth, by = rng.integers(0, 2, 1200), np.arange(1200) % 60
    scores = {"old": rng.random(1200), "new": rng.random(1200)}
    made = (
        ff.compare(truth, y_score=scores, by=by)
        if models > 1
        else ff.evaluate(truth, None, scores["old"], by=by)
    )
    reads, report = defaultdict(set), made._report
    result = type(made)(replace(report, slices=[Watched(part, reads) for part in report.slices]))
    assert not reads
    assert len(result.slices) == 60
    assert list(reads) == ["key"]
    assert getattr(result, view)() == getattr(made, view)()
    free = "key", "rows", "group", "flags", "plan", "analyses"
    costly = {name: len(parts) for name, parts in reads.items() if name not in free}
    assert costly.keys() <= {"models", "estimates", "undefined", "differences", "_differences", "details"}
    assert costly["models"] == shown


def test_a_parameter_in_a_name_may_be_spelled_in_any_way():
    report = ff.evaluate(ff.Confusion(tp=3, fp=0, fn=1, tn=3), metrics="fbeta", beta=2)._report
    model = report.whole.models[""]
    renamed = altered(model, estimates={"fbeta(2)": model.estimates["fbeta"]})
    result = ff.Evaluation(
        replace(
            report,
            metrics={"fbeta(2)": report.metrics["fbeta"]},
            whole=altered(report.whole, models={"": renamed}),
        )
    )
    assert result["fbeta(2.0)"].value == pytest.approx(15 / 19)
    assert "fbeta(3)" not in result
    assert result.check("fbeta( 2.0 ) > 0.8", "fbeta(2).high > 0.8").failures == [
        "FAIL fbeta(2) > 0.8: 0.7895, which is 0.0105 below the limit"
    ]
    with pytest.raises(ff.InputError, match="always from 0 to 1"):
        result.check("fbeta(2) > 80")


def test_a_note_on_a_cell_names_its_file_without_the_folder(tmp_path):
    (tmp_path / "a.csv").write_text("label,kg\n1,10.5\n0,3.25\n1,7.5\n0,8.5\n")
    notes = " ".join(ff.evaluate("label", y_score="kg", data=tmp_path / "a.csv").notes)
    assert "at row 1 of a.csv" in notes
