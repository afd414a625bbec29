from fourfold.arrays import Array

def sweep_tables(
    positives: Array,
    negatives: Array,
    starts: Array,
    tp: float = 0,
    fp: float = 0,
    passed: Array | None = None,
) -> Array: ...
def credit_slopes(positives: Array, tp: Array, fp: Array, starts: Array) -> tuple[Array, Array]: ...
def widest_gaps(
    tp: Array, fp: Array, starts: Array, positives: Array, negatives: Array, rounding: float
) -> Array: ...
def cells_among(keys: Array, truth: Array, edges: Array) -> Array: ...
