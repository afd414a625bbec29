"""Results stay as they were frozen: keys, order and text exactly, and numbers to nine digits."""

import json
import lzma
import math

import pytest
from frozen_cases import CASES, RESULTS, asks_for_all_metrics, outcome

pytestmark = pytest.mark.slow

# What depends on the method of an interval or a test, and so is left out by --values-only
UNCERTAINTY = {"low", "high", "method", "p_value", "raw_p_value", "verdicts", "worse", "notes"}
# Where metrics="all" may list more metrics than it once did
OF_METRICS = {"metrics", "undefined", "main_metrics", "worse"}


@pytest.fixture(scope="module")
def frozen():
    return json.loads(lzma.decompress(RESULTS.read_bytes()))


def differences(found, expected, ignored=(), may_grow=False, path=()):
    if isinstance(expected, dict) and isinstance(found, dict):
        keys, found_keys = ([key for key in each if key not in ignored] for each in (expected, found))
        if may_grow and (OF_METRICS & {*path[-1:]} or {"differences", "averages"} & {*path[-2:-1]}):
            found_keys = [key for key in found_keys if key in keys]
        if found_keys != keys:
            yield path, found_keys, keys
        for key in keys:
            yield from differences(found.get(key), expected[key], ignored, may_grow, (*path, key))
    elif isinstance(expected, list) and isinstance(found, list):
        if may_grow and OF_METRICS & {*path[-2:]}:
            found = [each for each in found if each in expected]
        if len(found) != len(expected):
            yield path, found, expected
        for place, pair in enumerate(zip(found, expected, strict=False)):
            yield from differences(*pair, ignored, may_grow, (*path, place))
    elif isinstance(expected, float) and isinstance(found, float):
        # Near 0 a figure is all rounding error. But tiny weights give tiny totals, which must match.
        slack = 0 if 0 < abs(expected) < 1e-150 and "p_value" not in str(path[-1]) else 1e-10
        if not math.isclose(found, expected, rel_tol=1e-9, abs_tol=slack):
            yield path, found, expected
    elif type(found) is not type(expected) or found != expected:
        yield path, found, expected


@pytest.mark.parametrize("name", CASES)
def test_result_is_as_frozen(name, frozen, request):
    ignored = UNCERTAINTY if request.config.getoption("--values-only") else ()
    may_grow = asks_for_all_metrics(name)
    if found := list(differences(outcome(name), frozen[name], ignored, may_grow)):
        path, now, then = found[0]
        place = "/".join(map(str, path))
        pytest.fail(
            f"{place} (first of {len(found)})\n  is  {now!r:.900}\n  was {then!r:.900}", pytrace=False
        )


def test_every_frozen_case_is_still_run(frozen):
    assert list(frozen) == list(CASES)


@pytest.mark.parametrize(
    "changed",
    [
        {"rows": 2, "metrics": {"f1": 0.5 + 1e-8}, "notes": ["a"]},
        {"rows": 2.0, "metrics": {"f1": 0.5}, "notes": ["a"]},
        {"metrics": {"f1": 0.5}, "rows": 2, "notes": ["a"]},
        {"rows": 2, "metrics": {"mcc": 0.5}, "notes": ["a"]},
        {"rows": 2, "metrics": {"f1": 0.5}, "notes": ["a", "b"]},
    ],
)
def test_a_change_is_noticed(changed):
    assert list(differences(changed, {"rows": 2, "metrics": {"f1": 0.5}, "notes": ["a"]}, may_grow=True))
