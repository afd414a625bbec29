"""Freezes torchmetrics' answers, and checks fourfold on the same tensors. It needs torch and torchmetrics.

PYTHONPATH=tests/support python tests/reading/references/make_torchmetrics.py
"""

import json
from pathlib import Path

import numpy as np
import torch
import torchmetrics
from tensor_cases import CASES, CLASSES
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torchmetrics import functional as metrics

import fourfold as ff

AVERAGED = {
    "precision": metrics.precision,
    "recall": metrics.recall,
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_index,
    "roc_auc": metrics.auroc,
    "average_precision": metrics.average_precision,
}


def answers(name, truth, logits, ignored):
    task = {"tokens": "multiclass", "images": "multiclass", "lesions": "binary", "findings": "multilabel"}[
        name
    ]
    logits = logits.double().movedim(2, 1) if name == "tokens" else logits.double()
    chances = logits.softmax(1) if task == "multiclass" else logits.sigmoid()
    told = {"task": task, "ignore_index": ignored}
    told |= {"multiclass": {"num_classes": CLASSES}, "multilabel": {"num_labels": 4}, "binary": {}}[task]
    found = {each: measure(chances, truth, average="macro", **told) for each, measure in AVERAGED.items()}
    if task == "multilabel":
        return found | {"hamming_loss": metrics.hamming_distance(chances, truth, average="micro", **told)}
    kept = truth != ignored
    return found | {
        "accuracy": metrics.accuracy(chances, truth, average="micro", **told),
        "mcc": metrics.matthews_corrcoef(chances, truth, **told),
        "calibration_error": metrics.calibration_error(chances, truth, n_bins=10, **told),
        "log_loss": cross_entropy(logits, truth, ignore_index=ignored)
        if task == "multiclass"
        else binary_cross_entropy_with_logits(logits[kept], truth[kept].double()),
    }


def check_real_tensors(truth, logits, options, expected):
    tracked = logits.clone().requires_grad_()
    result = ff.evaluate(truth, y_score=tracked, metrics=list(expected), **options)
    np.testing.assert_allclose([result[each].value for each in expected], [*expected.values()], atol=1e-6)
    for scores in (tracked, logits.half(), logits.bfloat16()):
        seen = ff.Accumulator(metrics=["iou"], **options)
        for part in zip(truth.split(4), scores.split(4), strict=True):
            seen.update(part[0], y_score=part[1])
        whole = ff.evaluate(
            truth.numpy(), y_score=scores.detach().float().numpy(), metrics=["iou"], **options
        )
        np.testing.assert_allclose(ff.evaluate(seen)["iou"].value, whole["iou"].value, atol=1e-12)


if __name__ == "__main__":
    frozen = {"versions": f"torch {torch.__version__}, torchmetrics {torchmetrics.__version__}"}
    tensors = {name: [*map(torch.from_numpy, make())] for name, (make, _) in CASES.items()}
    for name, (_, options) in CASES.items():
        found = answers(name, *tensors[name], options["ignore"])
        frozen[name] = {each: round(float(value), 7) for each, value in found.items()}
    Path(__file__).with_name("torchmetrics.json").write_text(json.dumps(frozen, indent=1) + "\n")
    for name, (_, options) in CASES.items():
        check_real_tensors(*tensors[name], options, frozen[name])
        print(name, "agrees, as tensors")
