"""Judgements joined with the rows that a search returned."""

import json
from math import log2
from pathlib import Path

import pytest
from command_line import as_json, refusal
from trec_cases import LEVELS, MEASURES, SEEDS, trec_case

import fourfold as ff

TREC_EVAL = json.loads((Path(__file__).parent / "references/trec_eval.json").read_text())

# Query a returns x (unjudged), p (relevant) and n, and misses q. Query b returns r. Query c returns nothing.
JUDGED = {"query": list("aaabc"), "doc": list("pqnrs"), "label": [1, 1, 0, 1, 1], "user": list("uuuvv")}
RETURNED = {"query": list("aaab"), "doc": list("xpnr"), "score": [3, 2, 1, 1]}
BY_HAND = {
    "precision_at_k": (1 / 5 + 1 / 5 + 0) / 3,
    "recall_at_k": (1 / 2 + 1 + 0) / 3,
    "mean_average_precision": (1 / 4 + 1 + 0) / 3,
    "mrr": (1 / 2 + 1 + 0) / 3,
    "ndcg_at_k": (1 / log2(3) / (1 + 1 / log2(3)) + 1 + 0) / 3,
    "grouped_auc": 1 / 2,
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_trec(qrels, run, gap=" ", end="\n"):
    def write(name, rows):
        Path(name).write_text("".join(gap.join(map(str, row)) + end for row in rows), newline="")

    write("qrels", [(query, 0, doc, grade) for query in qrels for doc, grade in qrels[query].items()])
    write("run", [(query, "Q0", doc, 0, score, "mine") for query in run for doc, score in run[query].items()])


def joined(data=JUDGED, join=RETURNED, **options):
    options = {"on": ["query", "doc"], "query": "query", "k": 5} | options
    return ff.evaluate("label", y_score="score", data=data, join=join, **options)


def values(result, names=BY_HAND):
    return {name: result[name].value for name in names}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", SEEDS)
def test_trec_files_agree_with_trec_eval(seed, level):
    write_trec(*trec_case(seed), *[(" ", "\n"), ("\t", "\r\n"), (" \t ", " \n\n"), ("  ", "\n")][seed])
    files = "qrels --join run" if seed < 2 else "run --join qrels"
    metrics = as_json(f"evaluate {files} -k 5 --metric all" + " --positive 2" * (level == 2))["metrics"]
    found = {theirs: metrics[ours]["value"] for ours, theirs in MEASURES.items()}
    assert found == pytest.approx(TREC_EVAL[f"{seed} {level}"], abs=1e-12)


@pytest.mark.parametrize("as_trec", [True, False])
def test_a_query_counts_if_it_is_judged(as_trec):
    qrels = {"found": {"a": 1}, "lost": {"a": 1}, "hopeless": {"a": 0}}
    run = {"found": {"a": 1, "b": 2}, "hopeless": {"a": 1}, "unjudged": {"a": 1}}
    write_trec(qrels, run)
    command = "evaluate qrels --join run"
    if not as_trec:
        for name, column, table in ("qrels.csv", "label", qrels), ("run.csv", "score", run):
            rows = [f"{query},{doc},{value}" for query in table for doc, value in table[query].items()]
            Path(name).write_text("\n".join([f"query,doc,{column}", *rows]))
        command = "evaluate qrels.csv --join run.csv --on query,doc --query query"
    for flag, queries in ("", 3), ("--skip-empty-queries", 1):
        found = as_json(f"{command} {flag}")
        assert found["metrics"]["mrr"]["value"] == pytest.approx(1 / 2 / queries)
        assert found["metrics"]["precision_at_k"]["value"] == pytest.approx(1 / 10 / queries)
        assert "Left out 1 query of run" in " ".join(found["notes"])
        assert not any(query in json.dumps(found) for query in qrels | run)


def test_trec_judgements_need_no_grade_of_zero():
    write_trec({"q": {"a": 1, "b": 2}}, {"q": {"a": 2, "b": 1}})
    for flag, expected in ("", 1), ("--positive 1", 1), ("--positive 2", 1 / 2):
        metrics = as_json(f"evaluate qrels --join run {flag}")["metrics"]
        assert metrics["mean_average_precision"]["value"] == expected
        assert metrics["ndcg_at_k"]["value"] == pytest.approx((1 + 2 / log2(3)) / (2 + 1 / log2(3)))


def test_a_broken_line_of_a_trec_file_is_named():
    write_trec(*trec_case(1))
    lines = Path("run").read_text().splitlines()
    Path("run").write_text("\n".join([*lines[:9], "4 Q0 D-7 1", *lines[9:]]))
    assert "Line 10 of run is '4 Q0 D-7 1'" in refusal("evaluate qrels --join run")


def test_a_table_of_numbers_is_not_taken_for_judgements():
    Path("rows.txt").write_text("1 0 1 0\n0 1 1 1\n1 0 1 1\n")
    assert "--columns" in refusal("evaluate rows.txt")


@pytest.mark.parametrize("missing", ["error", "drop"])
@pytest.mark.parametrize("tables", [(JUDGED, RETURNED), (RETURNED, JUDGED)])
def test_both_sides_count(tables, missing):
    result = joined(*tables, missing=missing)
    assert values(result) == pytest.approx(BY_HAND)
    notes = " ".join(result.notes)
    assert "1 returned row has no judgement" in notes
    assert "2 relevant rows were not returned" in notes
    assert "with nothing returned in" in notes


@pytest.mark.parametrize(
    ("labels", "options"),
    [(["good", "good", "bad", "good", "good"], {"positive": "good"}), ([0, 0, 1, 0, 0], {"positive": 0})],
)
def test_a_row_with_no_judgement_is_not_relevant_whatever_the_labels(labels, options):
    assert values(joined(JUDGED | {"label": labels}, **options)) == pytest.approx(BY_HAND)


def test_judgements_may_list_only_the_relevant_rows():
    relevant = {"query": list("aabc"), "doc": list("pqrs"), "label": [1] * 4}
    assert values(joined(relevant)) == pytest.approx(BY_HAND)
    with pytest.raises(ff.InputError, match=r"no 0.*positive="):
        joined(relevant | {"label": [1, 2, 1, 1]})
    graded = joined(relevant | {"label": [1, 2, 1, 1]}, positive=1)
    assert graded["recall_at_k"].value == pytest.approx(BY_HAND["recall_at_k"])
    assert graded["ndcg_at_k"].value == pytest.approx((1 / log2(3) / (2 + 1 / log2(3)) + 1) / 3)


def test_what_is_known_of_a_query_holds_for_its_unmatched_rows():
    result = joined(by="user", cluster="user")
    assert {key: each["mrr"].value for key, each in result.slices.items()} == {"u": 1 / 2, "v": 1 / 2}
    weighted = joined(JUDGED | {"w": [2, 2, 2, 1, 1]}, weights="w")
    assert weighted["mrr"].value == pytest.approx((2 / 2 + 1 + 0) / 4)


def test_each_model_has_its_own_returned_rows():
    both = {
        "query": list("aaaab"),
        "doc": list("xpnqr"),
        "old": [3, 2, 1, None, 1],
        "new": [None, 2, None, 1, 1],
    }
    options = {"data": JUDGED, "join": both, "on": ["query", "doc"], "query": "query"}
    result = ff.compare("label", y_score=["old", "new"], **options)
    assert result["new"]["recall_at_k"].value == pytest.approx((1 - 1 / 2) / 3)


def test_a_row_of_no_known_query_is_not_dropped_in_silence():
    returned = {"doc": RETURNED["doc"], "score": RETURNED["score"]}
    with pytest.raises(ff.InputError, match=r"query is unknown.*on=\['query', 'doc'\]"):
        joined(join=returned, on="doc")
    result = joined(join=returned, on="doc", missing="drop")
    assert result["recall_at_k"].value == pytest.approx(BY_HAND["recall_at_k"])
    assert "Dropped 1 unmatched row of no known query." in result.notes


def test_several_id_columns_on_the_command_line():
    for name, table in ("judged.csv", JUDGED), ("returned.csv", RETURNED):
        rows = [table, *zip(*table.values(), strict=True)]
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    command = "evaluate judged.csv --join returned.csv"
    for on in "--on query,doc", "--on query --on doc":
        assert as_json(f"{command} {on} --query query")["metrics"]["mrr"]["value"] == BY_HAND["mrr"]
    message = " ".join(refusal(f"{command} --on query,doc").split())
    assert "('a', 'x')" in message
    assert "give --query" in message
    assert "list them all as --on" in " ".join(refusal(f"{command} --on query").split())


def test_a_relevance_level_leaves_the_gains_alone():
    rows = {"y_true": [1, 2, 0, 3], "y_score": [4, 3, 2, 1], "query": [0] * 4}
    assert ff.mrr(**rows, positive=2) == 1 / 2
    assert ff.ndcg(**rows, positive=2) == ff.ndcg(**rows)
    with pytest.raises(ff.InputError, match="from 1 to 3, not 4"):
        ff.mrr(**rows, positive=4)


def test_fractional_grades_are_refused_as_grades():
    with pytest.raises(ff.InputError, match=r"fractional grade 4\.5.*multiply"):
        ff.ndcg([4.5, 3, 0], [3, 2, 1], query=[0] * 3)
