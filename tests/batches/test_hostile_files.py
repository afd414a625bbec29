"""Files with a right checksum and wrong contents."""

import json
import random
import tracemalloc
import warnings

import numpy as np
import pytest
from summary_bytes import FROZEN, VERSION_1, VERSION_2, VERSION_3, frozen_fields, packed, sealed, unpacked

import fourfold as ff
from fourfold.metrics.catalog import METRICS_BY_KIND

NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    255,
    2**31,
    2**53,
    2**63 - 1,
    0.5,
    -0.0,
    5e-324,
    1e-200,
    1e200,
    1.7e308,
    np.inf,
    np.nan,
]
VALUES = [
    *NUMBERS,
    10**400,
    None,
    True,
    False,
    "",
    "cat",
    "micro",
    "samples",
    "\ud800",
    [],
    [1, "a"],
    [[]],
    {},
]
VALUES += [
    {"float": "inf"},
    {"decimal": "1e999999"},
    {"decimal": "sNaN"},
    {"date": "2026-01-31"},
    {"bytes": "00"},
]
TYPES = ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64"]


def changed(value, chance):
    if isinstance(value, list) and value and chance.random() < 0.8:
        place = chance.randrange(len(value))
        entries = chance.choice([[], [chance.choice(VALUES)], [value[place], chance.choice(VALUES + value)]])
        return value[:place] + entries + value[place + 1 :]
    if not isinstance(value, np.ndarray) or not value.size or chance.random() < 0.05:
        return chance.choice(VALUES)
    number, way = np.array(chance.choice(NUMBERS)), chance.randrange(8)
    with np.errstate(all="ignore"):
        if way == 0:
            return chance.choice([value[1:], value[:1], value[:0], value[::-1], value.T, value.ravel()])
        if way == 1:
            return value.astype(chance.choice(TYPES))
        if way == 2:
            return value * number
        value = value.astype(np.result_type(value, number) if way == 3 else value.dtype)
        other = value.flat[chance.randrange(value.size)]
        value.flat[chance.randrange(value.size)] = other if way == 4 else number.astype(value.dtype)
        return value


def mutated(chance, files):
    fields = unpacked(chance.choice(files).read_bytes())
    for _ in range(chance.choice([1, 1, 2, 3])):
        if chance.random() < 0.15:
            other = unpacked(chance.choice(files).read_bytes())
            name = chance.choice(list(other))
            fields[name] = other[name]
        else:
            name = chance.choice(list(fields))
            fields[name] = changed(fields[name], chance)
    return fields


def is_accepted(path):
    """A file is refused, or else gives a summary that is as sound as one made from rows."""
    try:
        summary = ff.load(path)
    except ff.InputError:
        return False
    summary.save(path)
    assert ff.load(path) == summary
    if summary == ff.Confusion(tp=0, fp=0, fn=0, tn=0):
        return True
    with warnings.catch_warnings(action="ignore", category=ff.UndefinedMetricWarning):
        result = ff.evaluate(summary).to_dict()
    json.dumps(result, allow_nan=False)
    for name, found in result["metrics"].items():
        low, high = METRICS_BY_KIND[result["kind"]][name].bounds
        ends = [low, *(found[end] for end in ("low", "value", "high") if found[end] is not None), high]
        assert ends == sorted(ends), name
    return True


@pytest.mark.slow
@pytest.mark.parametrize(("version", "folder"), [(1, VERSION_1), (2, VERSION_2), (3, VERSION_3)], ids="123")
def test_seeded_mutations_are_refused_or_sound(version, folder, path):
    chance, outcomes, files = random.Random(0), [], sorted(folder.glob("*.ffs"))
    for _ in range(600):
        path.write_bytes(packed(mutated(chance, files), version=version))
        outcomes.append(is_accepted(path))
    assert 50 < sum(outcomes) < 300


A = np.array


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("confusion", {"totals": np.full(4, 1e-314)}),
        ("multiclass_ranking", {"classes": [0, 1, {"float": "inf"}]}),
        ("multiclass_confusion", {"classes": [0, 1, 10**400]}),
        ("multiclass_ranking", {"weight": A([1.0] * 7 + [1e200])}),
        ("multiclass_ranking", {"weight": A([1.0] * 6 + [1e-200, 1])}),
    ],
)
def test_extreme_but_valid_contents(name, changes, path):
    path.write_bytes(packed(frozen_fields(name) | changes))
    assert is_accepted(path)
    assert "</html>" in ff.evaluate(ff.load(path)).to_html()


