import datetime
import enum
import hashlib
import json
import os
import pickle
import struct
import uuid
from decimal import Decimal

import numpy as np
import pytest
from summary_bytes import FROZEN, VERSION_1, VERSION_2, VERSION_3, frozen_fields, packed, sealed, unpacked
from summary_cases import assert_same, case, every_case, one_call

import fourfold as ff
from fourfold.results.summary import average_of, core_of, wrap
from fourfold.summaries.saved import container, reading

EXPECTED = json.loads((VERSION_1 / "expected.json").read_text())
EXPECTED_2 = json.loads((VERSION_2 / "expected.json").read_text())
TABLE = ff.Confusion(tp=1, fp=2, fn=3, tn=4)


def reloaded(summary, path):
    summary.save(path)
    return ff.load(path)


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(ff.InputError, match=r"day\.ffs") as caught:
        ff.load(path)
    return str(caught.value)


@every_case
@pytest.mark.slow
def test_a_round_trip_changes_nothing(shape, design, path):
    summary = one_call(*case(shape, design))
    assert_same(reloaded(summary, path), summary)


def test_every_kind_has_a_frozen_file():
    assert sorted(EXPECTED) == FROZEN
    assert {frozen_fields(name)["kind"] for name in FROZEN} == set(reading.READERS)


@pytest.mark.parametrize("folder", [VERSION_1, VERSION_3], ids="13")
@pytest.mark.parametrize("name", FROZEN)
def test_files_of_every_kind_are_read_for_good(name, folder):
    summary, values = ff.load(folder / f"{name}.ffs"), EXPECTED[name]["values"]
    result = ff.evaluate(summary, metrics=list(values))
    assert {metric: result[metric].value for metric in values} == pytest.approx(values, abs=1e-12)
    rows = {key: np.array(v) if key.startswith("y_") else v for key, v in EXPECTED[name]["rows"].items()}
    again = one_call(rows, {})
    # These files lack the range of the weights, by which an interval goes.
    assert_same(summary, wrap(core_of(again), average_of(again)))


@pytest.mark.parametrize("name", EXPECTED_2)
def test_version_2_files_are_read_for_good(name, path):
    (metric, asked, value), frozen = EXPECTED_2[name].values(), VERSION_2 / f"{name}.ffs"
    assert ff.evaluate(ff.load(frozen), metrics=[metric], **asked)[metric].value == pytest.approx(value)
    assert_same(reloaded(ff.load(frozen), path), ff.load(frozen))


def test_a_merged_file_of_version_3_is_read_for_good():
    week = VERSION_3 / "merged_answers.ffs"
    assert ff.load(week).answer_rate == pytest.approx(6 / 8)
    with pytest.raises(ff.InputError, match="would count twice"):
        ff.merge([week, VERSION_3 / "answers.ffs"])


@pytest.mark.parametrize(("version", "folder"), [(2, VERSION_2), (3, VERSION_3)], ids="23")
def test_every_added_field_has_a_frozen_file(version, folder):
    fields = {field for each in folder.glob("*.ffs") for field in unpacked(each.read_bytes())}
    assert fields >= container.ADDED_FIELDS[version]


@pytest.mark.parametrize("name", [name for name in FROZEN if name.endswith("clusters")])
def test_a_cluster_is_one_in_every_version_and_in_memory(name):
    rows = {key: np.array(v) if key.startswith("y_") else v for key, v in EXPECTED[name]["rows"].items()}
    live = one_call(rows, {})
    merged = ff.merge([VERSION_1 / f"{name}.ffs", VERSION_3 / f"{name}.ffs"]) + live
    assert_same(merged, live + live + live)


@pytest.mark.parametrize(
    ("name", "of_version_2"),
    [
        ("ranking", "ignore"),
        ("multiclass_confusion", "background"),
        ("multilabel_confusion", "ignored_cells"),
        ("multilabel_ranking", "ignored_scored_cells"),
    ],
)
def test_files_of_all_three_versions_merge(name, of_version_2):
    second = VERSION_2 / f"{of_version_2}.ffs"
    rows = {key: np.array(v) if key.startswith("y_") else v for key, v in EXPECTED[name]["rows"].items()}
    merged = ff.merge([VERSION_1 / f"{name}.ffs", second, VERSION_3 / f"{name}.ffs"])
    assert merged.rows == 16 + unpacked(second.read_bytes())["rows"]
    assert_same(merged, one_call(rows, {}) + ff.load(second) + one_call(rows, {}))


