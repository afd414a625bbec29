"""Whole spans of tags, against seqeval's frozen answers and against counts made by hand."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

SEQEVAL = json.loads((Path(__file__).parent / "references/seqeval.json").read_text())


def sentences(text):
    return [each.split() for each in text.split("|")]


# Right, wrong type; wrong boundary; missed, spurious; nothing
TRUE = sentences("B-PER I-PER O B-LOC|B-ORG I-ORG O|B-LOC O O|O O")
SAID = sentences("B-PER I-PER O B-ORG|B-ORG O O|O O B-PER|O O")
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "B-ORG", "I-ORG"]
ROWS = {
    "sentence": [name for name, each in zip("abcd", TRUE, strict=True) for _ in each],
    "label": [tag for each in TRUE for tag in each],
    "prediction": [tag for each in SAID for tag in each],
}


def padded(tags):
    """As a tokenizer leaves them: with -100 for the first token, and up to one length."""
    return np.array([[-100, *map(TAGS.index, each), *[-100] * (4 - len(each))] for each in tags])


def counts(result):
    found = result.to_dict()["per_class"]
    return {row["class"]: [row["confusion"][cell] for cell in ("tp", "fp", "fn")] for row in found}


COUNTS = {"LOC": [0, 0, 2], "ORG": [0, 2, 1], "PER": [1, 1, 0]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("scheme", "mode"),
    [(s, mode) for s, case in SEQEVAL.items() for mode in ("default", "strict") if mode in case],
)
def test_values_are_seqevals_on_ill_formed_tags(scheme, mode):
    case = SEQEVAL[scheme]
    tags, entities = (sentences(case["true"]), sentences(case["predicted"])), mode == "default" or mode
    for name, expected in case[mode].items():
        average = name.removesuffix(" avg") if "avg" in name else None
        result = ff.evaluate(*tags, entities=entities, average=average)
        found = result if average else result.per_class[name]
        assert [found[each].value for each in ("precision", "recall", "f1")] == pytest.approx(
            [expected[each] for each in ("precision", "recall", "f1-score")]
        )
    assert result.rows == expected["support"]


def test_bilou_is_bioes_in_other_letters():
    case = SEQEVAL["IOBES"]
    tags = [sentences(case[side].replace("E-", "L-").replace("S-", "U-")) for side in ("true", "predicted")]
    found = ff.evaluate(*tags, entities=True)["f1"].value
    assert found == pytest.approx(case["default"]["micro avg"]["f1-score"])


def test_strict_ioe1_keeps_every_well_formed_entity():
    result = ff.evaluate(sentences("E-X I-X O I-Y"), sentences("E-X I-X O E-Y"), entities="strict")
    assert counts(result) == {"X": [2, 0, 0], "Y": [0, 0, 1]}


def test_a_slip_in_the_truth_does_not_change_its_scheme():
    true = sentences("I-X O I-Y|" * 10 + "B-X")
    assert ff.evaluate(true, true, entities="strict").rows == 20


def test_an_entity_ends_with_its_sentence():
    result = ff.evaluate(sentences("O B-X|I-X O"), sentences("O B-X|B-X O"), entities=True)
    assert counts(result) == {"X": [2, 0, 0]}


LOGITS = 5 * np.eye(len(TAGS))[np.maximum(padded(SAID), 0)] - 2
NUMBERED = {"classes": TAGS, "ignore": -100}
FORMS = {
    "lists": lambda: ((TRUE, SAID), {}),
    "tuples and arrays": lambda: ((tuple(map(tuple, TRUE)), [*map(np.array, SAID)]), {}),
    "series": lambda: ((pd.Series(TRUE), pd.Series(SAID)), {}),
    "numbers": lambda: ((padded(TRUE), padded(SAID)), NUMBERED),
    "id2label": lambda: (
        (padded(TRUE).tolist(), padded(SAID)),
        NUMBERED | {"classes": dict(enumerate(TAGS))},
    ),
    "logits": lambda: ((padded(TRUE), None, LOGITS), NUMBERED),
    "logits as predictions": lambda: ((padded(TRUE), LOGITS), NUMBERED),
    "channels first": lambda: ((padded(TRUE), None, LOGITS.transpose(0, 2, 1)), NUMBERED),
    "flat logits": lambda: (
        (padded(TRUE).ravel(), None, LOGITS.reshape(-1, len(TAGS))),
        NUMBERED | {"cluster": np.arange(4).repeat(5)},
    ),
    "a token a row": lambda: ((ROWS["label"], ROWS["prediction"]), {"cluster": ROWS["sentence"]}),
    "frame": lambda: (("label", "prediction"), {"data": pd.DataFrame(ROWS)}),
    "frame of lists": lambda: (
        ("t", "p"),
        {"data": pd.DataFrame({"t": TRUE, "p": SAID, "sentence": "same"})},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_answer(form):
    arguments, options = FORMS[form]()
    result = ff.evaluate(*arguments, entities=True, **options)
    assert counts(result) == COUNTS
    assert result["f1"] == ff.evaluate(TRUE, SAID, entities=True)["f1"]


@pytest.mark.parametrize("form", ["lists", "id2label", "logits", "channels first", "a token a row"])
def test_batches_give_what_one_call_does(form):
    arguments, options = FORMS[form]()
    cluster, expected = options.get("cluster"), ff.evaluate(*arguments, entities="strict", **options)
    parts = [
        ff.Accumulator(entities="strict", **{n: v for n, v in options.items() if n != "cluster"})
        for _ in "ab"
    ]
    for seen, rows in zip([*parts, parts[1]], (slice(0, 1), slice(1, 1), slice(1, None)), strict=True):
        seen.update(
            *(None if each is None else each[rows] for each in arguments), cluster=cluster and cluster[rows]
        )
    result = ff.evaluate(pickle.loads(pickle.dumps(sum(parts))))
    assert (counts(result), result["f1"], sum(parts).rows) == (COUNTS, expected["f1"], 12)
    assert [each["sentence"] for each in result.mistakes()] == [
        each["sentence"] for each in expected.mistakes()
    ]


def test_batches_with_weights_and_documents():
    seen = ff.Accumulator(entities=True, average="macro", metrics=["f1"])
    seen.update(TRUE[:1], SAID[:1], weights=[3], cluster=["a"])
    with pytest.raises(ff.InputError, match="with all or none"):
        seen.update(TRUE[1:], SAID[1:])
    with pytest.raises(ff.InputError, match="strata= does not apply"):
        seen.update(TRUE[1:], SAID[1:], strata=[1, 1, 1])
    seen.update(TRUE[1:], SAID[1:], weights=[1, 1, 1], cluster=list("abc"))
    whole = ff.evaluate(
        TRUE, SAID, entities=True, average="macro", weights=[3, 1, 1, 1], cluster=list("aabc")
    )
    assert dict(ff.evaluate(seen)) == {"f1": whole["f1"]}
    with pytest.raises(ff.InputError, match="no summary"):
        seen.summary()
    seen.reset()
    with pytest.raises(ff.InputError, match="no rows yet"):
        ff.evaluate(seen)


def conll(separator=" ", sides=(TRUE, SAID), middle=""):
    blocks = [
        "".join(separator.join([f"w,{middle}", *tags]) + "\n" for tags in zip(*each, strict=True))
        for each in zip(*sides, strict=True)
    ]
    return "\n".join(blocks)


FILES = {
    "conlleval": conll(),
    "documents": "-DOCSTART- -X- O O\n\n" + conll(middle=" NN") + "\n\n",
    "tabs and comments": "# id = 1\n" + conll("\t", middle=" two words").replace("\n", "\r\n"),
    "header": "word\tgold\tpred\n" + conll("\t"),
    "csv": pd.DataFrame(ROWS).to_csv(index=False),
    "spaced csv": pd.DataFrame(ROWS).to_csv(index=False).replace(",", ", ").replace("\nb", "\n\nb", 1),
    "json": pd.DataFrame({"label": TRUE, "prediction": SAID}).to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("form", FILES)
def test_files(form):
    Path("tags").write_bytes(FILES[form].encode())
    found = as_json("evaluate tags --entities")
    assert (found["kind"], found["rows"], found["metrics"]["f1"]["value"]) == ("entity", 4, 0.25)
    assert (found["sentences"], [*found["mistakes"].values()]) == (4, [1, 1, 1, 1])
    assert "in 4 sentences" in run("evaluate tags --entities --strict").stdout


def test_a_file_of_numbers():
    pd.DataFrame({"label": padded(TRUE).tolist(), "logits": LOGITS.tolist()}).to_json(
        "tags.jsonl", orient="records", lines=True
    )
    line = f"evaluate tags.jsonl --entities --score logits --classes {','.join(TAGS)} --ignore -100"
    assert as_json(line)["metrics"]["f1"]["value"] == 0.25


def test_the_truth_and_each_model_in_conll_files_of_their_own():
    chunks = [["B-NP"] * len(each) for each in TRUE]
    Path("gold.txt").write_text(conll(sides=(chunks, TRUE)))
    Path("said.txt").write_text(conll(sides=[SAID]))
    Path("best.txt").write_text(conll(sides=[TRUE]))
    assert "--prediction" in refusal("evaluate gold.txt --entities")
    line = "gold.txt --join said.txt --on row_number --entities"
    assert (
        as_json(f"evaluate {line} --label gold.label --prediction said.label")["metrics"]["f1"]["value"]
        == 0.25
    )
    board = as_json(f"leaderboard {line} --join best.txt --label label --prediction label")
    assert {name: own["metrics"]["f1"]["value"] for name, own in board["models"].items()} == {
        "best": 1,
        "said": 0.25,
    }


def test_a_table_of_letters_is_no_conll_file():
    Path("sizes.tsv").write_text("label\tprediction\nS\tS\n\nL\tS\nL\tL\n")
    assert ff.evaluate("label", "prediction", data="sizes.tsv", positive="L").rows == 3
    assert "sentence" not in refusal("evaluate sizes.tsv --label size")


def test_a_conll_line_that_lacks_a_tag_is_refused():
    Path("tags").write_text(conll() + "\nword O\n")
    assert "Token 13 of tags has 2 columns" in refusal("evaluate tags --entities")


def test_mistakes_have_a_kind_a_sentence_and_positions():
    result = ff.evaluate(TRUE, SAID, entities=True)
    assert "Mistakes: 1 wrong type, 1 wrong boundary, 1 missed, 1 spurious" in str(result)
    keys = "mistake", "sentence", "true", "start", "end", "predicted", "predicted_start", "predicted_end"
    assert [tuple(map(each.get, keys)) for each in result.mistakes()] == [
        ("wrong type", 0, "LOC", 3, 4, "ORG", 3, 4),
        ("wrong boundary", 1, "ORG", 0, 2, "ORG", 0, 1),
        ("missed", 2, "LOC", 0, 1, None, None, None),
        ("spurious", 2, None, None, None, "PER", 2, 3),
    ]
    # Ignored tokens keep their places.
    assert ff.evaluate(padded(TRUE), LOGITS, entities=True, **NUMBERED).mistakes()[0]["start"] == 4


def test_the_file_of_mistakes():
    Path("tags.conll").write_text(conll())
    run("evaluate tags.conll --entities --wrong-rows wrong.csv --id word")
    wrong = pd.read_csv("wrong.csv")
    assert wrong[["row", "sentence"]].to_numpy().tolist() == [[4, 1], [5, 2], [8, 3], [10, 3]]
    assert {*wrong.word} == {"w,"}


def test_nothing_that_needs_true_negatives_is_shown():
    result = ff.evaluate(TRUE, SAID, entities=True, metrics="all", beta=2)
    assert [*result] == ["f1", "precision", "recall", "jaccard", "fnr", "fbeta"]
    assert result["jaccard"].value == pytest.approx(1 / 7)
    assert all(
        math.isnan(each.no_skill) for own in (result, *result.per_class.values()) for each in own.values()
    )
    assert result.confusion is None
    assert "samples" not in str(result)
    for name in ("accuracy", "specificity", "mcc", "roc_auc", "hamming_loss"):
        with pytest.raises(ff.InputError, match=f"{name} cannot be measured on entities"):
            ff.evaluate(TRUE, SAID, entities=True, metrics=[name])


def test_a_formula_of_ones_own():
    @ff.metric(better="lower", bounds=(0, math.inf))
    def errors_per_entity(tp, fp, fn):
        return (fp + fn) / (tp + fn)

    assert (
        ff.evaluate(TRUE, SAID, entities=True, metrics=[errors_per_entity])["errors_per_entity"].value == 1.5
    )


def test_models_are_paired_though_each_marks_other_spans():
    models = {"said": SAID, "none": [["O"] * len(each) for each in TRUE], "best": TRUE}
    found = ff.compare(TRUE, models, entities=True)
    assert [found[name]["f1"].value for name in ("none", "best")] == [-0.25, 0.75]
    assert "on f1" in found.verdicts["best"]
    assert [counts(found.models["said"]), found.models["best"].mistakes()] == [COUNTS, []]
    board = ff.leaderboard(TRUE, models, entities=True)
    assert (board.best, board.to_dict()["problem"]) == ("best", "entity")
    assert "4 entities of 3 types in 4 sentences" in str(board)


def test_slices_weights_and_documents():
    result = ff.evaluate(
        TRUE, SAID, entities=True, by=list("xxyz"), weights=[3, 1, 1, 1], cluster=list("aabb")
    )
    assert result["f1"].value == 2 * 3 / (8 + 8)
    assert {key: own.rows for key, own in result.slices.items()} == {"x": 3, "y": 1, "z": 0}
    assert [each["mistake"] for each in result.slices["y"].mistakes()] == ["missed", "spurious"]


def test_every_view():
    result = ff.evaluate(TRUE, SAID, entities=True, by=list("xxyy"))
    for each in (result, ff.compare(TRUE, {"a": SAID, "b": TRUE}, entities=True)):
        assert "1 wrong boundary" in each.to_html()
        assert "Each type" in each.to_html()
        assert "4 entities" in each.methods()
        assert str(pickle.loads(pickle.dumps(each))) == str(each)
    assert result.flat()["class/PER/recall"] == 1
    assert result.check("f1 >= 0.25", "recall[PER] > 0.9").passed
    assert ff.plan("f1", pilot=result, margin=0.05).clusters > 4


@pytest.mark.parametrize(
    ("true", "said", "f1"),
    [
        ("O O|O", "O O|O", math.nan),
        ("O O|O", "B-X O|O", 0),
        ("B-X O|O", "O O|O", 0),
        ("B I O|B", "B I O|O", 2 / 3),
    ],
)
@pytest.mark.parametrize("entities", [True, "strict"])
def test_a_tiny_batch_is_measured(true, said, f1, entities):
    result = ff.evaluate([*sentences(true), []], [*sentences(said), []], entities=entities)
    assert result["f1"].value == pytest.approx(f1, nan_ok=True)
    assert "Entity evaluation" in result.to_html()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((TRUE[0], SAID[0]), {}, "where each sentence ends"),
        ((TRUE, SAID[::-1]), {}, "At position 0"),
        ((TRUE, [*SAID[:3], ["O", "PER"]]), {}, "'PER' at position 3, which is no tag"),
        ((TRUE, [*SAID[:3], ["O", "B-per"]]), {}, "differ only by case"),
        ((TRUE, [*SAID[:3], ["O", None]]), {}, "missing value"),
        ((padded(TRUE), padded(SAID)), {"classes": TAGS}, "give ignore=-100"),
        ((padded(TRUE), padded(SAID)), {"ignore": -100}, "as classes="),
        ((padded(TRUE), LOGITS), NUMBERED | {"classes": TAGS[1:]}, "6 scores for each token"),
        ((["B-X", "O", "I-X"], ["O"] * 3), {"cluster": [1, 2, 1]}, "starts again at position 2"),
        ((TRUE, SAID), {"entities": "IOB2"}, "must be True or 'strict'"),
        ((TRUE, SAID), {"positive": "PER"}, "positive= does not apply"),
        ((TRUE, SAID), {"average": "samples"}, "average= must be"),
        ((TRUE, [*SAID[:3], ["O", "S-PER"]]), {"entities": "strict"}, "Write all in one scheme"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.evaluate(*arguments, **{"entities": True} | options)


def test_a_report_on_tags_says_that_it_counts_tokens():
    assert "counting tokens and not entities" in str(ff.evaluate(TRUE, SAID, flatten=True)).partition("\n")[0]
    assert "tokens" not in str(ff.evaluate(list("BOSLB"), list("BOSLL")))


@pytest.mark.simulation
def test_intervals_cover():
    """Sentences differ in how hard they are, so their entities go right or wrong together."""
    draw, covered = np.random.default_rng(0), 0
    for _ in range(300):
        is_entity = draw.random((60, 8)) < 0.4
        is_found = is_entity & (draw.random((60, 8)) < draw.beta(1.4, 0.6, (60, 1)))
        found = ff.evaluate(is_entity * 1, is_found * 1, classes=["O", "B-X"], entities=True)["f1"]
        covered += found.low <= 2 * 0.7 / 1.7 <= found.high
    assert covered >= 0.92 * 300


def test_a_lone_type_has_an_f1_as_sure_as_its_precision_and_recall():
    """Its only negatives are the spurious spans, here in two sentences."""
    truth = [["B-PER", "O", "B-PER", "O"]] * 17
    said = [["O", "B-PER", "O", "B-PER"], ["O", "B-PER", "B-PER", "O"], *truth[2:]]
    found = ff.evaluate(truth, said, entities=True).per_class["PER"]
    assert found["f1"].low == pytest.approx(found["recall"].low, abs=0.05)
