"""How good is a classifier, really? Exact metrics with honest error bars."""

# ruff: noqa: I001 (it would give each `name as name`, by which type checkers know an export, a statement of its own)
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from fourfold.errors import (
    InputError as InputError,
    InputWarning as InputWarning,
    UndefinedMetricWarning as UndefinedMetricWarning,
    UnmetGoalWarning as UnmetGoalWarning,
)
from fourfold.functions.of_labels import (
    accuracy as accuracy,
    alert_rate as alert_rate,
    answer_rate as answer_rate,
    balanced_accuracy as balanced_accuracy,
    confusion as confusion,
    diagnostic_odds_ratio as diagnostic_odds_ratio,
    dice as dice,
    error_rate as error_rate,
    f1 as f1,
    fbeta as fbeta,
    fnr as fnr,
    fpr as fpr,
    hamming_loss as hamming_loss,
    iou as iou,
    jaccard as jaccard,
    kappa as kappa,
    linear_kappa as linear_kappa,
    mcc as mcc,
    negative_likelihood_ratio as negative_likelihood_ratio,
    npv as npv,
    npv_at_prevalence as npv_at_prevalence,
    positive_likelihood_ratio as positive_likelihood_ratio,
    ppv as ppv,
    ppv_at_prevalence as ppv_at_prevalence,
    precision as precision,
    prevalence as prevalence,
    quadratic_kappa as quadratic_kappa,
    recall as recall,
    sensitivity as sensitivity,
    specificity as specificity,
    youden_j as youden_j,
)
from fourfold.functions.of_scores import (
    average_precision as average_precision,
    brier as brier,
    calibration_error as calibration_error,
    calibration_intercept as calibration_intercept,
    calibration_slope as calibration_slope,
    confidence_auc as confidence_auc,
    equal_error_rate as equal_error_rate,
    gini as gini,
    ici as ici,
    ks as ks,
    log_loss as log_loss,
    net_benefit as net_benefit,
    oe_ratio as oe_ratio,
    partial_auc as partial_auc,
    precision_at_recall as precision_at_recall,
    ranking as ranking,
    recall_at_specificity as recall_at_specificity,
    roc_auc as roc_auc,
    roc_auc_ovo as roc_auc_ovo,
    scaled_brier as scaled_brier,
    specificity_at_recall as specificity_at_recall,
    top_k_accuracy as top_k_accuracy,
)
from fourfold.results.confusion import ClassConfusion as ClassConfusion, Confusion as Confusion
from fourfold.results.ranking import ClassRanking as ClassRanking, Ranking as Ranking
from fourfold.version import __version__ as __version__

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
    from fourfold.analysis.estimates import Difference as Difference, Estimate as Estimate
    from fourfold.api.compare import compare as compare, leaderboard as leaderboard
    from fourfold.api.evaluate import evaluate as evaluate
    from fourfold.api.find_slices import find_slices as find_slices
    from fourfold.api.plan import plan as plan
    from fourfold.api.sample import sample as sample
    from fourfold.api.scorer import scorer as scorer
    from fourfold.batches.accumulator import Accumulator as Accumulator
    from fourfold.batches.merge import load as load, merge as merge
    from fourfold.functions.of_queries import (
        fbeta_at_k as fbeta_at_k,
        grouped_auc as grouped_auc,
        mean_average_precision as mean_average_precision,
        mrr as mrr,
        ndcg as ndcg,
        ndcg_at_k as ndcg_at_k,
        precision_at_k as precision_at_k,
        recall_at_k as recall_at_k,
    )
    from fourfold.inputs.binning import bins as bins, period as period
    from fourfold.metrics.own import metric as metric
    from fourfold.results.evaluation import Comparison as Comparison, Evaluation as Evaluation
    from fourfold.results.threshold_choice import ThresholdChoice as ThresholdChoice
    from fourfold.sources.source import source as source
else:
    _LOADED = [name for name, value in globals().items() if callable(value) and not name.startswith("_")]
    __all__ = sorted(["__version__", *_LOADED, *(name for names in _LAZY.values() for name in names)])

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                return globals().setdefault(name, getattr(_import_module(f"fourfold.{module}"), name))
        raise AttributeError(f"module 'fourfold' has no attribute {name!r}")

    def __dir__():
        return __all__
