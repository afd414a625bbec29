from fourfold.arrays import Array

REPLICATES_PER_SWEEP: int

def draw_units(seed: int, replicate: int, out: Array) -> None: ...
def sweep_replicates(
    seed: int, first: int, blocks: Array, truth: Array, units: Array, masses: Array, out: Array
) -> None: ...
def total_replicates(
    seed: int, first: int, units: Array, slots: Array, amounts: Array, out: Array
) -> None: ...
def corner_replicates(
    seed: int, first: int, blocks: Array, truth: Array, units: Array, masses: Array, out: Array
) -> None: ...
