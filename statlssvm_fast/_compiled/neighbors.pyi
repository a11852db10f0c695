from statlssvm_fast._utils.typing import Array, Indices

def compute_local_weights(
    name: str,
    inverse_bandwidth: Array,
    X: Array,
    noise: Array,
    points: Array,
    neighbors: Indices,
    derivative: int = 0,
    axis: int = 0,
) -> tuple[Array, Array]: ...
