from collections.abc import Callable

from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._utils.typing import Array, Indices

MIN_SCALED_GAMMA: float
MAX_SCALED_GAMMA: float
BINS_PER_BANDWIDTH: int
BIN_TERMS: int

class BinsTooWideError(ValueError):
    bandwidth: float

class PiecewisePolynomial:
    offset: float
    def differentiate(self) -> PiecewisePolynomial: ...
    def evaluate(self, X: Array, out: Array) -> None: ...

class Series:
    has_ties: bool
    has_residual_signal: bool
    is_binned: bool
    point_count: int
    can_be_correlated: bool
    row_count: int
    deviance: float
    span: float
    center: float
    spacing: float
    def __init__(self, X: Array, y: Array, weights: Array | None) -> None: ...
    @staticmethod
    def from_points(
        points: Array,
        totals: Array,
        subsample_points: Array,
        subsample_totals: Array,
        min_bandwidth: float,
        center: float,
        span: float,
        spacing: float,
        log_weight_sum: float,
    ) -> Series: ...
    def get_quantiles(self, count: int) -> Array: ...
    def may_hide_correlation(self, bandwidth: float) -> bool: ...
    def is_plain(self, bandwidth: float, gamma: float) -> bool: ...
    def sort(self) -> None: ...
    def make_bins(
        self, max_count: int, foci: Array | None = None
    ) -> tuple[Array, float, float]: ...
    def count_nodes(self, bandwidth: float) -> int: ...
    def search(
        self,
        bandwidth: float,
        gamma: float,
        on_trial: Callable[[], object] | None = None,
        trials: list[tuple[float, float, float]] | None = None,
    ) -> tuple[float, float, bool]: ...

class BandedFactor:
    intercept: float
    node_count: int
    quadratic_form: float
    log_determinant: float
    intercept_weight: float
    def __init__(
        self,
        series: Series,
        bandwidth: float,
        gamma: float,
        correlation: Autoregression | None = None,
    ) -> None: ...
    def make_curve(self) -> PiecewisePolynomial: ...
    def make_intercept_residual(self) -> PiecewisePolynomial: ...
    def make_equivalent_kernel(self, x: float, derivative: int) -> PiecewisePolynomial: ...
    def compute_inverse_band(self, max_cell_distance: int = 0) -> Array: ...
    def compute_dof(self, inverse: Array, gamma: float) -> float: ...
    def make_variance(self, inverse: Array) -> PiecewisePolynomial: ...
    def compute_covariances(
        self, inverse: Array, groups: Array, lag_count: int, derivative: int
    ) -> Array: ...
    def locate_cells(self, x: Array) -> Indices: ...

def bin_rows(
    X: Array,
    y: Array,
    weights: Array | None,
    center: float,
    bin_width: float,
    subsample_fraction: float,
) -> tuple[tuple[Array, Array], tuple[Array, Array]]: ...
def bimodal_smooth(
    x: Array, y: Array, bandwidth: float, on_trial: Callable[[], object]
) -> Array: ...
