"""Mean IoU from segmentation logits with an ignored label, against torchmetrics. It needs torch and torchmetrics."""

import tracemalloc

import numpy as np
import torch
from torchmetrics.classification import MulticlassJaccardIndex

import fourfold as ff
from benchmarks.timing import Row, faster, in_turns, run_sections

VOID = 255


def batch(images, classes, height, width):
    """Masks of 16-pixel squares, a tenth of them void, and float32 logits that get most pixels right."""
    random = np.random.default_rng(0)
    squares = random.integers(0, classes, (images, height // 16, width // 16))
    truth, void = (each.repeat(16, 1).repeat(16, 2) for each in (squares, random.random(squares.shape) < 0.1))
    logits = random.standard_normal((images, classes, height, width), np.float32)
    logits += np.float32(3) * (truth[:, None] == np.arange(classes)[:, None, None])
    return torch.from_numpy(np.where(void, VOID, truth)), torch.from_numpy(logits)


def ours(truth, logits, batches):
    seen = ff.Accumulator(metrics=["iou"], ignore=VOID)
    for _ in range(batches):
        seen.update(truth, y_score=logits)
    return ff.evaluate(seen)["iou"].value


def theirs(truth, logits, batches, **options):
    metric = MulticlassJaccardIndex(logits.shape[1], ignore_index=VOID, **options)
    for _ in range(batches):
        metric.update(logits, truth)
    return metric.compute().item()


def speed():
    for shape in ((4, 19, 512, 1024), (8, 21, 256, 256), (2, 150, 256, 256)):
        given = (*batch(*shape), 4)
        own, usual, unchecked = in_turns(
            lambda given=given: ours(*given),
            lambda given=given: theirs(*given),
            lambda given=given: theirs(*given, validate_args=False),
        )
        work = f"Mean IoU, 4 batches of {' × '.join(map(str, shape))}"
        yield faster(work, own, "torchmetrics", usual, 5, tolerance=1e-6)
        yield faster(work, own, "torchmetrics, validate_args=False", unchecked, tolerance=1e-6)


def memory():
    given, peaks = batch(4, 19, 128, 128), []
    ours(*given, 1)
    # Counts wait in a queue and are merged every few hundred batches, so the shorter run must see that too.
    for batches in (500, 2500):
        tracemalloc.start()
        ours(*given, batches)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    few, many = (f"{peak:.1f} MB" for peak in peaks)
    yield Row("Peak memory, 2,500 batches of 5 MB", many, "500 batches", few, peaks[1] / peaks[0], 1.1, True)


if __name__ == "__main__":
    run_sections(__doc__, {"speed": speed, "memory": memory}, ["numpy", "torch", "torchmetrics"])
