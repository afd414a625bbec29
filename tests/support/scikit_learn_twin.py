"""Calls a function of `fourfold.compat` and its scikit-learn twin, and compares all that a caller can see."""

import copy
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import sklearn.metrics

from fourfold import InputError, compat

FUNCTIONS = [name for name in compat.__all__ if name.islower()]
CAUGHT = (ValueError, TypeError, ZeroDivisionError, NotImplementedError)


class Seen(NamedTuple):
    value: Any
    error: Exception | None
    warned: set  # of a category's name and the message's opening words
    stray: bool  # NumPy warned of a division or cast along the way


def observe(function, args, options):
    value = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*copy.deepcopy(args), **copy.deepcopy(options))
        except Exception as raised:
            error = raised
    meant = [warning for warning in caught if warning.category is not RuntimeWarning]
    warned = {(warning.category.__name__, *re.findall(r"\w+", str(warning.message))[:3]) for warning in meant}
    return Seen(value, error, warned, len(meant) < len(caught))


def assert_same(ours, theirs, tolerance):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(tuple(ours.values()), tuple(theirs.values()), tolerance)
    elif isinstance(theirs, tuple):
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, tolerance)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)


def is_crash(error):
    """scikit-learn trips over some lists and column vectors. There is then nothing to match."""
    return isinstance(error, AttributeError | IndexError) or re.search(
        "unhashable|Format specifier", str(error)
    )


def compare(name, *args, tolerance=1e-11, **options):
    """Fails unless both behave alike. Gives what fourfold did."""
    ours, theirs = (observe(getattr(module, name), args, options) for module in (compat, sklearn.metrics))
    try:
        if theirs.error is None:
            assert ours.error is None
            assert_same(ours.value, theirs.value, tolerance)
            assert ours.warned == theirs.warned
        elif not is_crash(theirs.error):
            assert isinstance(ours.error, InputError)
            assert all(isinstance(ours.error, kind) for kind in CAUGHT if isinstance(theirs.error, kind))
        assert ours.error is None or isinstance(ours.error, InputError)
        assert not ours.stray
    except AssertionError as difference:
        difference.add_note(f"{name}(*{args!r}, **{options!r})\nfourfold: {ours}\nscikit-learn: {theirs}")
        raise
    return ours
