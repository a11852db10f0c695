from statlssvm_fast._utils.typing import Array

SIMD_LEVEL: str
GRADIENT_PADDING: int
SUBNORMAL_GUARD: float

def fill_block(
    name: str,
    inverse_bandwidth: Array,
    amplitude: Array | None,
    x: Array,
    z: Array,
    out: Array,
    coefficients: Array | None = None,
    derivative: int = 0,
    axis: int = 0,
    upper: bool = False,
    mirrored: bool = False,
    scale: float = ...,
    offset: float = 0,
) -> None: ...
def add_gradient_terms(
    name: str,
    scaled_x: Array,
    matrix: Array,
    vector: Array,
    traces: Array,
    products: Array,
    start: int,
    stop: int,
) -> None: ...
def compute_features(
    name: str,
    inverse_bandwidth: Array,
    landmarks: Array,
    inverse: Array,
    x: Array,
    out: Array,
    derivative: int,
    axis: int,
    prior_variance: float,
    tolerance: float,
) -> Array | None: ...
