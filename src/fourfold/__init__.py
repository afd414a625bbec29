"""How good is a classifier, really? Exact metrics with honest error bars."""

# ruff: noqa: I001, F403 (sorting would give each `name as name`, by which type checkers know an export, a statement)
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from fourfold.version import __version__ as __version__

# Each name loads its module on first use, so a program pays only for what it calls.
_EXPORTS = {
    "analysis.estimates": "Difference Estimate",
    "api.compare": "compare leaderboard",
    "api.evaluate": "evaluate",
    "api.find_slices": "find_slices",
    "api.plan": "plan",
    "api.sample": "sample",
    "api.scorer": "scorer",
    "batches.accumulator": "Accumulator",
    "batches.merge": "load merge",
    "errors": "InputError InputWarning UndefinedMetricWarning UnmetGoalWarning",
    "functions.of_labels": """confusion accuracy alert_rate answer_rate balanced_accuracy diagnostic_odds_ratio
        dice error_rate f1 fbeta fnr fpr hamming_loss iou jaccard kappa linear_kappa mcc negative_likelihood_ratio
        npv npv_at_prevalence positive_likelihood_ratio ppv ppv_at_prevalence precision prevalence quadratic_kappa
        recall sensitivity specificity youden_j""",
    "functions.of_scores": """ranking average_precision brier calibration_error calibration_intercept
        calibration_slope confidence_auc equal_error_rate gini ici ks log_loss net_benefit oe_ratio partial_auc
        precision_at_recall recall_at_specificity roc_auc roc_auc_ovo scaled_brier specificity_at_recall
        top_k_accuracy fbeta_at_k grouped_auc mean_average_precision mrr ndcg ndcg_at_k precision_at_k recall_at_k""",
    "inputs.binning": "bins period",
    "metrics.own": "metric",
    "results.confusion": "ClassConfusion Confusion",
    "results.evaluation": "Comparison Evaluation",
    "results.ranking": "ClassRanking Ranking",
    "results.threshold_choice": "ThresholdChoice",
    "sources.source": "source",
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
    from fourfold.errors import InputError as InputError, UndefinedMetricWarning as UndefinedMetricWarning
    from fourfold.errors import InputWarning as InputWarning, UnmetGoalWarning as UnmetGoalWarning
    from fourfold.functions.of_labels import *
    from fourfold.functions.of_scores import *
    from fourfold.inputs.binning import bins as bins, period as period
    from fourfold.metrics.own import metric as metric
    from fourfold.results.confusion import ClassConfusion as ClassConfusion, Confusion as Confusion
    from fourfold.results.evaluation import Comparison as Comparison, Evaluation as Evaluation
    from fourfold.results.ranking import ClassRanking as ClassRanking, Ranking as Ranking
    from fourfold.results.threshold_choice import ThresholdChoice as ThresholdChoice
    from fourfold.sources.source import source as source
else:
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    __all__ = sorted(["__version__", *_HOMES])

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'fourfold' has no attribute {name!r}")
        return globals().setdefault(name, getattr(_import_module(f"fourfold.{_HOMES[name]}"), name))

    def __dir__():
        return __all__
