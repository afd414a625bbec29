"""Files as other programs leave them give the right rows, or a refusal that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import zstandard
from command_line import as_json
from command_line import refusal as command_refusal
from table_reading import load, read, refusal, saved, workbook, written

import fourfold as ff
from fourfold import progress
from fourfold.measure.distributed import disk
from fourfold.sources import open_table

pytestmark = pytest.mark.slow

BIG = 2**60
CSV = b"label,score\n1,0.9\n0,0.25\n"
CLEAN = [[1, 0], [0.9, 0.25]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def value(metric, data, **options):
    options = {"y_score": None if "y_pred" in options else "score"} | options
    return ff.evaluate("label", data=data, metrics=[metric], **options)[metric].value


def test_ids_on_which_duckdbs_hash_collides():
    ids = [f"img_{image:04d}_slice{part:02d}.png" for part in range(10) for image in range(100)]
    assert read(saved("a.csv", id=[*ids, None, *ids], n=range(2001)), [], [], ["id"]) == [[*ids, None, *ids]]
    saved("b.csv", id=ids[::-1], score=range(1000)[::-1])
    assert read(saved("a.csv", id=ids), [], join="b.csv", on="id") == [list(range(1000))]


@pytest.mark.parametrize("late", [[], [None], ["new"], [None, "it's new", "k3"]])
def test_many_texts_that_the_first_rows_all_show_but_for_late_ones(late):
    texts = [f"k{n % 50}" + "é'\\" * (n % 50 == 7) for n in range(3000)] + late
    path = saved("a.csv", text=texts, n=range(len(texts)))
    assert read(path, ["text"], [], ["text"]) == [texts, texts]


def test_gaps_keep_their_rows_across_row_groups():
    scores = [None if n // 1300 == 1 else [n, 0.5] for n in range(3000)]
    pq.write_table(pa.table({"score": scores}), "a.parquet", row_group_size=1000)
    assert read("a.parquet", []) == [scores]


def test_a_lookup_keeps_the_order_of_many_row_groups():
    ids = np.random.default_rng(0).integers(50_000, size=300_000).astype(str)
    pq.write_table(pa.table({"id": np.strings.add("u", ids)}), "a.parquet", row_group_size=10_000)
    column = load("a.parquet", keys=["id"])[0].keys["id"]
    assert np.array_equal(np.array(column.levels)[column.values], np.strings.add("u", ids))


@pytest.mark.parametrize(
    "compress",
    [
        lambda text: gzip.compress(text, 0),
        zstandard.ZstdCompressor(write_checksum=True).compress,
        lzma.compress,
        lambda text: bz2.compress(text[:400_000], 1) + bz2.compress(text[400_000:], 1),
    ],
)
def test_one_changed_byte_in_a_compressed_file(folder, compress):
    scores = np.random.default_rng(0).random(40_000).tolist()
    packed = bytearray(compress(("label,score\n" + "".join(f"1,{s}\n" for s in scores)).encode()))
    assert read(written(folder / "a", bytes(packed)))[1] == scores
    packed[packed.rfind(b"BZh1") + 5 if packed.startswith(b"BZh") else -100] ^= 1
    assert "damaged" in refusal(written(folder / "a", bytes(packed)))


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress, gzip.compress])
def test_a_short_last_stream_is_read_or_refused(folder, compress):
    first, last = compress(CSV), compress(b"1,0.125\n")
    for padding in (b"", bytes(4)):
        assert read(written(folder / "a", first + padding + last + padding))[1] == [*CLEAN[1], 0.125]
    for damaged in (b"?" + last[1:], last[:-3], last[:2]):
        assert "damaged" in refusal(written(folder / "a", first + damaged))


def test_compressed_files_of_every_format(folder):
    parquet = (folder / saved("a.parquet", label=CLEAN[0], score=CLEAN[1])).read_bytes()
    assert read(written(folder / "a.parquet.gz", gzip.compress(parquet))) == CLEAN
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0abcd"
    assert read(written(folder / "a.zst", skippable + zstandard.compress(CSV))) == CLEAN
    long = CSV + b"1,0.5\n" * 500 + b"Total,251\n"
    assert "sums up the others" in refusal(written(folder / "a.gz", gzip.compress(long)))


@pytest.mark.parametrize(
    ("sign", "kind"),
    [("_delta_log/0.json", "a Delta"), ("metadata/v1.metadata.json", "an Iceberg"), (".hoodie/x", "a Hudi")],
)
def test_tables_that_keep_deleted_rows(folder, sign, kind):
    files = [saved(f"lake/t/data/{name}.parquet", label=CLEAN[0], score=CLEAN[1]) for name in ("old", "new")]
    written(folder / "lake/t" / sign, "{}")
    for given in ("lake", "lake/t", "lake/t/data", "lake/**/*.parquet", files):
        assert refusal(given).startswith(f"t is {kind} table")
    assert read(files[1]) == CLEAN


def test_bookkeeping_is_not_data(folder):
    written(folder / "out/_day=1/part-0.csv", CSV)
    strays = ["out/_temporary/0/part-1.csv", "out/_day=1/_metadata", "out/_day=1/~$a.csv", "out/_SUCCESS"]
    for stray in strays:
        written(folder / stray, CSV)
    for given in ("out", "out/*", "out/**", "out/**/*.csv", "out/*/*"):
        assert read(given, keys=["_day"]) == [*CLEAN, [1, 1]]
    expanded_by_a_shell = ["out/_day=1/part-0.csv", *strays]
    assert read(expanded_by_a_shell) == read("out/_temporary/*/*.csv") == read(strays[0]) == CLEAN
    assert load(expanded_by_a_shell)[1][0].startswith("Skipped 'out/_temporary/0/part-1.csv'")
    assert read(written(folder / "_mine.csv", CSV).with_name("*.csv")) == CLEAN


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_a_folder_with_a_pipe_and_links_to_itself(folder):
    written(folder / "out/a.csv", CSV)
    os.mkfifo("out/pipe")
    for name in "bc":
        os.symlink(".", f"out/{name}")
    assert read("out") == CLEAN


@pytest.mark.parametrize("step", ["Counting", "Splitting by score"])
def test_a_file_replaced_between_passes(monkeypatch, step):
    monkeypatch.setattr(disk.Disk, "is_needed", lambda *_: True)
    saved("a.parquet", label=[1, 0], score=[0.9, 0.1])
    other = saved("b.parquet", label=[1, 0], score=[0.1, 0.9])
    token = progress.listener.set(lambda doing, _: doing == step and os.replace(other, "a.parquet"))
    try:
        with pytest.raises(ff.InputError, match=r"a\.parquet changed while it was being read"):
            ff.evaluate("label", y_score="score", data="a.parquet")
    finally:
        progress.listener.reset(token)


def test_a_file_rewritten_once_it_is_open(folder):
    with open_table(written(folder / "a.csv", CSV)) as table:
        written(folder / "a.csv", "score,label\n0.5,1\n")
        with pytest.raises(ff.InputError, match="changed while"):
            table.read(numbers=["score"])


@pytest.mark.parametrize(
    "other", [np.uint64([2, 3]), np.float64([2, 3]), np.float32([2, 3]), ["2", "3.0"], np.int8([-2, 3])]
)
def test_long_integers_across_files(anywhere, other):
    name = "b.csv" if isinstance(other, list) else "b.parquet"
    files = [saved("a.parquet", label=[1, 0], score=[BIG + 1, BIG]), saved(name, label=[0, 0], score=other)]
    assert value("roc_auc", files) == value("roc_auc", files[::-1]) == 1
    assert len(ff.evaluate("label", y_score="score", data=files, by="score").slices) == 4


def test_long_integers_that_no_type_holds_are_refused(anywhere):
    large = [BIG + 256, BIG + 1, BIG]
    files = [saved("a.parquet", label=[1, 1, 0], score=large), saved("b.parquet", label=[0], score=[0.5])]
    in_text = (saved(f"{n}.csv", label=[1, 1, 0, 0], score=[*large, n]) for n in (0.5, 2**64 + 1))
    for data in (files, *in_text):
        with pytest.raises(ff.InputError, match=r"integers above 2\^53"):
            value("roc_auc", data)
    assert value("roc_auc", saved("a.csv", label=[1, 0, 0], score=[BIG + 1, BIG, "2.0"])) == 1


@pytest.mark.parametrize("kinds", ["f2", "f2 f4", "f4 f8", "f8 f2 f4", "f4 csv"])
@pytest.mark.parametrize("threshold", [0.1, 0.7, 0.9])
def test_floats_of_any_width_pass_their_own_threshold(anywhere, kinds, threshold):
    scores = [threshold, threshold - 0.001]
    files = [
        saved("a.csv", label=[1, 0], score=scores)
        if kind == "csv"
        else saved(f"{kind}.parquet", label=[1, 0], score=np.array(scores, kind))
        for kind in kinds.split()
    ]
    assert value("accuracy", files, threshold=threshold) == 1


def test_rows_of_spreadsheet_errors_are_missing_values():
    rows = [[], ["Title"], ["label", "score"], ["a", 0.9], [], ["#N/A", "#DIV/0!"], ["b", 0.2], ["#REF!"]]
    assert read(workbook(data=rows)) == [["a", None, "b", None], [0.9, None, 0.2, None]]
    assert load("a.xlsx")[1] == ["Skipped 1 line above the header of a.xlsx."]


@pytest.mark.parametrize(
    ("one", "zero", "gap"),
    [(1, 0, "NA"), ("1.0", "0.0", "nan"), ("TRUE", "FALSE", "NA"), ("Yes", "No", "NA"), (1, 0, "#REF!")],
)
def test_na_among_labels_that_are_not_words(anywhere, one, zero, gap):
    data = saved(
        "a.csv", label=[gap] * 7 + [one, zero, zero, one, one], pred=[gap] * 7 + [one, one, zero, one, gap]
    )
    result = ff.evaluate("label", "pred", data=data, missing="drop")
    assert (result.confusion, result.notes[0]) == (
        ff.Confusion(tp=2, fp=1, fn=0, tn=1), "Dropped 8 rows with a missing value."
    )  # fmt: skip
    with pytest.raises(ff.InputError, match=r"missing value .* at row 1 of a\.csv and in 6 more"):
        ff.evaluate("label", "pred", data=data)


def test_na_as_a_class_or_a_wrong_answer(anywhere):
    data = saved("a.csv", label=[1, 0, 1, 0, 1, 0, "NA", "NA"], pred=[1, 0, 1, 0, 1, 0, "NA", 1])
    assert value("accuracy", data, y_pred="pred", classes=["0", "1", "NA"]) == 7 / 8
    data = saved("a.csv", label=[1, 0, 1, 0, 1, 0, "NA", "EU"], pred=[1, 0, 1, 0, 1, 0, "NA", 1])
    assert value("accuracy", data, y_pred="pred", missing="drop") == 7 / 8
    data = saved("a.csv", label=[1, 0, 1, 0], pred=[1, 0, 1, "None"])
    assert value("accuracy", data, y_pred="pred", classes=[0, 1]) == 3 / 4


def test_parquet_columns_that_duckdb_renames():
    saved("a.parquet", nested=[{"score_1": [0]}], Score=[1], score=[2], score_1=[3], SCORE_1=[4])
    assert read("a.parquet", [], ["Score", "score", "score_1", "SCORE_1"]) == [[1], [2], [3], [4]]


@pytest.mark.parametrize(
    "form",
    [
        "tensor({})",
        "tensor({}, device='cuda:0', grad_fn=<SigmoidBackward0>)",
        "tensor([{}])",
        "np.float32({})",
        "tf.Tensor({}, shape=(), dtype=float32)",
        "Array({}, dtype=float32)",
        "[{}]",
    ],
)
def test_a_number_as_python_prints_it(form):
    data = saved("a.csv", label=["tensor(1)", "np.int64(0)", 1], score=[*map(form.format, CLEAN[1]), "NA"])
    assert read(data) == [[1, 0, 1], [0.9, 0.25, None]]


@pytest.mark.parametrize(
    "form",
    [
        "[{} {}]",
        "[ {}   \n {} ]",
        "[[{} {}]]",
        "({}, {})",
        "tensor([{}, {}], dtype=torch.float64)",
        "array([{}, {}], dtype=float32)",
        "[np.float64({}), np.float64({})]",
        "tf.Tensor([{} {}], shape=(2,), dtype=float32)",
    ],
)
def test_a_list_as_python_prints_it(anywhere, form):
    cells = [form.format(*row) for row in (("1.", "0."), (0.25, 0.75), ("5e-01", 0.5), ("nan", "nan"))]
    data = saved("a.csv", label=[0, 1, 1, 0, 1], score=[*cells, "NA"])
    assert value("log_loss", data, missing="drop") == pytest.approx(-np.log(0.75 * 0.5) / 3)


@pytest.mark.parametrize("cell", ["[0.1 ... 0.9]", "[0.1, high]", "[0,1 0,9]", "[[0.1], [0.9]]"])
def test_a_list_that_is_not_numbers_is_no_missing_value(cell):
    assert f"has {cell!r} at row 2" in refusal(saved("a.csv", label=[0, 1], score=["[0.5, 0.5]", cell]))


def test_mllib_vectors_in_parquet(anywhere):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.5, 0.25, 0.25]}
    sparse = {"type": 0, "size": 3, "indices": [1, 2], "values": [0.2, 0.8]}
    data = saved("a.parquet", label=[0, 1, 2, 0], score=[dense, sparse, sparse, None])
    assert value("log_loss", data, missing="drop") == pytest.approx(-np.log(0.5 * 0.2 * 0.8) / 3)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_a_value_inside_a_list(anywhere, folder, name):
    choices = [
        [{"message": {"content": c}, "p": [0.5, p]}] for c, p in zip("ABB", (0.9, 0.2, 0.1), strict=True)
    ]
    if name == "a.jsonl":
        written(
            folder / name,
            "\n".join(json.dumps({"label": a, "choices": c}) for a, c in zip("ABA", choices, strict=True)),
        )
    else:
        saved(
            name, label=list("ABA"), choices=choices if name == "a.parquet" else [*map(json.dumps, choices)]
        )
    assert value("accuracy", name, y_pred="choices.0.message.content", positive="A") == 2 / 3
    assert value("roc_auc", name, y_score="choices[0].p[1]", positive="A") == 0.5
    assert "has no column 'choices.1.p'" in refusal(name, ["choices.1.p"], [])


def test_a_value_inside_a_list_of_a_joined_file(folder):
    written(folder / "b.jsonl", '{"id": 2, "out": ["y"]}\n{"id": 1, "out": ["x"]}\n')
    assert read(saved("a.csv", id=[1, 2]), ["out.0"], [], join="b.jsonl", on="id") == [["x", "y"]]


def test_score_columns_named_after_yes_and_no(anywhere):
    data = saved("a.csv", label=["Yes", "No", "No"], p_Yes=[0.9, 0.2, 0.6], p_No=[0.1, 0.8, 0.4])
    assert value("log_loss", data, y_score=["p_Yes", "p_No"]) == pytest.approx(-np.log(0.9 * 0.8 * 0.4) / 3)


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([b"\xff\x00", b"\xfe\x00"]),
        pa.array([b"a ", b" a"]),
        pa.array([b"\x01\x00", b"\x01\x09"], pa.binary(2)),
        pa.array([uuid.UUID(int=n << 120).bytes for n in (200, 201)], pa.uuid()),
    ],
)
def test_binary_ids(anywhere, ids):
    data = saved("a.parquet", label=[b"no", b"yes"] * 2, score=[1, 2, 3, 4], id=ids.take([0, 0, 1, 1]))
    assert value("grouped_auc", data, query="id") == 1
    saved("b.parquet", id=ids, label=[0, 1])
    assert read("b.parquet", join={"id": ids[::-1], "score": [7, 8]}, on="id") == [[0, 1], [8, 7]]


@pytest.mark.parametrize("gap", ["\n", "  \n", "\n\n"])
def test_blank_lines_between_spaced_rows(folder, gap):
    assert read(written(folder / "a.txt", f"label score\n1 0.9\n{gap}0   0.25 \n{gap}")) == CLEAN


def test_quotation_marks_among_tokens(folder):
    text = "word gold pred\n" + "the O O\n" * 300 + '" O O\nRome LOC O\n" O O\n"New York" LOC LOC\n'
    assert read(written(folder / "a.txt", text), ["word"], [])[0][-4:] == ['"', "Rome", '"', "New York"]


def archive(mode):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=mode) as tar:
        member = tarfile.TarInfo("a.csv")
        member.size = len(CSV)
        tar.addfile(member, io.BytesIO(CSV))
    return stream.getvalue()


def bytes_from(write):
    write(stream := io.BytesIO(), pd.DataFrame({"label": [1]}))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"$FL2@(#) IBM SPSS STATISTICS\xff", "an SPSS file. Read it with pandas.read_spss()"),
        (bytes_from(lambda to, frame: frame.to_stata(to)), "a Stata file"),
        (bytes_from(lambda to, frame: frame.to_stata(to, version=118)), "a Stata file"),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf", "a SAS file"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "a SAS file"),
        (bytes_from(lambda to, frame: pyarrow.orc.write_table(pa.table(frame), to)), "an ORC file"),
        (gzip.compress(b"X\n\0\0\0\x03\xff"), "an R data file"),
        (archive("w"), "a tar archive. Unpack it"),
        (archive("w:gz"), "a tar archive"),
    ],
    ids=lambda each: each[:12] if isinstance(each, str) else "",
)
def test_other_formats_are_named(folder, content, words):
    assert f"data is {words}" in refusal(written(folder / "data", content).name)


def test_a_header_that_starts_like_another_format(folder):
    assert read(written(folder / "a.csv", "ORCID,label,score\na,1,0.9\nb,0,0.25\n")) == CLEAN


def test_a_sheet_by_name(folder):
    workbook(Training=[["label", "score"], [0, 0.5]], Validation=[["label", "score"], [1, 0.9], [0, 0.25]])
    assert read(ff.source("a.xlsx", sheet="Validation")) == CLEAN
    assert read([ff.source("a.xlsx", sheet=name) for name in ("training", "Validation")])[0] == [0, 1, 0]
    assert as_json("evaluate a.xlsx --sheet Validation")["rows"] == 2
    assert "has no sheet 'Test'. It has 'Training' and 'Validation'" in refusal(
        ff.source("a.xlsx", sheet="Test")
    )
    written(folder / "a.csv", CSV)
    assert "--sheet is for a workbook" in command_refusal("evaluate a.csv --sheet Validation")
    assert (
        as_json(
            "evaluate a.csv --join a.xlsx --on score --sheet Validation --label data.label --prediction join.label"
        )["rows"]
        == 2
    )


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_codes_for_missing_values(anywhere, name):
    scores = np.array([0.9, 0.2, 0.5, -99.9, 999, 0.3], "f8" if name == "a.csv" else "f4")
    data = saved(name, label=["a", "b", " . ", "a", "b", "b"], score=scores)
    assert value("roc_auc", ff.source(data, na=[".", 999, "-99.9"]), positive="a", missing="drop") == 1
    assert as_json(f"evaluate {data} --na .,999 --na -99.9 --positive a --missing drop")["rows"] == 3
    assert "has a missing value" in command_refusal(f"evaluate {data} --na . --positive a")


@pytest.mark.parametrize(
    "text",
    [
        "1,0.9\n0,0.25\n",
        "\ufeff1;0,9\r\n\r\n0;0,25",
        "\n 1   0.9\n 0  0.25\n",
        "1\t0.9\n0\t0.25\n",
        CSV.decode(),
    ],
)
def test_names_for_a_file_with_no_header(folder, text):
    assert read(ff.source(written(folder / "a.txt", text), columns=["label", "score"])) == CLEAN
    assert as_json("evaluate a.txt --columns label,score")["rows"] == 2


def test_names_for_words_and_sheets(folder):
    written(folder / "a.csv", "cat,cat\ncat,dog\ncat,cat\n")
    assert read(ff.source("a.csv", columns=["a", "b"]), ["b"], []) == [["cat", "dog", "cat"]]
    assert read(ff.source(workbook(data=[[1, 0.9], [0, 0.25]]), columns=["label", "score"])) == CLEAN


def test_names_that_do_not_fit(folder):
    assert "name the columns with columns=" in refusal(written(folder / "a.csv", "1,0.9\n0,0.25\n"))
    assert "2 values, but columns= has 3 names" in refusal(ff.source("a.csv", columns=["a", "b", "c"]))
    assert "which is a header" in refusal(ff.source(written(folder / "a.csv", CSV), columns=["a", "b"]))
    assert "names its own columns" in refusal(ff.source(saved("a.parquet", a=[1]), columns=["b"]))


@pytest.mark.parametrize(
    "arguments",
    [{"path": {"a": [1]}}, {"sheet": 0}, {"columns": "a,b"}, {"columns": ["a", "a"]}, {"na": {"a": 9}}],
)
def test_bad_arguments_of_source(arguments):
    with pytest.raises(ff.InputError, match="needs"):
        ff.source(**{"path": "a.csv"} | arguments)
