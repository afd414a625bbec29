"""The entry points differ in what they take for a binary problem, and programs rely on each."""

import pytest

import fourfold as ff


def accumulated(truth, predicted):
    seen = ff.Accumulator()
    seen.update(truth, predicted)
    return seen.summary()


def test_a_third_label_among_the_predictions():
    rows = [0, 1, 1, 0], [0, 1, 2, 0]
    with pytest.raises(ff.InputError, match="a third beside 0 and 1"):
        ff.evaluate(*rows)
    with pytest.raises(ff.InputError, match="needs an average"):
        ff.precision(*rows)
    assert ff.confusion(*rows).classes == accumulated(*rows).classes == [0, 1, 2]
    assert ff.accuracy(*rows) == 0.75


def test_two_labels_that_imply_no_positive():
    rows = ["cat", "dog", "dog"], ["cat", "dog", "cat"]
    for function in (ff.evaluate, ff.precision):
        with pytest.raises(ff.InputError, match="Say which one is positive"):
            function(*rows)
    assert ff.confusion(*rows).classes == accumulated(*rows).classes == ["cat", "dog"]
    assert ff.accuracy(*rows) == 2 / 3


@pytest.mark.parametrize("negative", [0, -1, False])
def test_two_labels_that_imply_a_positive(negative):
    rows = [negative, 1, 1], [negative, 1, negative]
    table = ff.Confusion(tp=1, fp=0, fn=1, tn=1)
    assert ff.evaluate(*rows).confusion == ff.confusion(*rows) == accumulated(*rows) == table
    assert ff.evaluate(*rows, average="macro").confusion.classes == [negative, 1]
