"""The likelihood of a noise variance that changes with X."""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._utils.typing import Array

MAX_VARIANCE_RATIO = 25.0  # of a squared residual to its variance; bounds an outlier's influence
_MEAN_LOG_CHI_SQUARE = -1.27


class LogVarianceLikelihood(NamedTuple):
    """Squared residuals as χ² variables with a log link, for Fisher scoring in the IRLS loop."""

    squares: Array

    def make_initial_response(self) -> Array:
        return np.log(self.squares + 1e-6) - _MEAN_LOG_CHI_SQUARE

    def linearize(self, fitted: Array) -> tuple[Array, None]:
        return fitted + np.minimum(self.squares * np.exp(-fitted), MAX_VARIANCE_RATIO) - 1, None

    def has_converged(self, change: float) -> bool:
        return change < 0.01
