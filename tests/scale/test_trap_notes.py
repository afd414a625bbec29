"""The rows that stand for a large table show the same traps as all its rows do."""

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
    "k": K,
    "padded": np.where(Y, K, -100),
    **LOGITS,
}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("y", "called", "confidence"), "score_type='confidence'"),
        (("y", "called", "once_low"), None),
        (("y", None, "reversed"), "score_type='lower'"),
        (("k", None, [*LOGITS]), "score_type='logit'"),
        (("padded", "k", None), "ignore=-100"),
    ],
)
def test_the_disk_gives_the_notes_of_memory(arguments, advice, tmp_path, request):
    pd.DataFrame(COLUMNS).to_parquet(path := tmp_path / "a.parquet")
    expected = ff.evaluate(*arguments, data=path).notes
    request.getfixturevalue("on_disk")
    assert ff.evaluate(*arguments, data=path).notes == expected
    assert advice in " ".join(expected) if advice else "score_type" not in " ".join(expected)
