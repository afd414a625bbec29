"""The compiled sort against NumPy's, at sizes on both sides of each change of strategy."""

import numpy as np
import pytest

from fourfold import kernels
from fourfold.kernels.threads import CHUNK_ROWS

INSERTION_SORT_UP_TO = 24
SIZES = [
    *(1, 2, 3, INSERTION_SORT_UP_TO, INSERTION_SORT_UP_TO + 1, 255, 256, 257, 1000),
    *(2 * kernels.RANGE_ROWS - 1, 2 * kernels.RANGE_ROWS, CHUNK_ROWS, CHUNK_ROWS + 1, 2 * CHUNK_ROWS + 77),
]
EXTREMES = np.array([np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, 1.7e308, -1.7e308, 1.0])
SHAPES = {
    "probabilities": lambda r, n: 1 / (1 + np.exp(r.normal(size=n))),
    "logits": lambda r, n: r.normal(0, 3, n),
    "negative": lambda r, n: -r.exponential(size=n),
    "float32": lambda r, n: r.normal(size=n).astype(np.float32),
    "tied": lambda r, n: r.random(n).round(2),
    "constant": lambda r, n: np.full(n, 0.3),
    "mostly one score": lambda r, n: np.where(r.random(n) < 0.9, 0, r.normal(size=n)),
    "sorted": lambda r, n: np.sort(r.random(n)),
    "saturated": lambda r, n: 1 / (1 + np.exp(r.normal(0, 30, n))),
    "adjacent, with outliers": lambda r, n: np.where(
        r.random(n) < 0.001, 1e300, 1 + r.integers(0, n, n) * 2.0**-52
    ),
    "extremes": lambda r, n: r.choice(EXTREMES, n),
    "any int64": lambda r, n: r.integers(-(2**63), 2**63, n),
    "ends of int64": lambda r, n: r.choice(np.array([-(2**63), 1 - 2**63, -1, 0, 2**63 - 1]), n),
    "ends of uint64": lambda r, n: r.choice(np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64), n),
    "powers of two": lambda r, n: (1 << r.integers(0, 63, n)) + r.integers(0, 3, n),
}


def check_all_kernels(scores, random):
    truth, weights = (random.random(len(scores)) < 0.3).astype(np.uint8), random.random(len(scores))
    distinct, rising = np.unique(scores, return_inverse=True)
    blocks = len(distinct) - 1 - rising

    places = kernels.locate(scores)
    np.testing.assert_array_equal(places.scores, distinct[::-1], strict=True)
    np.testing.assert_array_equal(places.blocks, blocks)
    np.testing.assert_array_equal(np.sort(places.order), np.arange(len(scores)))
    assert (np.diff(blocks[places.order]) >= 0).all()

    ranked = kernels.rank(truth, scores, with_order=True)
    np.testing.assert_array_equal(ranked.scores, distinct[::-1], strict=True)
    np.testing.assert_array_equal(np.sort(ranked.order), np.arange(len(scores)))
    cells = blocks + len(distinct) * (truth == 0)
    np.testing.assert_array_equal(kernels.cells_in_order(ranked.counts), cells[ranked.order])
    np.testing.assert_array_equal(kernels.rank(truth, scores, with_order=False).counts, ranked.counts)

    for given in (None, weights):
        amounts = np.ones(len(scores)) if given is None else given
        positives, negatives = (np.bincount(blocks, amounts * (truth == side)) for side in (1, 0))
        found, masses, norms = kernels.tabulate(truth, scores, given)
        np.testing.assert_array_equal(found, distinct[::-1], strict=True)
        np.testing.assert_allclose(masses, [positives, negatives], rtol=1e-11)
        if given is not None:
            np.testing.assert_allclose(norms[0] ** 2, np.bincount(blocks, given**2 * truth), rtol=1e-11)

        tp, fp = positives.cumsum(), negatives.cumsum()
        wins = (negatives * (tp - positives / 2)).sum()
        expected = [wins, tp[-1] * fp[-1] - wins, (positives * tp / (tp + fp)).sum(), tp[-1]]
        scale = 1 if given is None else kernels.unit_scale(given.max())
        swept = np.sum(kernels.sweep_rows(truth, scores, given), axis=0) / [scale**2, scale**2, scale, scale]
        np.testing.assert_allclose(swept, expected, rtol=1e-10, atol=1e-10)
        twice = kernels.sweep_tables(
            np.tile(positives, 2), np.tile(negatives, 2), np.array([0, len(positives)])
        )
        np.testing.assert_allclose(twice.T, [expected] * 2, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_each_size(shape):
    for size in SIZES:
        random = np.random.default_rng(size)
        check_all_kernels(SHAPES[shape](random, size), random)


@pytest.mark.parametrize("shape", SHAPES)
def test_at_the_most_ranges_and_chunks(shape, monkeypatch):
    # Real inputs reach these caps at 33M and 8M rows.
    monkeypatch.setattr(kernels, "RANGE_ROWS", 16)
    monkeypatch.setattr(kernels, "CHUNK_ROWS", 100)
    random = np.random.default_rng(0)
    check_all_kernels(SHAPES[shape](random, 16 * kernels.MOST_RANGES + 5000), random)


@pytest.mark.parametrize("shape", SHAPES)
def test_one_range_larger_than_the_counters(shape, monkeypatch):
    monkeypatch.setattr(kernels, "RANGE_ROWS", 10**9)
    random = np.random.default_rng(0)
    check_all_kernels(SHAPES[shape](random, 150_000), random)


def test_a_heavy_tie_gets_a_range_of_its_own():
    keys = kernels.score_keys(SHAPES["mostly one score"](np.random.default_rng(0), 10_000))
    ranges = np.searchsorted(kernels.choose_splitters(keys, 100), keys)
    fullest = np.bincount(ranges).argmax()
    assert len(np.unique(keys[ranges == fullest])) == 1
    assert np.sort(np.bincount(ranges))[-2] <= 200


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int32, np.int64])
def test_the_short_way_gives_the_same_bits(shape, dtype):
    for size in SIZES[:-3]:
        random = np.random.default_rng(size)
        truth, scores = random.random(size) < 0.3, SHAPES[shape](random, size)
        is_usual = scores.dtype.kind == "f" and size < 2 * kernels.RANGE_ROWS
        expected = kernels.sweep_rows(truth.view(np.uint8), scores, None)[0] if is_usual else None
        assert kernels.sweep_short(truth.astype(dtype), scores) == expected


TRUTH, SCORES = np.array([0, 1, 1, 0]), np.array([0.1, 0.4, 0.2, 0.3])


@pytest.mark.parametrize(
    ("truth", "scores"),
    [
        *(
            (labels, SCORES)
            for labels in (TRUTH * 2, -TRUTH, TRUTH << 40, TRUTH * 1.0, TRUTH[:3], TRUTH[::-1])
        ),
        *((TRUTH.astype(dtype), SCORES) for dtype in (">i8", "M8[s]", object)),
        *((TRUTH, SCORES.astype(dtype)) for dtype in (">f8", "f2", "g")),
        *((TRUTH, np.array([0.1, 0.2, 0.3, gap], dtype)) for gap in (np.nan, -np.nan) for dtype in "df"),
        (TRUTH, np.ma.masked_less(SCORES, 0.2)),
        (TRUTH, np.frombuffer(b"." + SCORES.tobytes(), offset=1)),
        (TRUTH, SCORES[:, None]),
        (TRUTH[:0], SCORES[:0]),
        (np.array(1), np.array(0.5)),
    ],
)
def test_the_short_way_declines_anything_unusual(truth, scores):
    assert kernels.sweep_short(truth, scores) is None
