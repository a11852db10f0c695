from typing import TypeAlias

from statlssvm_fast._utils.typing import Array

MAX_FOCUS_COUNT: int
PARAMETER_COUNT: int
CHAIN_COUNT: int
UNIFORMS_PER_STEP: int
MAX_CORRELATION: float

_Structure: TypeAlias = tuple[int, int, int, bool, bool]

class ModelSpace:
    def __init__(
        self,
        table: Array,
        row_count: float,
        within_square_sum: float,
        max_rate: float,
        min_gamma: float,
        max_gamma: float,
        min_warped_rate: float,
        tunes_rate: bool,
        tunes_gamma: bool,
        has_noise_prior: bool,
    ) -> None: ...
    def convert_rbf(self, bandwidth: float, gamma: float) -> Array: ...
    def make_grid_foci(self, count: int) -> Array: ...
    def scan_correlations(self, structure: _Structure, parameters: Array) -> None: ...
    def decode(
        self, structure: _Structure, parameters: Array
    ) -> tuple[float, float, float, list[tuple[float, float, float]]]: ...
    def score(self, structure: _Structure, parameters: Array) -> Array: ...
    def optimize(
        self, structure: _Structure, parameters: Array, tolerance: float
    ) -> tuple[float, float, float, bool]: ...
    def advance_chains(self, structure: _Structure, parameters: Array, uniforms: Array) -> None: ...
