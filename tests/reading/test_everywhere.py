"""Each option, through each way in."""

import numpy as np
import pyarrow as pa
import pytest
from command_line import as_json, run
from meaning_cases import CASES
from pyarrow import parquet
from summary_cases import accumulated, assert_same, pieces

import fourfold as ff

FLAGS = {"y_true": "label", "y_pred": "prediction", "y_score": "score"}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def assert_right(case, summary):
    result = ff.evaluate(summary, metrics=[case.metric], **case.asked)
    assert result[case.metric].value == pytest.approx(case.expected)


def test_function(case):
    assert getattr(ff, case.metric)(**case.columns, **case.options, **case.asked) == pytest.approx(
        case.expected
    )


def test_report(case):
    result = ff.evaluate(**case.columns, **case.options, **case.asked)
    assert result[case.metric].value == pytest.approx(case.expected)
    assert all(
        case.metric in text.replace("\\", "")
        for text in (str(result), result.to_markdown(), result.to_html())
    )


def test_comparison(case):
    models = {
        name: {"old": values, "new": values} for name, values in case.columns.items() if name != "y_true"
    }
    versus = ff.compare(case.columns["y_true"], **models, **case.options, **case.asked)
    assert versus.models["new"][case.metric].value == pytest.approx(case.expected)
    assert versus["new"][case.metric].value == 0


def test_summaries_that_are_added_and_saved(case, tmp_path):
    both = case.summary(slice(9)) + case.summary(slice(9, None))
    both.save(tmp_path / "day.ffs")
    assert_same(ff.load(tmp_path / "day.ffs"), case.summary())
    assert_right(case, ff.load(tmp_path / "day.ffs"))


def test_accumulator(case):
    assert_same(accumulated(pieces(case.columns, 4), **case.options).summary(), case.summary())
    assert_right(case, accumulated(pieces(case.columns, 4), metrics=[case.metric], **case.options))


def flags(options):
    return " ".join(
        f"--{name.replace('_', '-')}" + ("" if value is True else "=" + ",".join(map(str, np.ravel(value))))
        for name, value in options.items()
    )


def test_command_line(case, tmp_path):
    path, saved = tmp_path / "rows.parquet", tmp_path / "day.ffs"
    columns = {FLAGS[name]: values.tolist() for name, values in case.columns.items()}
    parquet.write_table(pa.table(columns | {"id": range(len(columns["label"]))}), path)
    given = flags({name: name for name in columns} | case.options)
    run(f"summarize {given} --cluster id -o {saved} {path}")
    for source, told in ((path, given), (saved, "")):
        shown = as_json(f"evaluate {source} {told} {flags(case.asked)} --metric {case.metric}")
        assert shown["metrics"][case.metric]["value"] == pytest.approx(case.expected)
