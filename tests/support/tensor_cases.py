"""Tensors as a training loop has them. `tests/reading/references` holds torchmetrics' answers for these."""

import numpy as np

CLASSES = 5


def _labelled(seed, shape, axis, ignored):
    rng = np.random.default_rng(seed)
    truth = rng.choice(CLASSES, shape, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    logits = rng.normal(size=(*shape, CLASSES)) + 1.5 * np.eye(CLASSES)[truth] + rng.normal(size=(*shape, 1))
    logits = np.ascontiguousarray(np.moveaxis(logits, -1, axis), np.float32)
    return np.where(rng.random(shape) < 0.2, ignored, truth), logits


def tokens():
    """(B, T) labels padded with -100, and (B, T, C) logits."""
    return _labelled(0, (12, 30), 2, -100)


def images():
    """(B, H, W) masks with the void label 255, and (B, C, H, W) logits."""
    return _labelled(1, (6, 9, 11), 1, 255)


def lesions():
    """(B, 1, H, W) masks of 0, 1 and 255, and logits of that shape."""
    truth, logits = images()
    return np.where(truth == 255, 255, truth == 1)[:, None], logits[:, 1:2] - 0.5


def findings():
    """(N, L) labels of 0 and 1, with -1 where nobody looked, and logits of that shape."""
    rng = np.random.default_rng(2)
    truth = (rng.random((200, 4)) < [0.5, 0.3, 0.2, 0.1]).astype(np.int64)
    logits = (rng.normal(size=truth.shape) + 2 * truth - 1).astype(np.float32)
    return np.where(rng.random(truth.shape) < [0, 0.1, 0.3, 0.5], -1, truth), logits


# Each case's tensors, and what fourfold is told of them
CASES = {
    "tokens": (tokens, {"ignore": -100, "score_type": "logit"}),
    "images": (images, {"ignore": 255, "score_type": "logit"}),
    "lesions": (lesions, {"ignore": 255, "score_type": "logit"}),
    "findings": (findings, {"ignore": -1, "score_type": "logit"}),
}
