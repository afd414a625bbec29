"""The rows that stand for a large table are read, or refused, as all its rows are."""

import numpy as np
import pandas as pd
import pytest

import fourfold as ff

rng = np.random.default_rng(0)
Y, K = rng.integers(2, size=2000), rng.integers(3, size=2000)
P = 1 / (1 + np.exp(-2 * (rng.normal(size=2000) + 2 * Y - 1)))
LOGITS = {f"p_{k}": rng.normal(size=2000) + 2 * (k == K) for k in range(3)}
CONFIDENCE = np.maximum(P, 1 - P)
COLUMNS = {
    "y": Y,
    "called": (P >= 0.5) * 1,
    "confidence": CONFIDENCE,
    "once_low": np.where(np.arange(2000) == 1500, 0.4, CONFIDENCE),
    "reversed": 1 - P,
    "high": 0.5 + P / 2,
    "query": np.arange(2000) // 10,
    "place": (-P).reshape(-1, 10).argsort().argsort().ravel() + 1,
    "shifted": K + 1,
    "word": np.array(["cat", "dog", "fox"])[K],
    "spaced": np.array([" cat", "dog\n", "fox"])[K],
    "capital": np.array(["Cat", "dog", "fox"])[K],
    "chatty": [f"Maybe {row}" if row % 500 == 9 else ["cat", "dog", "fox"][k] for row, k in enumerate(K)],
    "gaps": np.array(["cat", "dog", "nan"])[K],
    "k": K,
    "padded": np.where(Y, K, -100),
    **LOGITS,
}


def outcome(*arguments, **options):
    try:
        result = ff.evaluate(*arguments, **options)
    except ff.InputError as error:
        return str(error)
    return result.notes, pytest.approx({name: each.value for name, each in result.items()}, nan_ok=True)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("arguments", "options", "advice"),
    [
        (("y", "called", "confidence"), {}, "score_type='confidence'"),
        (("y", None, "confidence"), {}, "score_type='confidence'"),
        (("y", "called", "once_low"), {}, None),
        (("y", None, "reversed"), {}, None),
        (("y", None, "high"), {}, None),
        (("y", None, "place"), {"query": "query"}, "score_type='lower'"),
        (("k", None, [*LOGITS]), {}, "score_type='logit'"),
        (("padded", "k"), {}, "ignore=-100"),
        (("k", "shifted"), {}, "Recode one"),
        (("word", "spaced"), {}, None),
        (("word", "capital"), {}, "fold_case=True"),
        (("word", "capital"), {"fold_case": True}, None),
        (("word", "chatty"), {}, "one-off answers"),
        (("gaps", "word"), {}, "missing value"),
        (("gaps", "word"), {"missing": "drop", "average": "macro"}, None),
    ],
)
def test_the_disk_reads_as_memory_does(arguments, options, advice, is_sorted, tmp_path, request):
    frame = pd.DataFrame(COLUMNS)
    (frame.sort_values("y") if is_sorted else frame).to_parquet(path := tmp_path / "a.parquet")
    expected = outcome(*arguments, data=path, **options)
    assert advice in expected if advice else not isinstance(expected, str)
    request.getfixturevalue("on_disk")
    found = outcome(*arguments, data=path, **options)
    assert found == expected if advice else (found[0], found[1].expected) == expected
