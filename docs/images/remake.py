"""Remakes the pictures in this folder. It needs the test extra, and Chromium on the PATH. From the root:

PYTHONPATH=tests/support python docs/images/remake.py
"""

import io
import re
import runpy
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from chromium import running_chromium
from matplotlib.figure import Figure
from PIL import Image

import fourfold as ff

HERE = Path(__file__).parent
DATA = "examples/breast_cancer.csv"


def save_small(png, name):
    Image.open(io.BytesIO(png)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        HERE / name, optimize=True
    )


def report():
    metrics = ["roc_auc", "accuracy", "precision", "recall"]
    result = ff.evaluate("malignant", y_score="simple", by="size", metrics=metrics, data=DATA)
    with TemporaryDirectory() as folder, running_chromium() as browser:
        result.to_html(path := Path(folder, "report.html"))
        page = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True)
        page.goto(path.as_uri())
        chart = page.locator("#chart-roc").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": chart["y"] + chart["height"] + 16}
        save_small(page.screenshot(full_page=True, clip=clip), "report.png")


def plots():
    result = ff.compare("malignant", y_score=["simple", "full"], data=DATA)
    figure, png = Figure(figsize=(12, 4), layout="constrained"), io.BytesIO()
    for kind, ax in zip(["roc", "pr", "net_benefit"], figure.subplots(1, 3), strict=True):
        result.plot(kind, ax=ax)
    figure.savefig(png, dpi=100)
    save_small(png.getvalue(), "plots.png")


def diagnostic_study():
    """By the guide's own code."""
    (code,) = re.findall(
        r"```python\n(.*?)```", (HERE.parent / "guides/diagnostic-study.md").read_text("utf-8"), re.S
    )
    study = ff.compare("malignant", y_score=["simple", "full"], metrics=["roc_auc", "ici"], data=DATA)
    with TemporaryDirectory() as folder, chdir(folder):
        exec(code, {"study": study})
        png = Path("figure1.png").read_bytes()
    save_small(png, "diagnostic-study.png")


def weeks():
    """For the guide to error analysis."""
    script = Path("examples/simulate_deliveries.py").resolve()
    with TemporaryDirectory() as folder, chdir(folder):
        runpy.run_path(script)
        by = ["depot", ff.period("date", "week")]
        result = ff.evaluate("late", y_score="score", by=by, metrics="roc_auc", data="deliveries.csv")
    figure, png = Figure(figsize=(9, 3.6), layout="constrained"), io.BytesIO()
    result.plot("slices", ax=figure.add_subplot())
    figure.savefig(png, dpi=100)
    save_small(png.getvalue(), "weeks.png")


def speed():
    """From the first table of speed.md."""
    page = (HERE.parent / "speed.md").read_text("utf-8").split("## Against peers")[1].split("\n## ")[0]
    cells = [line.replace("`", "").split(" | ") for line in page.splitlines() if line.startswith("| ")][1:]
    bars = sorted((float(ratio), f"{work[2:]}: {peer}") for work, _, peer, _, ratio, _ in cells)
    figure, png = Figure(figsize=(10, 7), layout="constrained"), io.BytesIO()
    ax = figure.subplots()
    ratios, names = zip(*bars, strict=True)
    ax.bar_label(ax.barh(names, ratios, color="#0072b2"), fmt="%.3g×", padding=3)
    ax.set(xscale="log", xlim=(1, 1000), xlabel="Times faster than the peer")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(png, dpi=100)
    save_small(png.getvalue(), "speed.png")


speed()
report()
plots()
diagnostic_study()
weeks()