def test_a_cluster_of_version_2_is_one_with_its_digest(path):
    old = VERSION_2 / "weighted_clusters.ffs"
    ff.confusion([1, 0], [1, 1], weights=[0.5, 2], cluster=[19, 20]).save(path)
    ff.merge([old, path]).save(both := path.with_name("both.ffs"))
    assert unpacked(old.read_bytes())["cluster_names"].tolist() == [*range(20)]
    assert len(unpacked(both.read_bytes())["cluster_digests"]) == 21


def test_digests_are_as_documented(path):
    for names, texts, bit in (
        (["MRN-7", "é"], [b'"MRN-7"', b'"\\u00e9"'], 0),
        ([7.0, 0.5], [b"7", b"0.5"], 1),
    ):
        ff.confusion([1, 0], [1, 1], cluster=names).save(path)
        hashes = [int.from_bytes(hashlib.sha256(text).digest()[:8], "little") for text in texts]
        assert {*unpacked(path.read_bytes())["cluster_digests"].tolist()} == {h & ~1 | bit for h in hashes}


@pytest.mark.parametrize("shape", ["binary", "scores", "classes", "matrix", "multilabel"])
@pytest.mark.parametrize("names", [[f"ada{n}@example.org" for n in range(6)], [*range(70707070, 70707076)]])
def test_no_cluster_is_saved_by_name(shape, names, path):
    columns = case(shape)[0] | {"cluster": np.repeat(names, 10)}
    abstain = {"abstain": columns["y_pred"][0]} if shape == "classes" else {}
    one_call(columns, abstain).save(path)
    content = path.read_bytes()
    assert not any(each in content for each in (b"ada", b"70707070", struct.pack("<i", 70707070)))


@pytest.mark.parametrize(
    "same", [[7, 8], [7.0, 8.0], np.array([7, 8], np.uint8), [Decimal(7), Decimal("8.0")]]
)
def test_equal_numbers_are_one_cluster_once_saved(same, path):
    table = ff.confusion([1, 0], [1, 1], cluster=[7, 8])
    assert_same(reloaded(ff.confusion([1, 0], [1, 1], cluster=same), path) + table, table + table)
    with pytest.raises(ff.InputError, match="Use one type for all"):
        ff.load(path) + ff.confusion([1, 0], [1, 1], cluster=["7", "8"])


def test_files_are_laid_out_as_documented(path):
    ff.ranking(["b", "a", "b", "b"], [0.5, 0.5, 0.25, 0.5], positive="b").save(path)
    fields = {"kind": "ranking", "rows": 4, "positive": "b", "negative": "a"}
    arrays = {"scores": np.array([0.5, 0.25]), "totals": np.array([[2, 1], [1, 0]], np.uint8)}
    content = path.read_bytes()
    marks = unpacked(content)["parts"]
    np.testing.assert_equal(unpacked(content), fields | arrays | {"parts": marks})
    (length,) = struct.unpack_from("<Q", content, 24)
    data = struct.pack("<2d4BQ", 0.5, 0.25, 2, 1, 1, 0, *marks)
    assert content == sealed(content[32 : 32 + length], data, version=3)
    path.write_bytes(packed(fields | arrays | {"totals": arrays["totals"].astype(np.int64)}))
    assert ff.load(path).roc_auc == pytest.approx(1 / 3)


@pytest.mark.parametrize("design", ["plain", "weights", "weights+counts+cluster"])
def test_summaries_taken_from_others_can_be_saved(design, path):
    ranked, classes, matrix, labels = (
        one_call(*case(shape, design)) for shape in ("scores", "classes_invalid", "matrix", "multilabel")
    )
    taken = [ranked.at(0.5), ranked.at(9), classes["dog"], matrix[1], labels[2]]
    for summary in (*taken, classes.average("micro"), matrix.average("weighted"), labels.average("samples")):
        assert_same(reloaded(summary, path), summary)
    assert reloaded(classes.average("micro"), path).f1 == classes.average("micro").f1


@pytest.mark.parametrize("cells", [(0, 0, 0, 0), (0.25, 0, 0.1, 0), (2**62, 1, 2**61, 3), (1e300, 1, 2, 3)])
def test_typed_tables_are_saved_exactly(cells, path):
    table = reloaded(ff.Confusion(**dict(zip(("tp", "fp", "fn", "tn"), cells, strict=True))), path)
    assert (table.tp, table.fp, table.fn, table.tn, table.positive) == (*cells, None)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.float32, ">f8", np.longdouble])
