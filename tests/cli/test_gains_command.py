"""`fourfold gains`"""

import json

import pytest
from command_line import refusal, run


def test_thresholds_and_bins_of_a_file_and_of_its_summary(folder):
    run("summarize small.csv -o small.ffs")
    for name in ("small.csv", "small.ffs"):
        found = json.loads(run(f"gains {name} --at 0.5,0.15 --format json").stdout)["thresholds"]
        assert [(each["flagged"], each["found"], each["recall"]) for each in found] == [
            (4, 3, 0.6),
            (9, 5, 1),
        ]
        assert found[0]["recall_low"] == pytest.approx(0.2307, abs=1e-4)  # Wilson's, of 3 in 5
        found = json.loads(run(f"gains {name} --bins 2 --format json").stdout)["bins"]
        assert [each["events"] for each in found] == [4, 1]
    assert "in 10 bins, with 95% intervals" in run("gains small.csv").stdout


@pytest.mark.parametrize(
    ("flags", "words"), [("--at high", "--at takes numbers"), ("--at 0.5 --bins 2", "not both")]
)
def test_refusals(folder, flags, words):
    assert words in refusal(f"gains small.csv {flags}")
