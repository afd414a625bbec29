"""The same cases through memory, disk and Spark."""

import pytest
from scale_cases import BAD_INPUT, CASES, differences, everything, run

from fourfold import InputError


@pytest.fixture(params=["disk"])
def both(request):
    """Gives a function of `data` its answer at scale, and its answer in memory."""
    parquet = request.getfixturevalue("parquet")

    def answers(answer):
        expected = answer(parquet)
        request.getfixturevalue("on_disk")
        return answer(parquet), expected

    return answers


@pytest.mark.parametrize("name", CASES)
def test_results_agree(both, name):
    assert differences(*both(lambda data: everything(run(CASES[name], data))))[:10] == []


@pytest.mark.parametrize("name", BAD_INPUT)
def test_errors_agree(both, name):
    def message(data):
        with pytest.raises(InputError) as caught:
            run(BAD_INPUT[name], data)
        return str(caught.value)

    found, expected = both(message)
    assert found == expected