def test_scores_of_every_dtype(dtype, path):
    scores = np.array([[0.7, 1], [0, 0.7], [1, 0], [0.7, 0.7]]).astype(dtype)
    for summary in (ff.ranking([1, 0, 1, 0], scores[:, 0]), ff.ranking([1, 0, 1, 0], scores)):
        assert_same(reloaded(summary, path), summary)


def test_float32_scores_still_pass_their_own_threshold(path):
    ranked = ff.ranking([1, 1, 0], np.array([np.inf, 0.7, -np.inf], np.float32))
    assert reloaded(ranked, path).at(0.7) == ff.Confusion(tp=2, fp=0, fn=0, tn=1)


@pytest.mark.parametrize("weights", [[5e-324] * 4, [1e307] * 4, [1e300, 1e-300, 1, 1e-160]])
@pytest.mark.parametrize("cluster", [None, [1, 1, 2, 3]])
def test_extreme_weights_are_not_taken_for_damage(weights, cluster, path):
    design = {"weights": weights, "cluster": cluster}
    for summary in (
        ff.confusion([1, 0, 1, 0], [1, 0, 0, 1], **design),
        ff.confusion([1, 0, 2, 0], [1, 0, 0, 1], **design),
        ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1], **design),
    ):
        assert reloaded(summary, path) == summary
        assert reloaded(summary + summary, path) == summary + summary


@pytest.mark.parametrize(
    "labels",
    [
        ["", "é\n\0\ud800", "=1+1"],
        [-(2**70), 0, 2**70],
        [b"\xff", b"a", b""],
        [datetime.date(2026, 1, day) for day in (1, 2, 3)],
        [datetime.datetime(2026, 1, 1, hour, tzinfo=datetime.UTC) for hour in (1, 2, 3)],
        [datetime.time(hour) for hour in (1, 2, 3)],
        [uuid.UUID(int=number) for number in (1, 2, 3)],
        [Decimal(number) for number in (1, 2, 3)],
        [0.5, 1.5, np.inf],
        [("a", 1), ("a", 2), ("b", None)],
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_saved_clusters_match_their_names(labels, path):
    table = ff.confusion([1, 0, 1], [1, 1, 0], cluster=np.fromiter(labels, object))
    # Were a name to change, the sum would have more than three clusters.
    assert_same(reloaded(table, path) + table, table + table)


def test_a_label_that_cannot_be_saved_is_refused(path):
    colors = list(enum.Enum("Color", "RED GREEN BLUE"))
    with pytest.raises(ff.InputError, match="of type Color"):
        ff.confusion(colors, colors).save(path)
    assert not list(path.parent.iterdir())


def test_a_file_cut_anywhere_is_refused(path):
    content = (VERSION_1 / "ranking.ffs").read_bytes()
    assert "is empty" in refusal(path, b"")
    for size in range(1, len(content)):
        assert "cut short" in refusal(path, content[:size])
    assert "too long" in refusal(path, content + content)


def test_a_change_to_any_byte_is_noticed(path):
    content = (VERSION_1 / "ranking.ffs").read_bytes()
    for place, byte in enumerate(content):
        assert "damaged" in refusal(
            path, content[:place] + bytes([byte ^ 1 << place % 8]) + content[place + 1 :]
        )


def test_a_newer_file_asks_for_an_upgrade(path):
    message = refusal(path, sealed(b"whatever version 4 holds", version=4))
    assert "version 4 of the format" in message
    assert "Upgrade fourfold" in message


@pytest.mark.parametrize("content", [b"label,score\n1,0.5\n", pickle.dumps(TABLE)], ids=["csv", "pickle"])
def test_other_files_are_refused(content, path):
    assert "is not a saved summary" in refusal(path, content)


def test_paths_that_lead_to_no_file(path):
    for bad, message in (
        (path, "No such file"),
        (path.parent, "use merge"),
        (3, "needs a path"),
        ("-", "Name"),
    ):
        with pytest.raises(ff.InputError, match=message):
            ff.load(bad)
    for bad, message in ((path / "x.ffs", "no folder"), (path.parent, "is a folder"), (None, "needs a path")):
        with pytest.raises(ff.InputError, match=message):
            TABLE.save(bad)
    with pytest.raises(ff.InputError, match=r"fourfold\.load\(path\)"):
        ff.evaluate(path)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left"), ff.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_old_file_and_no_other(fault, raised, path, monkeypatch):
    TABLE.save(path)

    def fail(descriptor):
        assert os.fstat(descriptor).st_size > 0
        assert ff.load(path) == TABLE
        # A merge of the folder, meanwhile, does not see the draft.
        assert ff.merge(path.parent) == TABLE
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        (TABLE + TABLE).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert ff.load(path) == TABLE
