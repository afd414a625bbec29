import math

import numpy as np
import pytest

import fourfold as ff
from fourfold.wording import numbers

GENERATOR = np.random.default_rng(0)
GAPS = (10 ** GENERATOR.uniform(-15.9, 0, 3000)).tolist()


@pytest.mark.parametrize("places", [2, 3, 4])
def test_nothing_else_prints_as_zero_or_one(places):
    for value in [5e-324, math.nextafter(1, 0), *GAPS, *(1 - gap for gap in GAPS)]:
        for sign in (1, -1):
            printed = float(numbers.number(sign * value, places))
            assert 0 < sign * printed < 1
            assert printed == pytest.approx(sign * value, abs=0.51 * 10**-places)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0.0000"),
        (-0.0, "0.0000"),
        (1, "1.0000"),
        (0.99999, "0.99999"),
        (0.00001, "0.00001"),
        (13.165523, "13.166"),
        (-math.inf, "-inf"),
        (math.nan, "undefined"),
    ],
)
def test_examples(value, text):
    assert numbers.number(value) == text


def test_an_interval_never_prints_with_no_width():
    for gap in GAPS:
        low, high = numbers.interval(0.5, 0.5 + gap / 2 + 2e-16)[1:-1].split(", ")
        assert float(low) < float(high)


def test_thresholds_read_back_exactly():
    for value in [*GAPS, 1e22, -3.0, math.inf]:
        assert float(numbers.exact(value)) == value
    assert numbers.exact(2**53 + 1) == "9007199254740993"


def test_a_p_value_stays_on_its_side_of_the_bar():
    for gap in GAPS:
        assert (
            float(numbers.p_value(0.05 - gap / 25 - 1e-17))
            < 0.05
            < float(numbers.p_value(0.05 + gap / 25 + 1e-17))
        )


def test_estimates_print_the_same_way():
    assert str(ff.Estimate(0.99999, 0.999988, 0.999992)) == "0.99999 [0.999988, 0.999992]"
    assert str(ff.Estimate(math.nan)) == "undefined"
    assert str(ff.Difference(0.00001, -0.25, 0.25, 1e-7)) == "+0.00001 [-0.2500, +0.2500], p < 0.001"
