from fourfold.arrays import Array

REPLICATES_PER_SWEEP: int

def draw_units(seed: int, replicate: int, out: Array) -> None: ...
def sweep_replicates(
    seed: int, first: int, blocks: Array, truth: Array, units: Array, masses: Array, out: Array
) -> None: ...