@pytest.mark.parametrize(
    ("name", "changes", "rule"),
    [
        ("confusion", {"kind": "other"}, "kind must be one of"),
        ("confusion", {"extra": 1}, "must not have 'extra'"),
        ("confusion", {"rows": 9}, "rows must fit"),
        ("confusion", {"rows": True}, "rows must be given"),
        ("confusion", {"negative": True}, "positive must differ"),
        ("confusion", {"positive": {"pickle": "00"}}, "a type that the format knows"),
        ("confusion", {"totals": A([9, 1, 1, -1])}, "must not be negative"),
        ("confusion", {"totals": A([2**63, 1, 1, 1], np.uint64)}, "too large"),
        ("confusion", {"totals": A([9, 1, 1])}, "shape of totals"),
        ("confusion_weights", {"share_products": np.eye(4)}, "share_products must be"),
        ("confusion_weights", {"share_products": np.zeros((4, 4))}, "share_products must be"),
        ("confusion_clusters", {"cluster_names": A([1, 1, 2, 3])}, "each cluster once"),
        ("ranking", {"scores": A([1, 2, 3, 4, 5, 6.0])}, "highest first"),
        ("ranking", {"scores": A([4, 3, 2, 1, 0.0, -0.0])}, "distinct"),
        ("ranking", {"scores": A([6, 5, 4, 3, 2, np.nan])}, "NaN"),
        ("ranking", {"totals": A([[9, 0, 1, 1, 1, 1], [1, 0, 1, 1, 1, 1]])}, "each score must have a row"),
        ("ranking", {"totals": np.full((2, 6), 2**52)}, "too large"),
        ("ranking_weights", {"totals": np.full((2, 6), 1e308)}, "too large"),
        ("ranking_weights", {"weight_norms": np.full((2, 6), 9.0)}, "above its total"),
        ("ranking_weights", {"weight_norms": np.zeros((2, 6))}, "too small"),
        ("ranking_clusters", {"truth": np.full(8, 2, np.uint8).view(bool)}, "0 or 1"),
        ("ranking_clusters", {"cluster": np.arange(8)}, "from 0 to 3"),
        ("ranking_clusters", {"cluster": np.zeros(8, int)}, "each cluster must have a row"),
        ("ranking_clusters", {"weight": np.zeros(8)}, "above 0"),
        ("ranking_clusters", {"weight": np.full(8, 1e306)}, "weight × count"),
        ("ranking_clusters", {"count": np.full(8, 1.5)}, "integers above 0"),
        ("multiclass_confusion", {"truth": np.full(6, -1)}, "from 0 to 2"),
        ("multiclass_confusion", {"predicted": np.zeros(6, int)}, "each cell must be listed once"),
        ("multiclass_confusion", {"classes": [0, 1, 1.0]}, "each label must be listed once"),
        ("multiclass_confusion", {"classes": [0, 1, "a"]}, "must not mix"),
        ("multiclass_confusion", {"average": "samples"}, "average must be"),
        ("multilabel_confusion", {"truth_lengths": np.full(8, 2**40)}, "from 0 to 3"),
        ("multilabel_confusion", {"truth_lengths": np.full(8, 3)}, "shape of truth"),
        ("multilabel_confusion", {"truth": np.zeros(12, int)}, "each label once"),
        ("multilabel_confusion", {"predicted": np.zeros(13, int)}, "each label once"),
        ("multiclass_ranking", {"truth": np.arange(8)}, "from 0 to 2"),
        ("multiclass_ranking", {"classes": [0, 1]}, "shape of scores"),
        ("multilabel_ranking", {"rows": 2**40}, "number of rows stored"),
    ],
)
def test_inconsistent_contents_are_refused_by_rule(name, changes, rule, path):
    path.write_bytes(packed(frozen_fields(name) | changes))
    with pytest.raises(ff.InputError, match=f"not a valid summary: .*{rule}"):
        ff.load(path)


def declaring(shape, kind="float64"):
    return packed({"kind": "ranking", "arrays": [{"name": "scores", "type": kind, "shape": shape}]})


BAD_LAYOUTS = {
    "a gigabyte": declaring([2**27]),
    "a product that wraps": declaring([2**32, 2**32]),
    "nothing, endlessly wide": declaring([0, 2**47]),
    "beyond int64": declaring([0, 2**64]),
    "a negative length": declaring([-1]),
    "a fractional length": declaring([0.0]),
    "objects": declaring([0], "object"),
    "a type that is no text": declaring([0], ["float64"]),
    "a huge header": sealed(b"{}", header_size=2**63),
    "a huge file": sealed(b"{}")[:16] + (2**63).to_bytes(8, "little") + sealed(b"{}")[24:],
    "version 0": packed(frozen_fields("ranking"), version=0),
    "bytes left over": sealed(b'{"arrays": []}', b"x"),
    "no object": sealed(b"[]"),
    "no UTF-8": sealed(b'{"\xff": 1}'),
    "deep JSON": sealed(b"[" * 100_000),
    "a long number": sealed(b'{"rows": ' + b"9" * 100_000 + b"}"),
    "a deep label": packed(frozen_fields("ranking") | {"positive": json.loads("[" * 200 + "]" * 200)}),
}


@pytest.mark.parametrize("layout", BAD_LAYOUTS)
def test_nothing_is_allocated_on_the_word_of_a_file(layout, path):
    path.write_bytes(BAD_LAYOUTS[layout])
    tracemalloc.start()
    try:
        with pytest.raises(ff.InputError):
            ff.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_seeded_damage_under_a_right_checksum(path):
    chance, outcomes = random.Random(0), []
    for _ in range(300):
        content = bytearray(packed(frozen_fields(chance.choice(FROZEN))))
        content[chance.randrange(32, len(content) - 32)] = chance.choice(b'\0\1\x7f\x80\xff019-.e"[]{},')
        path.write_bytes(sealed(content[32:-32], header_size=int.from_bytes(content[24:32], "little")))
        outcomes.append(is_accepted(path))
    assert 20 < sum(outcomes) < 150
