"""The intervals, tests and notes of a validation study: calibration, and metrics at an estimated threshold."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

import fourfold as ff
from benchmarks.simulation import populations
from benchmarks.simulation.coverage import is_nearly_perfect
from benchmarks.simulation.designs import Design
from benchmarks.simulation.populations import Population
from benchmarks.simulation.problems import POPULATION_ROWS, Clustered, Normal, Problem, Real, zipf
from benchmarks.simulation.table import Table, percent, stream, trials_note
from benchmarks.simulation.trials import alarms, coverage

CALIBRATION = ("oe_ratio", "scaled_brier", "ici")
POINTS = ("recall_at_specificity(0.9)", "specificity_at_recall(0.95)", "precision_at_recall(0.8)")
METRICS = (*CALIBRATION, *POINTS, "diagnostic_odds_ratio")
LEAST, WIDEST, MOST_ALARMS = 0.92, 1.4, 0.07
IN_CLUSTERS = 0.9, 1.5  # as every other metric is held to there
TRIALS = 600


@dataclass(frozen=True)
class Risks(Problem):
    """A model's log odds are normal. The true ones lie `shift` above, and are spread `slope` times as much."""

    rows: int
    centre: float
    spread: float
    shift: float = 0.0
    slope: float = 1.0
    kept: float = 1.0  # the share of negatives that are sampled
    decimals: int = 12  # of the log odds

    @property
    def options(self):
        return {"threshold": float(expit(self.centre + self.spread**2 / 2))}

    def true_risks(self, odds):
        return expit(self.centre + self.shift + self.slope * (odds - self.centre))

    def draw(self, rng, gains=(0,)):
        odds = rng.normal(self.centre, self.spread, self.rows).round(self.decimals)
        truth = rng.random(self.rows) < self.true_risks(odds)
        taken = truth | (rng.random(self.rows) < self.kept)
        weights = {"weights": np.where(truth, 1, 1 / self.kept)[taken]} if self.kept < 1 else {}
        return {"y_true": truth[taken], **weights}, [expit(odds[taken])]

    def enlarged(self):
        return replace(self, rows=5 * POPULATION_ROWS, kept=1.0)

    def truths(self, **options):
        # The population's own noise would leave a little above 0.
        return super().truths(**options) | ({"ici": 0.0} if (self.shift, self.slope) == (0, 1) else {})


def _unequal(count, rows):
    return tuple((rows * zipf(count) / zipf(count).sum()).astype(int).tolist())


CALIBRATED = [
    Design("25 events, calibrated", Risks(120, -1.8, 1.5)),
    Design("100 events, calibrated", Risks(1400, -3.1, 1.2)),
    Design("Negatives down-sampled, calibrated", Risks(5000, -4.3, 1.0, kept=0.15)),
]
RISKS = [
    *CALIBRATED,
    Design("100 events, too high and extreme", Risks(700, -1.5, 1.8, -0.7, 0.6)),
    Design("500 events, too low", Risks(1500, -1.3, 1.2, 0.4)),
    Design("100 events, eight scores", Risks(400, -1.0, 1.3, -0.5, decimals=0)),
]
OTHERS = [
    Design("8 clusters of 300", Clustered((300,) * 8, 1.3, 0.15, 0.15, 0.05, 9)),
    Design("20 unequal clusters", Clustered(_unequal(20, 2000), 2.0, 0.33, 0.5, 0.69, 9)),
    Design("100 clusters of 5", Clustered((5,) * 100, 1.5, 0.3, 0.3, 0.4, 5)),
    Design("Diabetes, kNN, 400 rows", Real("diabetes: high", "kNN", 400)),
    Design("Breast cancer, forest, 800 rows", Real("breast cancer: malignant", "forest", 800)),
]
# No method was tuned on these, and none may be.
HELD_OUT = [
    Design("Held out: 60 events, too timid", Risks(250, -1.4, 0.8, 0.1, 1.7)),
    Design("Held out: 12 clusters of 200", Clustered((200,) * 12, 1.8, 0.4, 0.3, 0.15, 30)),
    Design("Held out: diabetes, boosting, 500 rows", Real("diabetes: high", "boosting", 500)),
    Design("Held out: odd digits, boosting, 600 rows", Real("digits: odd", "boosting", 600)),
]
PAIRED = [
    Design("30 positives", Normal(Population(0.2, 0.85), 30, as_probabilities=True)),
    Design("100 positives", Normal(Population(0.2, 0.85), 100, as_probabilities=True)),
    Design("Two sampling rates", Normal(Population(0.2, 0.85), 100, populations.stratified, True)),
    *OTHERS[:3],
]


