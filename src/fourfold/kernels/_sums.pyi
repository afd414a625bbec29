from fourfold.arrays import Array

def gram_changes(
    clusters: Array, positives: Array, negatives: Array, order: Array, counts: Array, units: int
) -> Array: ...
def moments(weights: Array, first: Array, second: Array, starts: Array) -> Array: ...
def unit_squares(
    sums: Array,
    slopes: Array | None,
    shares: Array | None,
    reads: Array | None,
    stretches: Array | None,
    starts: Array,
) -> Array: ...
def likelihoods(
    features: Array,
    coefficients: Array,
    offsets: Array | None,
    positives: Array,
    negatives: Array,
    starts: Array,
) -> tuple[Array, Array, Array]: ...
def cells_in_order(counts: Array) -> Array: ...
def count_leading(values: Array, starts: Array, limits: Array, falling: bool) -> Array: ...
def add_lines(
    sums: Array,
    units: Array,
    shares: Array | None,
    positives: Array,
    negatives: Array,
    starts: Array,
    lines: Array,
    bases: list[Array],
) -> None: ...
