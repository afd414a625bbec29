import sys

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from scipy.special import expit, log_expit

from fourfold import kernels
from fourfold.inputs.sampling import Sampling
from fourfold.kernels import STREAM_ROWS, _counts
from fourfold.uncertainty.bootstrap import Resampler

SIZES = [1, 63, 128, 129, 32768, 32769, 70_000, STREAM_ROWS, STREAM_ROWS + 1]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8"])
@pytest.mark.parametrize("share", [0.4, 1])
def test_cells_and_flags(dtype, share):
    for size in SIZES:
        truth, predicted = np.random.default_rng(size).random((2, size)) < share
        expected = tuple(
            int(((truth == t) & (predicted == p)).sum()) for t, p in [(1, 1), (0, 1), (1, 0), (0, 0)]
        )
        assert kernels.count_cells(truth.astype(dtype), predicted.astype(dtype)) == expected
        np.testing.assert_array_equal(kernels.as_flags(truth.astype(dtype)), truth)


@pytest.mark.parametrize(
    ("dtype", "stray"),
    [("i1", -1), ("u1", 2), ("i2", 256), ("i4", 1 << 16), ("i8", 1 << 32), ("i8", -(2**63))],
)
def test_any_other_label_is_seen_wherever_it_is(dtype, stray):
    for size in SIZES:
        for place in (0, size // 2, size - 1):
            clean, labels = np.zeros((2, size), dtype)
            labels[place] = stray
            assert kernels.as_flags(labels) is None
            assert kernels.count_cells(clean, labels) is kernels.count_cells(labels, clean) is None


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
@pytest.mark.parametrize("size", [1, 1000, 2 * STREAM_ROWS + 1])
def test_totals(dtype, size):
    random = np.random.default_rng(size)
    codes, weights, counts = (
        random.integers(0, 7, size).astype(dtype),
        random.random(size),
        random.integers(0, 4, size) * 1.0,
    )
    np.testing.assert_array_equal(kernels.totals(codes, 9)[0], np.bincount(codes, minlength=9), strict=True)
    masses, norms = kernels.totals(codes, 9, weights * 1e200, counts)
    np.testing.assert_allclose(masses / 1e200, np.bincount(codes, weights * counts, 9))
    np.testing.assert_allclose((norms / 1e200) ** 2, np.bincount(codes, weights**2 * counts, 9))


def test_objects_are_numbered_in_order_of_appearance():
    codes, levels = kernels.encode_objects(np.array(["b", None, "a", "b", 3], object))
    assert (codes.tolist(), levels) == ([0, 1, 2, 0, 3], ["b", None, "a", 3])


def test_objects_are_equal_as_in_a_dict():
    nan = float("nan")
    objects = [
        -1,
        -2,
        1,
        1.0,
        True,
        nan,
        nan,
        float("nan"),
        *range(0, 2**50, 2**35),
        *map(str, range(9999)),
        -2,
        "7",
    ]
    codes, levels = kernels.encode_objects(np.array(objects, object))
    expected = {each: code for code, each in enumerate(dict.fromkeys(objects))}
    assert (codes.tolist(), levels) == ([expected[each] for each in objects], [*expected])


def test_objects_are_numbered_by_value_whatever_their_addresses():
    picks = np.random.default_rng(0).integers(3000, size=20_000)
    copies = np.array([f"id {number % 1000}" for number in range(3000)], object)
    for objects in (copies[picks], copies[picks][::-3], copies[:0]):
        codes, levels = kernels.encode_objects(objects)
        assert levels == list(dict.fromkeys(objects))
        assert [levels[code] for code in codes] == objects.tolist()
    with pytest.raises(TypeError, match="unhashable"):
        kernels.encode_objects(np.fromiter(["a", []], object))


@pytest.mark.parametrize("size", [1, 500])
def test_replicates_side_by_side_equal_replicates_one_at_a_time(size):
    random = np.random.default_rng(0)
    truth, places = (random.random(size) < 0.3).astype(np.uint8), kernels.locate(random.random(size).round(2))
    resampler = Resampler(Sampling(size), kernels.REPLICATES_PER_SWEEP + 3, seed=1)
    for number, found in enumerate(resampler.sweeps(truth, places)):
        draws = resampler.replicate(number).counts
        masses = (np.bincount(places.blocks, draws * (truth == side)) for side in (1, 0))
        np.testing.assert_allclose(found, kernels.sweep_tables(*masses, np.zeros(1, np.int64))[:, 0])
    bins, amounts = random.integers(0, 3, size), random.normal(size=size)
    sums, outlines = resampler.sums([(truth, 2, 1.0), (bins, 3, amounts)]), resampler.outlines(truth, places)
    for number in range(resampler.replicates):
        draws = resampler.replicate(number).counts
        np.testing.assert_array_equal(sums[0][number], np.bincount(truth, draws, 2))
        np.testing.assert_allclose(sums[1][number], np.bincount(bins, draws * amounts, 3), atol=1e-12)
        curve = np.array([np.bincount(places.blocks, draws * (truth == side)).cumsum() for side in (1, 0)])
        corners, (positives, negatives) = outlines[:, number].cumsum(axis=1), curve[:, -1]
        assert {*map(tuple, corners.T)} <= {(0, 0), *map(tuple, curve.T)}
        assert (
            np.abs([negatives, -positives] @ corners).max() == np.abs([negatives, -positives] @ curve).max()
        )


@pytest.mark.parametrize("size", [1, 7, 8, 1001])
def test_span_sums(size):
    weights, values = np.random.default_rng(size).random((2, size))
    starts = np.unique([0, size // 3, size // 2])
    runs = np.split(values, starts[1:])
    found = kernels.moments(np.array([weights, 2 * weights]), values, values + 1e6, starts)
    for number, (own, run) in enumerate(zip(np.split(weights, starts[1:]), runs, strict=True)):
        mean = np.average(run, weights=own)
        spread = own @ (run - mean) ** 2
        expected = [[own.sum(), 2 * own.sum()], [mean, mean + 1e6], [spread, 2 * spread]]
        np.testing.assert_allclose(found[..., number], expected, rtol=1e-7, atol=1e-15)
    limits, falling = np.array([0.9, values[0], -1]), [np.sort(run)[::-1] for run in runs]
    expected = [[(run >= limit).sum() for limit in limits] for run in runs]
    np.testing.assert_array_equal(kernels.count_leading(np.hstack(falling), starts, limits, True), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
@pytest.mark.parametrize("weighted", [False, True])
def test_lines_are_added_to_each_rows_unit(dtype, weighted):
    random, starts = np.random.default_rng(0), np.array([0, 1, 20])
    counts = random.integers(0, 3, (2, 50)).astype(dtype)
    sides, blocks = np.divmod(kernels.cells_in_order(counts), 50)
    units, shares = random.integers(0, 7, len(blocks)), random.random(len(blocks)) if weighted else None
    lines, bases, sums = random.normal(size=(2, 3, 2, 3)), random.normal(size=(3, 2, 50)), np.zeros((7, 3))
    kernels.add_lines(sums, units, shares, *counts, starts, lines, [*bases.reshape(6, 50)])
    offsets, slopes = lines[:, :, sides, np.searchsorted(starts, blocks, side="right") - 1]
    by_row = (offsets + slopes * bases[:, sides, blocks]) * (shares if weighted else 1)
    np.testing.assert_allclose(sums.T, [np.bincount(units, column, 7) for column in by_row])


@pytest.mark.parametrize("edges", [1, 2, 7, 64])
def test_rows_are_placed_among_edges(edges):
    random = np.random.default_rng(edges)
    keys, truth = random.integers(0, 100, 700).astype(np.uint64), random.integers(0, 2, 700).astype(np.uint8)
    cuts = np.sort(random.choice(100, edges, replace=False)).astype(np.uint64)
    blocks = cuts.searchsorted(keys, "left") + cuts.searchsorted(keys, "right")
    np.testing.assert_array_equal(
        kernels.cells_among(keys, truth, cuts), blocks + (2 * edges + 1) * (truth == 0)
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64])
@pytest.mark.parametrize("classes", [1, 2, 3, kernels.PairCounter.MOST_CLASSES])
def test_the_pair_counter_checks_its_own_input(dtype, classes):
    truth, predicted = np.random.default_rng(0).integers(0, classes, (2, 300)).astype(dtype)
    counter = kernels.PairCounter(np.zeros((classes, classes), np.int64), truth.dtype, predicted.dtype)
    assert counter.add(truth, predicted)
    assert counter.add(truth, predicted)
    strays = [np.append(predicted[1:], [stray]).astype(dtype) for stray in (-1, classes, -128)]
    for other in (predicted[:4], predicted[::-1], predicted[None], predicted * 1.0, *strays):
        assert not counter.add(truth, other)
        assert not counter.add(other, truth)
    assert not counter.add(truth[:0], predicted[:0])
    expected = np.zeros((classes, classes), int)
    np.add.at(expected, (truth, predicted), 2)
    np.testing.assert_array_equal(counter.matrix, expected)


def test_order_by_code():
    codes = np.random.default_rng(0).choice([0, 1, 3], 500)
    order, sizes = kernels.order_by_code(codes, 5)
    np.testing.assert_array_equal(order, np.argsort(codes, kind="stable"))
    np.testing.assert_array_equal(sizes, np.bincount(codes, minlength=5))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint64])
def test_runs_are_sorted_apart(dtype):
    random, sizes = np.random.default_rng(0), [1, 2, 30, 1, 5000, 3]
    scores = random.integers(-40, 40, sum(sizes)).astype(dtype)
    starts = np.cumsum([0, *sizes[:-1]])
    truth = random.integers(0, 2, len(scores)).astype(np.uint8)
    distinct, counts, order, firsts = kernels.rank_runs(truth, scores, starts, with_order=True)
    expected = [np.unique(run)[::-1] for run in np.split(scores, starts[1:])]
    np.testing.assert_array_equal(distinct, np.concatenate(expected))
    np.testing.assert_array_equal(firsts, np.cumsum([0, *map(len, expected[:-1])]))
    sides, blocks = np.divmod(kernels.cells_in_order(counts), len(distinct))
    np.testing.assert_array_equal(np.sort(order), np.arange(len(scores)))
    np.testing.assert_array_equal(distinct[blocks], scores[order])
    np.testing.assert_array_equal(sides, 1 - truth[order])
    np.testing.assert_array_equal(np.minimum.reduceat(order, starts), starts)
    np.testing.assert_array_equal(kernels.rank_runs(truth, scores, starts, with_order=False).counts, counts)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2, 1), (3, 5, 2049), (2, 300, 4500)])
