"""Settings of the user's shell and of Matplotlib that a report must withstand."""

import os
import subprocess
import sys

import pytest


def evaluated(folder, *flags, **environment):
    (folder / "rows.csv").write_text("label,score\n1,0.9\n0,0.2\n1,0.4\n0,0.6\n")
    usual = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    command = [sys.executable, "-m", "fourfold", "evaluate", str(folder / "rows.csv"), *flags]
    done = subprocess.run(command, env=usual | environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_width_of_zero_is_the_usual_width(tmp_path):
    printed = evaluated(tmp_path, COLUMNS="0")
    assert "roc_auc" in printed
    assert printed == evaluated(tmp_path)


@pytest.mark.slow
def test_a_plot_needs_neither_a_notebooks_backend_nor_latex(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    settings = {
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "MATPLOTLIBRC": str(tmp_path / "matplotlibrc"),
    }
    evaluated(tmp_path, "--plot", str(tmp_path / "roc.svg"), **settings)
    assert "Pointwise 95% interval" in (tmp_path / "roc.svg").read_text("utf-8")
