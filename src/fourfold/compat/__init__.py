"""scikit-learn's classification metrics, with its names, signatures and conventions, on fourfold's core.

Change `from sklearn.metrics import` to `from fourfold.compat import`. scikit-learn itself is never imported.
"""

# ruff: noqa: I001 (as in the package's own __init__.py)
from typing import TYPE_CHECKING

from fourfold.compat.of_scores import (
    auc as auc,
    average_precision_score as average_precision_score,
    brier_score_loss as brier_score_loss,
    det_curve as det_curve,
    log_loss as log_loss,
    precision_recall_curve as precision_recall_curve,
    roc_auc_score as roc_auc_score,
    roc_curve as roc_curve,
    top_k_accuracy_score as top_k_accuracy_score,
)
from fourfold.compat.of_labels import (
    accuracy_score as accuracy_score,
    balanced_accuracy_score as balanced_accuracy_score,
    classification_report as classification_report,
    cohen_kappa_score as cohen_kappa_score,
    confusion_matrix as confusion_matrix,
    f1_score as f1_score,
    fbeta_score as fbeta_score,
    hamming_loss as hamming_loss,
    jaccard_score as jaccard_score,
    matthews_corrcoef as matthews_corrcoef,
    multilabel_confusion_matrix as multilabel_confusion_matrix,
    precision_recall_fscore_support as precision_recall_fscore_support,
    precision_score as precision_score,
    recall_score as recall_score,
    zero_one_loss as zero_one_loss,
)
from fourfold.errors import UndefinedMetricWarning as UndefinedMetricWarning

if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