def test_top_of_planes(dtype, shape):
    random = np.random.default_rng(0)
    scores = random.choice(
        np.array([-np.inf, -1, 0, 2, np.inf], dtype), shape, p=[0.4, 0.3, 0.2, 0.099, 0.001]
    )
    order = random.permutation(shape[1]).astype(np.int32)
    assert (kernels.top_of_planes(scores, order) == order[scores[:, order].argmax(axis=1)].ravel()).all()
    for place in order[[0, -1]]:
        gappy = scores.copy()
        gappy[-1, place, -1] = np.nan
        assert kernels.top_of_planes(gappy, order) is None


def test_the_widest_vector_code_that_the_cpu_has_is_chosen():
    """A compiler's runtime library can fail to look, and then every result is right and slow."""
    has = [name for name in ("AVX512F", "AVX2", "SSE2") if __cpu_features__[name]]
    # Only Microsoft's compiler and Apple's make no clones for x86-64.
    may_lack = not has or sys.platform != "linux"
    assert _counts.VECTOR_CODE in has[:1] + [""] * may_lack


@pytest.mark.parametrize("size", [1, 7, 33, 1001])
def test_unit_squares(size):
    random, starts = np.random.default_rng(size), np.unique([0, size // 3, size // 2])
    cells, stretches = random.random((4, size)) / size, random.uniform(1, 2, size)
    slopes, reads = random.normal(size=(3, 4, len(starts))), random.random((3, 4, len(starts))) / 4
    slopes[0, 1], reads[1] = 0, reads[0]
    runs = np.searchsorted(starts, np.arange(size), "right") - 1
    sums, shares = (np.einsum("mku,ku->mu", each[..., runs], cells) for each in (slopes, reads))

    def expected(h):
        terms = np.broadcast_arrays(sums**2, (sums / (1 - h)) ** 2, h**2, stretches * sums**2)
        return np.add.reduceat(terms, starts, axis=-1)

    np.testing.assert_allclose(
        kernels.unit_squares(cells, slopes, cells, reads, stretches, starts), expected(shares)
    )
    for own in (shares, shares[:1]):
        found = kernels.unit_squares(np.asfortranarray(sums), None, own, None, stretches, starts)
        np.testing.assert_allclose(found, expected(own))
    plain = kernels.unit_squares(sums, None, None, None, None, starts)
    np.testing.assert_allclose(plain, expected(shares) * np.reshape([1, 0, 0, 0], (4, 1, 1)))


@pytest.mark.parametrize("size", [1, 7, 33, 1001])
def test_likelihoods(size):
    random, starts = np.random.default_rng(size), np.unique([0, size // 3, size // 2])
    features, coefficients = random.normal(size=(3, size)), random.normal(size=(1, 3, len(starts)))
    offsets, (positives, negatives) = 4 * random.normal(size=size), random.random((2, size))
    found = kernels.likelihoods(features, coefficients, offsets, positives, negatives, starts)
    for run, rows in enumerate(np.split(np.arange(size), starts[1:])):
        x, yes, no = features[:, rows], positives[rows], negatives[rows]
        linear = coefficients[0, :, run] @ x + offsets[rows]
        fitted, rest = expit(linear), expit(-linear)
        np.testing.assert_allclose(
            found[0][run], yes @ log_expit(linear) + no @ log_expit(-linear), rtol=1e-13
        )
        np.testing.assert_allclose(found[1][run], x @ (yes * rest - no * fitted))
        np.testing.assert_allclose(found[2][run], x * ((yes + no) * fitted * rest) @ x.T)


@pytest.mark.parametrize("size", [1, 7, 1001])
def test_gram_changes(size):
    random = np.random.default_rng(size)
    clusters, bands, shares = (
        random.integers(0, 9, size),
        random.integers(0, 6, size),
        random.random((2, size)),
    )
    order, counts = np.argsort(bands, kind="stable"), np.bincount(bands, minlength=6)
    grams = []
    for band in range(-1, 6):
        sides = (bands <= band, bands > band)
        cells = np.array([np.bincount(clusters, own * side, 9) for side in sides for own in shares])
        grams.append(cells @ cells.T)
    np.testing.assert_allclose(
        kernels.gram_changes(clusters, *shares, order, counts, 9), np.diff(grams, axis=0), atol=1e-9
    )


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_cells_in_order(dtype):
    assert kernels.cells_in_order(np.array([[2, 0, 1], [1, 2, 0]], dtype)).tolist() == [0, 0, 3, 4, 4, 2]
