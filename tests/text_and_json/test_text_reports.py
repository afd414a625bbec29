import csv
import io
import re
import unicodedata
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt

import fourfold as ff
from fourfold.views.document import Bullets, Paragraph, Section, TextTable
from fourfold.views.text import to_markdown, to_notebook, to_text
from fourfold.views.tidy import to_csv

MARKUP = [
    *(
        "[bold]x[/bold]",
        "[/]",
        ":smile:",
        "<img src=x>",
        "<b>b</b>",
        "&amp;",
        "a|b",
        "a\\|b",
        "a\\",
        "**b**",
        "_i_",
    ),
    *(
        "__init__",
        "`c`",
        "[a](b)",
        "![a](b)",
        "[a]: b",
        "# h",
        "h #",
        "- x",
        "1. x",
        "> q",
        "~~s~~",
        "$x$",
        "---",
    ),
]


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def sliced(names, rows=40, broken=()):
    """Alike slices, except that the scores of the broken ones are reversed."""
    generator = np.random.default_rng(0)
    by, truth = np.repeat(np.array(names, object), rows), np.arange(len(names) * rows) % 2
    score = 0.3 * truth + 0.7 * generator.random(len(truth))
    return truth, np.where([name in broken for name in by], 1 - score, score), {"site": by}


def evaluated(*arguments, metrics=None, **settings):
    truth, score, by = sliced(*arguments, **settings)
    return ff.evaluate(truth, y_score=score, by=by, metrics=metrics)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        if text.strip():
            self.texts.append(text.replace("\u2060", ""))


def everywhere(text):
    return [Section(text, [Paragraph(text), Bullets([text]), TextTable([text, "n"], [[text, "1"]], "lr")])]


@pytest.mark.parametrize("text", MARKUP)
def test_markup_stays_text(text):
    sections = everywhere(text)
    assert sum(text in line for line in to_text(sections).splitlines()) == 5
    for html in (
        MarkdownIt("js-default", {"html": True}).render(to_markdown(sections)),
        to_notebook(sections),
    ):
        page = Page(html)
        assert page.texts == [text, text, text, text, "n", text, "1"]
        assert page.tags <= {"div", "h3", "h4", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}


def test_markdown_mentions_nobody_and_links_nothing():
    assert not re.search(r"@octo|#12|://|www\.", to_markdown(everywhere("@octo #12 a://b www.a")))


@pytest.mark.parametrize("view", [to_text, to_markdown, to_notebook])
def test_control_codes_are_spelled_out(view):
    text = view(everywhere("a\x1b\nb\u202e"))
    assert text.replace("\\\\", "\\").count(r"a\x1b\nb\u202e") == 5


def test_csv_cells_never_become_formulas():
    values = ["=1+1", "+x", "-2+3", "@a", " =b", "\t=c", "-1", -1.5, 'a,"b', None]
    rows = list(csv.reader(io.StringIO(to_csv({"=head": values, "n": [0] * len(values)}))))
    expected = ["'=head", "'=1+1", "'+x", "'-2+3", "'@a", "' =b", "\\t=c", "-1", "-1.5", 'a,"b', ""]
    assert [row[0] for row in rows] == expected


def test_columns_line_up_with_chinese_names():
    lines = repr(evaluated(["北京", "乌鲁木齐市", "Paris"])).splitlines()
    rows = [line for line in lines if re.match(r"(北京|乌鲁木齐市|Paris) +40 ", line)]
    assert len(rows) == 3
    assert len({width(row.partition(" 40 ")[0]) for row in rows}) == 1


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_reports_fit_and_no_number_is_cut(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    names = ["很长的名字" * 20 + "甲", "很长的名字" * 20 + "乙", "x" * 300]
    truth, score, by = sliced(names, broken=names[:1])
    models = {"模型" * 30: score, "m" * 90: score**2, "third": 1 - score}
    for result in (evaluated(names, metrics="all"), ff.compare(truth, y_score=models, by=by, metrics="all")):
        text = repr(result)
        assert max(map(width, text.splitlines())) <= columns
        assert not re.search(r"[\d.]…|…[\d.]", text)
        assert re.search("甲 +40", text)
        assert re.search("乙 +40", text)


def test_a_thousand_slices_stay_readable_with_the_flagged_one_first():
    text = repr(evaluated([f"s{number:03}" for number in range(1000)], broken=["s777"]))
    assert len(text.splitlines()) < 90
    assert re.search(r"─\ns777 +40 +0\.\d+ worse", text)
    assert "20 of 1,000 slices" in text


def test_an_undefined_slice_says_why():
    result = ff.evaluate([1, 0, 0, 0], y_score=[0.9, 0.2, 0.1, 0.6], by=["a", "a", None, None])
    assert re.search(r"Undefined in \(missing\): there are no (actual )?positives", repr(result))


def test_a_result_shows_the_same_figures_in_every_view():
    result = ff.evaluate(ff.Confusion(tp=26, fp=14, fn=15, tn=58))
    for text in (repr(result), result.to_markdown(), " ".join(Page(result._repr_html_()).texts)):
        assert re.search(r"recall\W+0\.6341\W+\[0\.4812, 0\.7641\]\W+0\.3540", text)
        assert "metrics='all'" in text


def test_frames_hold_the_whole_and_each_slice():
    result = ff.evaluate([1, 0, 1, 0, 0], [1, 0, 0, 0, 1], by={"value": [7, 7, 8, 8, 9]}, metrics=["recall"])
    polars, pandas = result.to_polars(), result.to_pandas()
    assert polars["by_value"].to_list() == [None, 7, 8, 9]
    assert polars["value"].to_list() == [0.5, 1, 0, None]
    assert polars["rows"].to_list() == [5, 2, 2, 1]
    assert list(pandas.columns) == polars.columns
    assert pandas["by_value"].dtype == "Int64"
    np.testing.assert_array_equal(pandas["value"], [0.5, 1, 0, np.nan])


def test_a_comparisons_frame_has_each_model_and_each_difference():
    models = {"old": [1, 0, 0, 0], "new": [1, 1, 0, 0]}
    frame = ff.compare([1, 1, 0, 0], models, metrics=["accuracy"], interval=None).to_polars()
    assert frame.select("model", "versus", "value").rows() == [
        ("old", None, 0.75),
        ("new", None, 1),
        ("new", "old", 0.25),
    ]
    assert frame["low"].dtype.is_float()
