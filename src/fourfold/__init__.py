"""How good is a classifier, really? Exact metrics with honest error bars."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from fourfold.errors import InputError, InputWarning, UndefinedMetricWarning, UnmetGoalWarning
from fourfold.functions.of_labels import (
    accuracy,
    alert_rate,
    answer_rate,
    balanced_accuracy,
    confusion,
    diagnostic_odds_ratio,
    dice,
    error_rate,
    f1,
    fbeta,
    fnr,
    fpr,
    hamming_loss,
    iou,
    jaccard,
    kappa,
    linear_kappa,
    mcc,
    negative_likelihood_ratio,
    npv,
    npv_at_prevalence,
    positive_likelihood_ratio,
    ppv,
    ppv_at_prevalence,
    precision,
    prevalence,
    quadratic_kappa,
    recall,
    sensitivity,
    specificity,
    youden_j,
)
from fourfold.functions.of_scores import (
    average_precision,
    brier,
    calibration_error,
    calibration_intercept,
    calibration_slope,
    confidence_auc,
    equal_error_rate,
    gini,
    ici,
    ks,
    log_loss,
    net_benefit,
    oe_ratio,
    partial_auc,
    precision_at_recall,
    ranking,
    recall_at_specificity,
    roc_auc,
    roc_auc_ovo,
    scaled_brier,
    specificity_at_recall,
    top_k_accuracy,
)
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion, Confusion
from fourfold.results.ranking import Ranking
from fourfold.version import __version__

# These load on first use, which keeps `import fourfold` close to the cost of NumPy alone.
_LAZY = {
    "batches.accumulator": ["Accumulator"],
    "batches.merge": ["load", "merge"],
    "api.compare": ["compare", "leaderboard"],
    "analysis.estimates": ["Difference", "Estimate"],
    "api.evaluate": ["evaluate"],
    "api.find_slices": ["find_slices"],
    "api.plan": ["plan"],
    "api.sample": ["sample"],
    "api.scorer": ["scorer"],
    "results.evaluation": ["Comparison", "Evaluation"],
    "functions.of_queries": [
        "fbeta_at_k",
        "grouped_auc",
        "mean_average_precision",
        "mrr",
        "ndcg",
        "ndcg_at_k",
        "precision_at_k",
        "recall_at_k",
    ],
    "metrics.own": ["metric"],
    "inputs.binning": ["bins", "period"],
    "sources.source": ["source"],
    "results.threshold_choice": ["ThresholdChoice"],
}

if TYPE_CHECKING:
    from fourfold.analysis.estimates import Difference, Estimate
    from fourfold.api.compare import compare, leaderboard
    from fourfold.api.evaluate import evaluate
    from fourfold.api.find_slices import find_slices
    from fourfold.api.plan import plan
    from fourfold.api.sample import sample
    from fourfold.api.scorer import scorer
    from fourfold.batches.accumulator import Accumulator
    from fourfold.batches.merge import load, merge
    from fourfold.functions.of_queries import (
        fbeta_at_k,
        grouped_auc,
        mean_average_precision,
        mrr,
        ndcg,
        ndcg_at_k,
        precision_at_k,
        recall_at_k,
    )
    from fourfold.inputs.binning import bins, period
    from fourfold.metrics.own import metric
    from fourfold.results.evaluation import Comparison, Evaluation
    from fourfold.results.threshold_choice import ThresholdChoice
    from fourfold.sources.source import source
else:

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                return globals().setdefault(name, getattr(_import_module(f"fourfold.{module}"), name))
        raise AttributeError(f"module 'fourfold' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Accumulator",
    "ClassConfusion",
    "ClassRanking",
    "Comparison",
    "Confusion",
    "Difference",
    "Estimate",
    "Evaluation",
    "InputError",
    "InputWarning",
    "Ranking",
    "ThresholdChoice",
    "UndefinedMetricWarning",
    "UnmetGoalWarning",
    "__version__",
    "accuracy",
    "alert_rate",
    "answer_rate",
    "average_precision",
    "balanced_accuracy",
    "bins",
    "brier",
    "calibration_error",
    "calibration_intercept",
    "calibration_slope",
    "compare",
    "confidence_auc",
    "confusion",
    "diagnostic_odds_ratio",
    "dice",
    "equal_error_rate",
    "error_rate",
    "evaluate",
    "f1",
    "fbeta",
    "fbeta_at_k",
    "find_slices",
    "fnr",
    "fpr",
    "gini",
    "grouped_auc",
    "hamming_loss",
    "ici",
    "iou",
    "jaccard",
    "kappa",
    "ks",
    "leaderboard",
    "linear_kappa",
    "load",
    "log_loss",
    "mcc",
    "mean_average_precision",
    "merge",
    "metric",
    "mrr",
    "ndcg",
    "ndcg_at_k",
    "negative_likelihood_ratio",
    "net_benefit",
    "npv",
    "npv_at_prevalence",
    "oe_ratio",
    "partial_auc",
    "period",
    "plan",
    "positive_likelihood_ratio",
    "ppv",
    "ppv_at_prevalence",
    "precision",
    "precision_at_k",
    "precision_at_recall",
    "prevalence",
    "quadratic_kappa",
    "ranking",
    "recall",
    "recall_at_k",
    "recall_at_specificity",
    "roc_auc",
    "roc_auc_ovo",
    "sample",
    "scaled_brier",
    "scorer",
    "sensitivity",
    "source",
    "specificity",
    "specificity_at_recall",
    "top_k_accuracy",
    "youden_j",
]