def _intervals(seed, trials):
    table = Table(f"Validation: coverage (width). {trials_note(trials)}", ["Design", *METRICS], trials)
    for design in (*RISKS, *OTHERS, *HELD_OUT):
        name, problem = design[:2]
        found = coverage(problem, stream(seed, name), trials, metrics=METRICS)
        least, most = IN_CLUSTERS if isinstance(problem, Clustered) else (LEAST, WIDEST)
        most = np.inf if is_nearly_perfect(design) else most
        table.add(name, *(table.coverage(f"{m} ({name})", found[m], least, most) for m in METRICS))
    return table


def _tests(seed, trials):
    title = (
        f"Validation: false alarms for equal models (and the power for a better one). {trials_note(trials)}"
    )
    table = Table(title, ["Design", *METRICS], trials)
    for name, problem, *_ in PAIRED:
        false, true = (alarms(problem, stream(seed, name), trials, gain, metrics=METRICS) for gain in (0, 1))
        cells = (
            f"{table.rate(f'{m} ({name})', false[m], most=MOST_ALARMS)} ({percent(true[m])})" for m in METRICS
        )
        table.add(name, *cells)
    return table


def _band(problem, rng, trials):
    """How often it holds the true risk, at the 5th, 50th and 95th percentiles of the model's."""
    from matplotlib.figure import Figure

    odds, held = problem.centre + problem.spread * np.array([-1.645, 0, 1.645]), []
    for _ in range(trials):
        columns, (scores,) = problem.draw(rng)
        result = ff.evaluate(**columns, y_score=scores, metrics=["brier"])
        (outline,) = result.plot("calibration", ax=Figure().add_subplot()).collections[0].get_paths()
        held.append(outline.contains_points(np.c_[expit(odds), problem.true_risks(odds)]))
    return np.mean(held, axis=0)


def _notes_and_bands(seed, trials):
    asked = {"default metrics": None, "intercept and slope": ("calibration_intercept", "calibration_slope")}
    table = Table(
        f"Reports that call the probabilities clearly off, and the coverage of the calibration band at three "
        f"percentiles of risk (a third of the trials). {trials_note(trials)}",
        ["Design", *(f"Note, {words}" for words in asked), "Band, 5th", "50th", "95th"],
        trials / 3,
    )
    for design in RISKS[:-1]:
        name, problem, cells = design.name, design.problem, []
        for metrics in asked.values():
            # A slice's note is corrected for the other slices, so each sample needs a call of its own.
            samples = (problem.draw(rng) for rng in [stream(seed, name)] * trials)
            reports = (
                ff.evaluate(**columns, y_score=scores, metrics=metrics) for columns, (scores,) in samples
            )
            rate = np.mean([any("are clearly too" in note for note in each.notes) for each in reports])
            cells.append(
                table.rate(f"the note ({name})", rate, most=MOST_ALARMS if design in CALIBRATED else 1)
            )
        band = _band(problem, stream(seed, name), trials // 3)
        table.add(name, *cells, *(table.rate(f"the band ({name})", rate, LEAST) for rate in band))
    return table


def validation(seed, effort):
    for table in (_intervals, _tests, _notes_and_bands):
        yield table(seed, round(TRIALS * effort))
