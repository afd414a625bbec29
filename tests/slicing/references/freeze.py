"""Writes Fairlearn's and statsmodels' gaps between the cases of rows.csv as gaps.json. Run unpaired.R too."""

import json
from pathlib import Path

import fairlearn
import pandas as pd
import statsmodels
from fairlearn import metrics as fair
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

HERE = Path(__file__).parent
RATES = {
    "fpr": fair.false_positive_rate,
    "recall": fair.true_positive_rate,
    "alert_rate": fair.selection_rate,
}


def fairlearn_answers(rows, weights):
    given = {"y_true": rows.label, "y_pred": rows.called, "sensitive_features": rows.case}
    frame = fair.MetricFrame(
        metrics=RATES, sample_params={key: {"sample_weight": weights} for key in RATES}, **given
    )
    return {
        "by_group": frame.by_group.to_dict(),
        "difference": frame.difference().to_dict(),
        "demographic_parity": fair.demographic_parity_difference(**given, sample_weight=weights),
        "equalized_odds": fair.equalized_odds_difference(**given, sample_weight=weights),
    }


def newcombe_answers(rows):
    """For the false positive rate against the case "even". The p-value is where the interval touches 0."""
    counts = rows[rows.label == 0].groupby("case").called.agg(["sum", "size"])
    found = {}
    for case in counts.index.drop("even"):
        cells, low, high = (*counts.loc[case], *counts.loc["even"]), 1e-12, 1.0
        for _ in range(80):
            middle = (low * high) ** 0.5
            below, above = confint_proportions_2indep(*cells, method="newcomb", alpha=middle)
            low, high = (middle, high) if below < 0 < above else (low, middle)
        found[case] = {"limits": confint_proportions_2indep(*cells, method="newcomb"), "raw_p": high}
    for each, p in zip(
        found.values(), multipletests([f["raw_p"] for f in found.values()], method="holm")[1], strict=True
    ):
        each["p"] = p
    return found


if __name__ == "__main__":
    rows = pd.read_csv(HERE.parents[1] / "statistics/references/rows.csv")
    rows["called"] = (rows.old >= 0.5).astype(int)
    answers = {
        "versions": {"fairlearn": fairlearn.__version__, "statsmodels": statsmodels.__version__},
        "plain": fairlearn_answers(rows, None),
        "weighted": fairlearn_answers(rows, rows.new),
        "newcombe": newcombe_answers(rows),
    }
    (HERE / "gaps.json").write_text(json.dumps(answers, indent=1) + "\n")
