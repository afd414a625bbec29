"""Writes rows.csv, and statsmodels' answers as statsmodels.json. Run proc.R afterwards."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels
import statsmodels.api as sm
from scipy.special import expit, logit
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

HERE = Path(__file__).parent
# Name, positives, negatives, separation, and the decimals that the log odds keep
CASES = [
    ("small", 8, 15, 1.5, 6),
    ("rare", 12, 150, 2.0, 6),
    ("tied", 40, 60, 1.2, 0),
    ("even", 100, 100, 1.5, 1),
]


def make_rows():
    rng, parts = np.random.default_rng(0), []
    for case, positives, negatives, separation, decimals in CASES:
        label = rng.permutation(np.repeat([1, 0], [positives, negatives]))
        old = separation * (label - 0.5) + rng.standard_normal(len(label))
        new = old + 0.4 * label + 0.7 * rng.standard_normal(len(label))
        scores = {name: expit(odds.round(decimals)).round(7) for name, odds in (("old", old), ("new", new))}
        parts.append(pd.DataFrame({"case": case, "label": label, **scores}))
    return pd.concat(parts)


def calibration(part):
    odds, ones, found = logit(part.old.to_numpy()), np.ones((len(part), 1)), {}
    for name, features, offset in (("slope", np.column_stack([ones, odds]), None), ("intercept", ones, odds)):
        model = sm.GLM(part.label.to_numpy(), features, sm.families.Binomial(), offset=offset)
        fit = model.fit(cov_type="HC0", tol=1e-13)
        found[f"calibration_{name}"] = {"value": fit.params[-1], "error": fit.bse[-1]}
    return found


def answers(rows):
    p_values = [0.04, 0.001, 0.03, 0.6, 0.03, 0.012]
    return {
        "version": statsmodels.__version__,
        "proportions": [
            [hits, size, level, interval, *proportion_confint(hits, size, 1 - level, method)]
            for hits, size in [(0, 10), (1, 10), (26, 41), (41, 41), (3, 100_000)]
            for level in (0.95, 0.8)
            for interval, method in (("auto", "wilson"), ("exact", "beta"))
        ],
        "mcnemar": [
            [won, lost, mcnemar([[9, won], [lost, 9]], exact=won + lost < 25, correction=False).pvalue]
            for won, lost in [(1, 0), (5, 0), (6, 0), (3, 3), (7, 17), (8, 17), (130, 95)]
        ],
        "holm": [p_values, multipletests(p_values, method="holm")[1].tolist()],
        "calibration": {case: calibration(part) for case, part in rows.groupby("case")},
    }


if __name__ == "__main__":
    rows = make_rows()
    rows.to_csv(HERE / "rows.csv", index=False)
    (HERE / "statsmodels.json").write_text(json.dumps(answers(rows), indent=1) + "\n")
